import { createHmac } from 'node:crypto'
import { LRUCache } from 'lru-cache'
import { contentOf } from '../body/content.js'
import { editJson } from '../body/formats/json.js'
import { FULL_LIMITS, type Limits, TooLarge } from '../body/limits.js'
import { jsonOf, numberOf, type Value } from '../body/value.js'
import { cursorOver } from '../model/paths/cursor.js'
import type { Masking } from '../model/settings/rule.js'
import type { CapturedRequest, Observation } from '../model/traffic/exchange.js'
import type { Difference } from '../model/verdicts/difference.js'
import type { Evidence, KeptObservation, KeptRequest } from '../model/verdicts/example.js'
import { type Excerpt, maskDifference, maskPath, scopeAt } from './difference.js'
import { MaskingEditor } from './editor.js'
import { maskHeaders } from './headers.js'
import type { Setting } from './scope.js'
import type { Tokenize } from './sensitive.js'
import { lettersOf, tokenOf } from './token.js'
import { maskUrl } from './url.js'

/** Evidence is copied several times on its way into the store, and nobody reads a larger body. */
const MAX_EVIDENCE_BYTES = 2 * 2 ** 20

type Message = Pick<Observation, 'headers' | 'body'>

export interface Masker {
  /** A comparison as it may be kept. A body over 2 MiB is kept as one that is not text. */
  evidence(request: CapturedRequest, legacy: Observation, candidate: Observation, differences: Difference[]): Evidence
  request(request: CapturedRequest): KeptRequest
  /** A body over `maxBytes` is kept as one that is not text. */
  observation(observation: Observation, maxBytes?: number): KeptObservation
  /** A path whose keys may be data. Cheap enough to call for every difference. */
  place(place: string): string
  /** Free text, such as a trace id or a SQL statement. */
  text(value: string): string
  /** The value at a path such as `$.rows.orders[0]`, as masked JSON text. */
  value(value: Value, at: string): string
  /** The token for a value that is not text. */
  binary(value: string): string
}

export interface MaskerOptions {
  limits?: Limits
  /** Learns what each token stands for. */
  onToken?(token: string, value: Value): void
}

/** Masks with the defaults and the paths of `masking`. Equal values get equal tokens under one `key`. */
export function createMasker({ add, exempt }: Masking, key: Buffer, options: MaskerOptions = {}): Masker {
  const { limits = FULL_LIMITS, onToken } = options
  const tokenize: Tokenize = (kind, value, isNumber = false) => {
    // What is masked already stays as it is.
    if (typeof value === 'string' && tokenOf(value)) return value
    // UTF-16 keeps lone surrogates apart, which UTF-8 would turn into one character.
    const bytes = typeof value === 'string' ? Buffer.from(value, 'utf16le') : value
    const token = `[${kind}${isNumber ? '#' : ':'}${lettersOf(createHmac('sha256', key).update(bytes).digest())}]`
    onToken?.(token, isNumber ? numberOf(value as string) : value)
    return token
  }
  const settings = cursorOver<Setting>([
    // `[*]` reaches all that `.*` does, and the items of a list too.
    ...add.flatMap((path) => [path, path.replace(/(?<!\.)\.\*/g, '[*]')]).map((path) => [path, 'add'] as const),
    ...exempt.map((path) => [path, 'exempt'] as const),
  ])
  const root = new MaskingEditor(tokenize, settings)
  const query = root.member('query')
  let places: LRUCache<string, string> | undefined

  function maskBody(message: Message, maxBytes = Number.POSITIVE_INFINITY): string {
    try {
      const content = contentOf(message, limits)
      return content.bytes.length > maxBytes
        ? root.binaryBody(content.bytes)
        : storable(root.member('body').body(content))
    } catch (error) {
      if (error instanceof TooLarge) return root.binaryBody(message.body)
      throw error
    }
  }

  const maskMessage = (message: Message, maxBytes?: number): { headers: string[]; body: string } => ({
    headers: maskHeaders(message.headers, root.member('headers'), query).map(storable),
    body: maskBody(message, maxBytes),
  })
  const maskRequest = (request: CapturedRequest, maxBytes?: number): KeptRequest => ({
    method: request.method,
    url: storable(maskUrl(request.url, query)),
    ...maskMessage(request, maxBytes),
  })
  const observation: Masker['observation'] = (seen, maxBytes) => ({
    status: seen.status,
    ...maskMessage(seen, maxBytes),
  })

  /**
   * A line cannot be masked alone, since the name that makes it secret may stand on another. So it is looked up in
   * the masked body, and hidden whole if masking moved the lines.
   */
  function excerptOf(seen: Observation): Excerpt {
    let lines: string[] | undefined
    let masked: string[] | undefined
    return (line) => {
      masked ??= maskBody(seen).split('\n')
      if (masked.includes(line)) return line
      lines ??= contentOf(seen, limits).text()?.split('\n') ?? []
      return (lines.length === masked.length && masked[lines.indexOf(line)]) || tokenize('masked', line)
    }
  }

  return {
    request: (request) => maskRequest(request),
    observation,
    evidence(request, legacy, candidate, differences) {
      const excerpts: [Excerpt, Excerpt] = [excerptOf(legacy), excerptOf(candidate)]
      return {
        request: maskRequest(request, MAX_EVIDENCE_BYTES),
        legacy: observation(legacy, MAX_EVIDENCE_BYTES),
        candidate: observation(candidate, MAX_EVIDENCE_BYTES),
        differences: differences.map((difference) => maskDifference(difference, root, excerpts)),
      }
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
    value: (value, at) => editJson(jsonOf(value), scopeAt(at, root)) ?? JSON.stringify(jsonOf(value)),
    binary: (value) => tokenize('masked', value),
  }
}

/** PostgreSQL holds neither NUL nor half a surrogate pair, so they are written as escapes. */
function storable(text: string): string {
  return text.replace(/[\0\ud800-\udfff]/gu, (character) => JSON.stringify(character).slice(1, -1))
}
