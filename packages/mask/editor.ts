import { unescape as percentDecode } from 'node:querystring'
import { LRUCache } from 'lru-cache'
import { isNamedAfterPerson } from '../apis/segments.js'
import { printed } from '../body/content.js'
import { canonicalNumber } from '../body/decimal.js'
import type { Content, Members } from '../body/format.js'
import { csv } from '../body/formats/csv.js'
import { html } from '../body/formats/html.js'
import { editJson } from '../body/formats/json.js'
import { ndjson } from '../body/formats/ndjson.js'
import { MAX_DEPTH } from '../body/limits.js'
import { decodeText } from '../body/media.js'
import { numberOf } from '../body/value.js'
import { sessionShape } from '../compare/session.js'
import { isSessionParameter } from '../compare/session-links.js'
import type { Cursor } from '../model/paths/cursor.js'
import type { HeaderList } from '../model/traffic/headers.js'
import { type Field, fieldIn, firstEditionField } from './field.js'
import { maskNumbers } from './forms.js'
import { maskHeaders } from './headers.js'
import { isOneTimeCode, maskColumns } from './labelled.js'
import { isTokenParameter } from './links.js'
import { maskPage } from './page.js'
import type { Scope, Setting, Shared } from './scope.js'
import { mayBeHalf, type Siblings, siblingsOf } from './siblings.js'
import { maskText } from './text.js'
import type { Kind, Tokenize } from './token.js'

const MAX_PLAIN_KEY_LENGTH = 64
const plainKeys = new LRUCache<string, true>({ max: 5000 })

/** Masks what stands at one place of a message, going by the names and the settings on the way to it. */
export class MaskingEditor implements Scope {
  readonly token: Tokenize

  /** `siblings` are the members here, and `beside` those among which this place stands. */
  constructor(
    readonly shared: Shared,
    readonly settings: Cursor<Setting>,
    private readonly field: Field = {},
    readonly all?: Kind | 'exempt',
    private readonly depth = 0,
    private readonly siblings = shared.siblings,
    private readonly beside?: Siblings,
  ) {
    this.token = shared.token
  }

  /** `named` is the kind that the name implies, if the caller knows more than the name. */
  member(key: string, index = 0, named?: Kind): Scope {
    // Settings name an XML attribute without its namespace.
    const name = key.startsWith('@{') ? `@${key.slice(key.lastIndexOf('}') + 1)}` : key
    const settings = this.settings.child(name).occurrence(index)
    if (this.all || named) return this.moved(settings, {}, named)
    if (this.shared.isFirstEdition) return this.moved(settings, firstEditionField(key))
    return this.moved(settings, fieldIn(this.field, name, this.siblings))
  }

  parameter(name: string, index: number, value: string): Scope {
    // A session id gets a kind of its own, by which the comparator knows it again.
    if (!this.shared.isFirstEdition && isSessionParameter(name) && sessionShape(value))
      return this.member(name, index, 'session')
    const isToken = isOneTimeCode(name, value) || (!this.shared.isFirstEdition && isTokenParameter(name, value))
    if (isToken) this.shared.memory?.set(percentDecode(value.replaceAll('+', ' ')), 'secret')
    return this.member(name, index, isToken ? 'secret' : undefined)
  }

  /** A path may leave the index out, since XML does not tell a list from a single element. */
  item(index: number): Scope {
    const label = index === 1 && !this.field.test ? this.siblings?.label('') : undefined
    return this.moved(this.settings.occurrence(index), label ? { ...this.field, test: label } : this.field)
  }

  among(members: Members): Scope {
    const { shared, settings, field, all, depth } = this
    if (all || shared.isFirstEdition) return this
    return new MaskingEditor(shared, settings, field, all, depth, siblingsOf(members, shared.memory))
  }

  byLook(): Scope {
    return new MaskingEditor(this.shared, this.settings, {}, undefined, this.depth)
  }

  inPage(all: Scope['all'], paths: [string, Setting][], token: Tokenize): Scope {
    return new MaskingEditor({ ...this.shared, token }, this.shared.settingsInPage(paths), {}, all)
  }

