import { LRUCache } from 'lru-cache'
import { contentOf } from '../body/content.js'
import { editJson } from '../body/formats/json.js'
import { compileSelector } from '../body/html/select.js'
import { FULL_LIMITS, type Limits, TooLarge } from '../body/limits.js'
import { jsonOf, numberOf, type Value } from '../body/value.js'
import type { ComparedRow } from '../compare/rows/rows.js'
import { type Cursor, cursorOver } from '../model/paths/cursor.js'
import { isSelector } from '../model/paths/selector.js'
import type { Masking } from '../model/settings/rule.js'
import type { CapturedRequest, Observation } from '../model/traffic/exchange.js'
import type { Difference } from '../model/verdicts/difference.js'
import { type Evidence, type KeptObservation, type KeptRequest, MASK_EDITION } from '../model/verdicts/example.js'
import { entryOf } from '../runtime/maps.js'
import { type Excerpt, maskDifference, maskPath, scopeAt } from './difference.js'
import { MaskingEditor } from './editor.js'
import { bodyField } from './field.js'
import { maskHeaders } from './headers.js'
import type { Scope, Setting, Shared } from './scope.js'
import { type Memory, UNREAD } from './siblings.js'
import { hashOf, isBinaryBody, type Tokenize, tokenOf } from './token.js'
import { maskUrl } from './url.js'

/** Evidence is copied several times on its way into the store, and nobody reads a larger body. */
const MAX_EVIDENCE_BYTES = 2 * 2 ** 20

type Message = Pick<Observation, 'headers' | 'body'>

export interface Masker {
  /**
   * A comparison as it may be kept. A body over 2 MiB is kept as one that is not text. `rows` are those in which
   * there are differences.
   */
  evidence(
    request: CapturedRequest,
    legacy: Observation,
    candidate: Observation,
    differences: Difference[],
    rows?: ComparedRow[],
  ): Evidence
  request(request: CapturedRequest): KeptRequest
  /** The answer to a request for `url`. A body over `maxBytes` is kept as one that is not text. */
  observation(observation: Observation, url?: string, maxBytes?: number): KeptObservation
  /** A path whose keys may be data. Cheap enough to call for every difference. */
  place(place: string): string
  /** Free text, such as a trace id or a SQL statement. */
  text(value: string): string
  /** The value at a path such as `$.rows.orders[0].fee`, as masked JSON text. */
  value(value: Value, at: string, around?: Around): string
  token: Tokenize
}

/** The object or row that holds a value, and the URL of the request that it belongs to. */
export interface Around {
  siblings?: object
  url?: string
}

export interface MaskerOptions {
  limits?: Limits
  /** Of the defaults. An older one is for judging by what was masked under it. */
  edition?: number
  /** Learns what each token stands for. */
  onToken?(token: string, value: Value): void
  onParts?: Shared['onParts']
}

