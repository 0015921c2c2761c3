import { printed } from '../body/content.js'
import { canonicalNumber } from '../body/decimal.js'
import type { Content } from '../body/format.js'
import { editJson } from '../body/formats/json.js'
import { MAX_DEPTH } from '../body/limits.js'
import type { Cursor } from '../model/paths/cursor.js'
import type { HeaderList } from '../model/traffic/headers.js'
import { maskHeaders } from './headers.js'
import type { Scope, Setting } from './scope.js'
import { isOneTimeCode, type Kind, kindOfName, maskText, type Tokenize } from './sensitive.js'

/** Masks what stands at one place of a message, going by the names and the settings on the way to it. */
export class MaskingEditor implements Scope {
  constructor(
    readonly token: Tokenize,
    readonly settings: Cursor<Setting>,
    readonly all?: Kind | 'exempt',
    private readonly depth = 0,
  ) {}

  /** `named` is the kind that the name implies. */
  member(key: string, index = 0, named = kindOfName(key)): Scope {
    // Settings name an XML attribute without its namespace.
    const name = key.startsWith('@{') ? `@${key.slice(key.lastIndexOf('}') + 1)}` : key
    return this.moved(this.settings.child(name).occurrence(index), named)
  }

  parameter(name: string, index: number, value: string): Scope {
    return this.member(name, index, isOneTimeCode(name, value) ? 'secret' : undefined)
  }

  /** A path may leave the index out, since XML does not tell a list from a single element. */
  item(index: number): Scope {
    return this.moved(this.settings.occurrence(index), undefined)
  }

  byLook(): Scope {
    return new MaskingEditor(this.token, this.settings, undefined, this.depth)
  }

  name(name: string): string {
    return this.all === 'exempt' ? name : maskText(name, this.token)
  }

  text(value: string): string {
    if (this.all === 'exempt' || value === '') return value
    const json = this.depth < MAX_DEPTH && /^\s*(?:\{\s*"|\[)/.test(value) ? editJson(value, this) : undefined
    return json ?? (this.all ? this.token(this.all, value) : maskText(value, this.token))
  }

  number(literal: string): string | undefined {
    let kind = this.all
    if (!kind && literal.length >= 13) {
      maskText(literal.replace(/\.0+$/, ''), (found) => {
        kind = found
        return ''
      })
    }
    return kind && kind !== 'exempt' ? this.token(kind, canonicalNumber(literal), true) : undefined
  }

  bytes(value: Buffer): string | undefined {
    return this.all === 'exempt' ? undefined : this.token('binary', value)
  }

  headers(headers: HeaderList): string[] {
    return maskHeaders(headers, this.member('headers').byLook(), this)
  }

  body(content: Content): string {
    if (content.bytes.length === 0) return ''
    const structured = content.intact ? printed(content, this) : undefined
    if (structured !== undefined) return structured
    const text = content.intact ? content.text() : undefined
    if (text === undefined) return this.binaryBody(content.bytes)
    // Text that is masked whole keeps its lines, since it is compared by line.
    return this.all ? text.replace(/[^\n]+/g, (line) => this.text(line)) : this.text(text)
  }

  binaryBody(bytes: Buffer): string {
    return `${this.token('binary', bytes)} ${bytes.length} bytes`
  }

  /** The nearest setting wins, and a name counts unless a setting spoke. */
  private moved(settings: Cursor<Setting>, named: Kind | undefined): Scope {
    const set = settings.here.includes('add') ? 'masked' : settings.here.length ? 'exempt' : undefined
    return new MaskingEditor(this.token, settings, set ?? this.all ?? named, this.depth + 1)
  }
}