  name(name: string): string {
    if (this.all === 'exempt') return name
    return this.shared.isFirstEdition ? maskText(name, this.shared) : this.maskKey(name)
  }

  text(value: string): string {
    if (this.all === 'exempt' || value === '') return value
    const json = this.depth < MAX_DEPTH && /^\s*(?:\{\s*"|\[)/.test(value) ? editJson(value, this) : undefined
    const kind = json === undefined && this.kindOf(value)
    if (kind) return this.token(kind, value)
    const masked = json ?? maskText(value, this.shared, this.field.isPlain)
    if (masked !== value) this.shared.onParts?.(masked, value)
    return masked
  }

  number(literal: string): string | undefined {
    if (this.all === 'exempt') return undefined
    const digits = literal.replace(/\.0+$/, '')
    let kind =
      this.kindOf(digits) ?? (literal.length > 15 ? this.shared.recalled?.get(canonicalNumber(literal)) : undefined)
    if (!kind && literal.length >= 13) {
      maskNumbers(digits, (found) => {
        kind = found
        return ''
      })
    }
    if (!kind) return undefined
    // A number gets the hash of the same digits in a string, so that a row's id is known again in a body.
    const value = this.shared.isFirstEdition ? undefined : numberOf(literal)
    return this.token(kind, typeof value === 'number' ? String(value) : canonicalNumber(literal), true)
  }

  bytes(value: Buffer): string | undefined {
    return this.all === 'exempt' ? undefined : this.token('binary', value)
  }

  headers(headers: HeaderList): string[] {
    return maskHeaders(headers, this.member('headers').byLook(), this)
  }

  body(content: Content): string {
    if (content.bytes.length === 0) return ''
    const { isFirstEdition } = this.shared
    const page = isFirstEdition ? undefined : maskPage(content, this)
    // The first edition masked these two formats as text.
    const isText = isFirstEdition && (content.format === csv || content.format === ndjson)
    const structured = page ?? (content.intact && !isText ? printed(content, this) : undefined)
    if (structured !== undefined) return structured
    // The first edition did not look for a page's charset in the page.
    const isUnread =
      isFirstEdition && content.format === html && !content.media.charset && !decodeText(content.bytes, undefined)
    const text = content.intact && !isUnread ? content.text() : undefined
    if (text === undefined) return this.binaryBody(content.bytes)
    // Text that is masked whole keeps its lines, since it is compared by line.
    const kind = this.kindOf(text)
    if (kind) return text.replace(/[^\n]+/g, (line) => (this.all ? this.text(line) : this.token(kind, line)))
    const isTable = !this.all && !isFirstEdition && content.format === csv
    return this.text(isTable ? maskColumns(text, this.token) : text)
  }

  binaryBody(bytes: Buffer): string {
    return `${this.token('binary', bytes)} ${bytes.length} bytes`
  }

  private kindOf(value: string): Kind | undefined {
    if (this.all) return this.all === 'exempt' ? undefined : this.all
    const kind = this.field.test?.(value) ?? this.shared.recalled?.get(value)
    return kind ?? (mayBeHalf(value) ? this.beside?.half(value) : undefined)
  }

  /** Most keys are the names of fields, which recur and hold nothing to mask. */
  private maskKey(key: string): string {
    if (plainKeys.has(key)) return key
    const masked = isNamedAfterPerson(key) && !key.includes('@') ? this.token('name', key) : maskText(key, this.shared)
    if (masked === key && key.length <= MAX_PLAIN_KEY_LENGTH) plainKeys.set(key, true)
    return masked
  }

  /** The nearest setting wins, and a name counts unless a setting spoke. */
  private moved(settings: Cursor<Setting>, field: Field, named?: Kind): Scope {
    const set = settings.here.includes('add') ? 'masked' : settings.here.length ? 'exempt' : undefined
    const all = set ?? this.all ?? named ?? (field.covers === 'all' ? field.test?.('') : undefined)
    return new MaskingEditor(this.shared, settings, field, all, this.depth + 1, undefined, this.siblings)
  }
}