/** Masks with the defaults and the paths of `masking`. Equal values get equal tokens under one `key`. */
export function createMasker({ add, exempt }: Masking, key: Buffer, options: MaskerOptions = {}): Masker {
  const { limits = FULL_LIMITS, edition = MASK_EDITION, onToken, onParts } = options
  const tokenize: Tokenize = (kind, value, isNumber = false) => {
    // What is masked already stays as it is.
    if (typeof value === 'string' && tokenOf(value)) return value
    const token = `[${kind}${isNumber ? '#' : ':'}${hashOf(value, key)}]`
    onToken?.(token, isNumber ? numberOf(value as string) : value)
    return token
  }
  const named = [...add.map((at) => [at, 'add'] as const), ...exempt.map((at) => [at, 'exempt'] as const)]
  const settings = settingsOver(named)
  const isFirstEdition = edition === 1
  const keepsPaths = !isFirstEdition && settings.child('path').here.includes('exempt')
  const selectors: Shared['selectors'] = named.flatMap(([at, setting]) =>
    isSelector(at) ? [[compileSelector(at), setting]] : [],
  )
  const inPages = new Map<string, Cursor<Setting>>()
  const settingsInPage: Shared['settingsInPage'] = (paths) =>
    entryOf(inPages, paths.join(), () => {
      const inside = paths.map(([path, setting]) => [`$.body.#json${path.slice(1)}`, setting] as const)
      return settingsOver([...named, ...inside])
        .child('body')
        .child('#json')
    })
  const shared: Shared = { token: tokenize, isFirstEdition, keepsPaths, onParts, selectors, settingsInPage }
  const root = new MaskingEditor(shared, settings)
  let places: LRUCache<string, string> | undefined

  /** The scope of `$` in an exchange. */
  function rootFor(url: string, more?: Partial<Shared>): Scope {
    return new MaskingEditor(more ? { ...shared, ...more } : shared, settings, bodyField(url))
  }

  function maskBody(message: Message, scope: Scope, maxBytes = Number.POSITIVE_INFINITY): string {
    try {
      const content = contentOf(message, limits)
      return content.bytes.length > maxBytes
        ? root.binaryBody(content.bytes)
        : storable(scope.member('body').body(content))
    } catch (error) {
      if (error instanceof TooLarge) return root.binaryBody(message.body)
      throw error
    }
  }

  const maskMessage = (message: Message, scope: Scope, maxBytes?: number): { headers: string[]; body: string } => ({
    headers: maskHeaders(message.headers, root.member('headers'), root.member('query')).map(storable),
    body: maskBody(message, scope, maxBytes),
  })
  const maskRequest = (request: CapturedRequest, scope: Scope, maxBytes?: number): KeptRequest => ({
    method: request.method,
    url: storable(maskUrl(request.url, scope.member('query'))),
    ...maskMessage(request, scope, maxBytes),
  })
  const maskObservation = (seen: Observation, scope: Scope, maxBytes?: number): KeptObservation => ({
    status: seen.status,
    ...maskMessage(seen, scope, maxBytes),
  })

  /**
   * A line cannot be masked alone, since the name that makes it secret may stand on another. So it is looked up in
   * the masked body, and hidden whole if masking moved the lines.
   */
  function excerptOf(seen: Observation, scope: Scope): Excerpt {
    let lines: string[] | undefined
    let masked: string[] | undefined
    return (line) => {
      masked ??= maskBody(seen, scope).split('\n')
      if (masked.includes(line)) return line
      lines ??= contentOf(seen, limits).text()?.split('\n') ?? []
      return (lines.length === masked.length && masked[lines.indexOf(line)]) || tokenize('masked', line)
    }
  }

  return {
    request: (request) => maskRequest(request, rootFor(request.url)),
    observation: (seen, url = '', maxBytes) => maskObservation(seen, rootFor(url), maxBytes),
    evidence(request, legacy, candidate, differences, rows = []) {
      const memory: Memory = new Map()
      const pageEdits = new Map<string, string>()
      const scope = rootFor(request.url, { memory, pageEdits })
      const kept = {
        request: maskRequest(request, scope, MAX_EVIDENCE_BYTES),
        legacy: maskObservation(legacy, scope, MAX_EVIDENCE_BYTES),
        candidate: maskObservation(candidate, scope, MAX_EVIDENCE_BYTES),
      }
      const differing = new Set(differences.map(({ at }) => at.slice(0, at.search(/(?<=\[\d+\])|$/))))
      for (const row of rows.filter(({ at }) => differing.has(at))) {
        for (const side of [row.legacy, row.candidate]) editJson(JSON.stringify(side ?? {}), scopeAt(row.at, scope))
      }
      // Nothing is known of the siblings in a body that was too large to keep.
      const isUnread = isBinaryBody(kept.legacy.body) || isBinaryBody(kept.candidate.body)
      const alone = rootFor(request.url, { recalled: memory, pageEdits, siblings: isUnread ? UNREAD : undefined })
      const excerpts: [Excerpt, Excerpt] = [excerptOf(legacy, scope), excerptOf(candidate, scope)]
      return { ...kept, differences: differences.map((difference) => maskDifference(difference, alone, excerpts)) }
    },
    place(place) {
      places ??= new LRUCache({
        maxSize: 2 ** 17,
        sizeCalculation: (masked, path) => masked.length + path.length + 1,
        memoMethod: (path) => maskPath(path, root),
      })
      return places.memo(place)
    },
    text: (value) => storable(root.text(value)),
    value: (value, at, { siblings, url } = {}) =>
      editJson(jsonOf(value), scopeAt(at, url ? rootFor(url) : root, siblings)) ?? JSON.stringify(jsonOf(value)),
    token: tokenize,
  }
}

function settingsOver(named: (readonly [string, Setting])[]): Cursor<Setting> {
  // `[*]` reaches all that `.*` does, and the items of a list too.
  const items = named.flatMap(([at, setting]) =>
    setting === 'add' ? [[at.replace(/(?<!\.)\.\*/g, '[*]'), setting] as const] : [],
  )
  return cursorOver([...named, ...items])
}

/** PostgreSQL holds neither NUL nor half a surrogate pair, so they are written as escapes. */
function storable(text: string): string {
  return text.replace(/[\0\ud800-\udfff]/gu, (character) => JSON.stringify(character).slice(1, -1))
}
