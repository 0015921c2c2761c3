import { parseJson } from '../body/formats/json.js'
import { type Fields, isFields, jsonOf, typeOf, type Value } from '../body/value.js'

const JWT = /^(eyJ[\w-]+)\.(eyJ[\w-]+)\.([\w-]*)$/
/** Algorithms that always give one signature for one text and key (RFC 7518 §3.2 and §3.3, RFC 8032). */
const DETERMINISTIC = /^(HS|RS|Ed)/
const BCRYPT = /^((?:\{bcrypt\})?\$2[aby]\$\d\d\$)[./A-Za-z\d]{53}$/
/** The PHC and crypt formats, and those of Django and Werkzeug: a scheme and its costs, then a salt and a hash. */
const SALTED =
  /^((?:\{\w{1,20}\}|argon2)?\$?(?:argon2(?:id|i|d)|scrypt|pbkdf2|[56y](?=\$))[\w$=,:-]{0,80})\$([\w+/.=-]{8,200})\$([\w+/.=-]{20,400})$/

const MAX_APART_MS = 60_000
const TIMES = ['iat', 'nbf', 'exp']

interface Parts {
  header: Fields
  claims: Fields
  /** The first of its times, or 0. */
  origin: number
  signed: string
  signature: string
}

function partsOf(value: Value): Parts | undefined {
  const [, first = '', second = '', signature = ''] = (typeof value === 'string' && JWT.exec(value)) || []
  const [header, claims] = [first, second].map((part) => parseJson(Buffer.from(part, 'base64url').toString()))
  if (header === undefined || claims === undefined || !isFields(header) || !isFields(claims)) return undefined
  const origin = TIMES.map((name) => claims[name]).find((time) => typeof time === 'number') ?? 0
  return { header, claims, origin, signed: `${first}.${second}`, signature }
}

/** All of a JSON Web Token that does not change from one issue to the next. Undefined for anything else. */
export function jwtGist(value: Value): string | undefined {
  const parts = partsOf(value)
  if (!parts) return undefined
  const { header, claims, origin, signature } = parts
  const steady = Object.entries(claims).map(([name, claim]): [string, Value] => {
    if (name === 'jti') return [name, typeOf(claim)]
    if (!TIMES.includes(name) || typeof claim !== 'number') return [name, claim]
    // Its digits tell seconds from milliseconds.
    return [name, [claim - origin, String(claim).length]]
  })
  return `${sorted(header)} ${sorted(Object.fromEntries(steady))} ${signature.length}`
}

/**
 * Whether two unequal tokens with one gist differ all the same: they were signed with different keys, or the candidate's
 * times are not legacy's, nor those `lagMs` later.
 */
export function areIssuedApart(legacy: Value, candidate: Value, lagMs: number): boolean {
  const [ours, theirs] = [partsOf(legacy), partsOf(candidate)] as [Parts, Parts]
  if (ours.signed === theirs.signed) return DETERMINISTIC.test(String(ours.header.alg))
  const laterMs = (theirs.origin - ours.origin) * 1000
  return Math.min(Math.abs(laterMs), Math.abs(laterMs - lagMs)) > MAX_APART_MS
}

/** The scheme, costs and lengths of a salted password hash. Undefined for anything else. */
export function passwordHashGist(value: Value): string | undefined {
  if (typeof value !== 'string') return undefined
  const [, scheme, salt = '', hash = ''] = BCRYPT.exec(value) ?? SALTED.exec(value) ?? []
  return scheme && `${scheme} ${salt.length} ${hash.length}`
}

function sorted(value: Value): string {
  if (Array.isArray(value)) return `[${value.map(sorted)}]`
  if (!isFields(value)) return jsonOf(value)
  return `{${Object.keys(value)
    .sort()
    .map((name) => `${jsonOf(name)}:${sorted(value[name] as Value)}`)}}`
}
