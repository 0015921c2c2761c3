import { createHmac } from 'node:crypto'
import { jsonOf, type Value } from '../body/value.js'
import { cursorOver } from '../model/paths/cursor.js'
import type { Masking } from '../model/settings/rule.js'
import type { CapturedRequest, Observation } from '../model/traffic/exchange.js'
import { type HeaderList, headerValue, withoutHeaders } from '../model/traffic/headers.js'
import type { Difference } from '../model/verdicts/difference.js'
import type { Evidence, Example, KeptObservation, KeptRequest } from '../model/verdicts/example.js'
import { excerptOf, isBinaryBody, maskBody, withUtf8 } from './body.js'
import { type Excerpt, maskDifference, maskPath, scopeAt } from './difference.js'
import { maskHeaders } from './headers.js'
import { below, maskJson, maskString, type Scope, type Setting } from './scope.js'
import { HASH_LETTERS, keyFingerprint, standInOf } from './token.js'
import { maskUrl } from './url.js'

export { looksSensitive } from './sensitive.js'

export interface Masker {
  evidence(
    request: CapturedRequest,
    legacy: Observation,
    candidate: Observation,
    differences: Difference[],
  ): Evidence & Pick<Example, 'masked'>
  request(request: CapturedRequest): KeptRequest
  observation(observation: Observation): KeptObservation
  /** A path whose keys may be data. Cheap enough to call for every difference. */
  place(place: string): string
  /** Free text, such as a trace id or a SQL statement. */
  text(value: string): string
  /** The value at a path such as `$.rows.orders[0]`, as masked JSON text. */
  value(value: Value, at: string): string
}

const NUMBER_TOKEN = new RegExp(String.raw`(?<!\\)"\[[a-z-]+#([a-z]{${HASH_LETTERS}})\]"`, 'g')
const MAX_REMEMBERED = 1000

/** `onToken` learns what each token stands for. */
export function createMasker(
  { add, exempt }: Masking,
  key: Buffer,
  onToken?: (token: string, value: string | Buffer) => void,
): Masker {
  const root: Scope = {
    token(kind, value, isNumber = false) {
      // UTF-16 keeps lone surrogates apart, which UTF-8 would turn into one character.
      const bytes = typeof value === 'string' ? Buffer.from(value, 'utf16le') : value
      const digest = createHmac('sha256', key).update(bytes).digest()
      const letters = digest.subarray(0, HASH_LETTERS).map((byte) => 0x61 + (byte % 26))
      const token = `[${kind}${isNumber ? '#' : ':'}${String.fromCharCode(...letters)}]`
      onToken?.(token, value)
      return token
    },
    settings: cursorOver<Setting>([
      // `[*]` reaches all that `.*` does, and the items of a list too.
      ...add.flatMap((path) => [path, path.replace(/(?<!\.)\.\*/g, '[*]')]).map((path) => [path, 'add'] as const),
      ...exempt.map((path) => [path, 'exempt'] as const),
    ]),
    depth: 0,
  }
  const query = below(root, 'query')
  const places = new Map<string, string>()

  const message = (sent: { headers: HeaderList; body: Buffer }): { headers: string[]; body: string } => ({
    headers: maskHeaders(sent.headers, below(root, 'headers'), query).map(storable),
    body: storable(maskBody(sent, below(root, 'body'))),
  })

  const keptRequest = (request: CapturedRequest): KeptRequest => ({
    method: request.method,
    url: storable(maskUrl(request.url, query)),
    ...message(request),
  })
  const observation = (seen: Observation): KeptObservation => ({ status: seen.status, ...message(seen) })

  return {
    request: keptRequest,
    observation,
    evidence(request, legacy, candidate, differences) {
      const ours = observation(legacy)
      const theirs = observation(candidate)
      const excerpts: [Excerpt, Excerpt] = [excerptOf(legacy, ours.body, root), excerptOf(candidate, theirs.body, root)]
      return {
        request: keptRequest(request),
        legacy: ours,
        candidate: theirs,
        differences: differences.map((difference) => maskDifference(difference, root, excerpts)),
        masked: { key: keyFingerprint(key), add, exempt },
      }
    },
    place(place) {
      let masked = places.get(place)
      if (masked === undefined) {
        masked = maskPath(place, root)
        if (places.size >= MAX_REMEMBERED) places.clear()
        if (place.length <= MAX_REMEMBERED) places.set(place, masked)
      }
      return masked
    },
    text: (value) => storable(maskString(value, root)),
    value: (value, at) => maskJson(jsonOf(value), scopeAt(at, root)) ?? JSON.stringify(jsonOf(value)),
  }
}

/** A kept observation in a form that can be compared again. A masked number becomes a number made from its hash. */
export function observationOf({ status, headers, body }: KeptObservation): Observation {
  const plain = withoutHeaders(headers, (name) => name === 'content-encoding' && body !== '')
  // 0xff is in no UTF-8 text, so the stand-in is compared as bytes again.
  const bytes = isBinaryBody(body)
    ? Buffer.from(`\xff${body}`, 'latin1')
    : Buffer.from(body.replace(NUMBER_TOKEN, (_, letters) => String(standInOf(letters))))
  const type = headerValue(plain, 'content-type')
  return { status, headers: plain.map((text, i) => (i % 2 && text === type ? withUtf8(text) : text)), body: bytes }
}

/** PostgreSQL holds neither NUL nor half a surrogate pair, so they are written as escapes. */
function storable(text: string): string {
  return text.replace(/[\0\ud800-\udfff]/gu, (character) => JSON.stringify(character).slice(1, -1))
}
