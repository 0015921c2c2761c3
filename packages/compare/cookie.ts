import { addOccurrence, type Fields, newFields } from '../body/value.js'
import { entryOf } from '../runtime/maps.js'
import type { MaskedValues } from './context.js'
import { shapesAgree } from './policy.js'
import { isSessionName, sessionShape } from './session.js'

/** What is shown for two session values that agree. */
const SESSION_ID = '(session id)'

export interface Cookie {
  name: string
  value: string
  /** By lower-case name. */
  attributes: Map<string, string>
  lifetime: 'session' | 'persistent' | 'deleted'
}

/** One side's `Set-Cookie` lines. `now` is when it answered by our clock, and `date` by its own, or NaN. */
export interface SetCookies {
  lines: string[]
  now: number
  date: number
}

/** The trimmed halves of `name=value`. */
export function splitPair(pair: string): [name: string, value: string] {
  const equals = pair.indexOf('=')
  return equals < 0 ? [pair.trim(), ''] : [pair.slice(0, equals).trim(), pair.slice(equals + 1).trim()]
}

/** Reads a `Set-Cookie` line as a client does at the time `now`. */
export function parseCookie(line: string, now: number): Cookie {
  const [first = '', ...rest] = line.split(';')
  // With no equals sign, a cookie is all value and no name.
  const [name, value] = splitPair(first.includes('=') ? first : `=${first}`)
  const pairs = rest.map(splitPair)
  const attributes = new Map(pairs.filter(([key]) => key).map(([key, text]) => [key.toLowerCase(), text]))
  // Max-Age wins over Expires (RFC 6265 §5.3).
  const maxAge = Number.parseInt(attributes.get('max-age') ?? '', 10)
  const left = Number.isNaN(maxAge) ? expiryOf({ attributes }) - now : maxAge
  if (!Number.isNaN(maxAge) || !(left > 0)) attributes.delete('expires')
  if (left <= 0) attributes.delete('max-age')
  return { name, value, attributes, lifetime: Number.isNaN(left) ? 'session' : left > 0 ? 'persistent' : 'deleted' }
}

/** Both sides' cookies by name. A session value or an expiry time is spelled out only if the two sides disagree on it. */
export function cookieValues(legacy: SetCookies, candidate: SetCookies, masked?: MaskedValues): [Fields, Fields] {
  const [ours, theirs] = [legacy, candidate].map(({ lines, now }) => lines.map((line) => parseCookie(line, now))) as [
    Cookie[],
    Cookie[],
  ]
  const unpaired = new Map<string, Cookie[]>()
  for (const cookie of theirs) entryOf(unpaired, cookie.name, () => []).push(cookie)
  const lagMs = candidate.date - legacy.date || candidate.now - legacy.now
  function settle(one: Cookie, other = one): void {
    if (valuesAgree(one, other, lagMs, masked)) one.value = other.value = SESSION_ID
    const [a, b] = [expiryOf(one), expiryOf(other)]
    const lastAlike =
      a === b || isAsLong(a - legacy.date, b - candidate.date) || isAsLong(a - legacy.now, b - candidate.now)
    // If only one side has a time, `lifetime` or `max-age` shows that.
    if (lastAlike || Number.isNaN(a - b)) for (const { attributes } of [one, other]) attributes.delete('expires')
  }
  for (const cookie of ours) settle(cookie, unpaired.get(cookie.name)?.shift())
  for (const cookie of [...unpaired.values()].flat()) settle(cookie)
  return [byName(ours), byName(theirs)]
}

function valuesAgree(ours: Cookie, theirs: Cookie, lagMs: number, masked?: MaskedValues): boolean {
  if (masked?.areOneValue(ours.value, theirs.value)) return true
  return isSessionName(ours.name) && sessionsAgree(ours.value, theirs.value, lagMs, masked)
}

/** Whether two values of a session are of one form. `lagMs` is how much later the candidate made its own. */
export function sessionsAgree(ours: string, theirs: string, lagMs: number, masked?: MaskedValues): boolean {
  if (ours === theirs) return true
  const [a, b] = [ours, theirs].map((value) =>
    masked?.typeOf(value) ? masked.sessionShapeOf(value) : sessionShape(value),
  )
  if (!a || !b) return false
  return a === 'unknown' || b === 'unknown' || shapesAgree({}, a, b, lagMs) === true
}

function expiryOf({ attributes }: Pick<Cookie, 'attributes'>): number {
  return Date.parse(attributes.get('expires') ?? '')
}

/** Allows for times in whole seconds, for the length of a request, and for leap days in a lifetime of years. */
function isAsLong(oursMs: number, theirsMs: number): boolean {
  return Math.abs(oursMs - theirsMs) <= Math.max(2000, Math.min(oursMs / 20, 60_000), oursMs / 1000)
}

function byName(cookies: Cookie[]): Fields {
  const all = newFields()
  for (const { name, value, attributes, lifetime } of cookies) {
    const fields = newFields()
    fields.lifetime = lifetime
    if (lifetime !== 'deleted') fields.value = value
    for (const [key, text] of attributes) {
      const meaning = key === 'samesite' || key === 'domain' ? text.toLowerCase().replace(/^\./, '') : text
      addOccurrence(fields, key === 'value' ? '@value' : key, meaning)
    }
    addOccurrence(all, name, fields)
  }
  return all
}
