import { parseJson } from '../body/formats/json.js'
import { isFields, jsonOf, typeOf, type Value } from '../body/value.js'
import type { Shape } from './shape.js'

const JWT = /^(eyJ[\w-]+)\.(eyJ[\w-]+)\.([\w-]*)$/
/** Algorithms that always give one signature for one text and key (RFC 7518 §3.2 and §3.3, RFC 8032). */
const DETERMINISTIC = /^(HS|RS|Ed)/
const BCRYPT = /^((?:\{bcrypt\})?\$2[aby]\$\d\d\$)[./A-Za-z\d]{53}$/
/** The PHC and crypt formats, and those of Django and Werkzeug: a scheme and its costs, then a salt and a hash. */
const SALTED =
  /^((?:\{\w{1,20}\}|argon2)?\$?(?:argon2(?:id|i|d)|scrypt|pbkdf2|[56y](?=\$))[\w$=,:-]{0,80})\$([\w+/.=-]{8,200})\$([\w+/.=-]{20,400})$/

const TIMES = ['iat', 'nbf', 'exp']

/** The gist of a JSON Web Token is all that does not change from one issue to the next. Undefined for anything else. */
export function jwtShape(value: Value): Shape | undefined {
  const [, first, second, signature = ''] = (typeof value === 'string' && JWT.exec(value)) || []
  const [header, claims] = [first, second].map((part) => part && parseJson(Buffer.from(part, 'base64url').toString()))
  if (!isFields(header) || !isFields(claims)) return undefined
  const origin = TIMES.map((name) => claims[name]).find((time) => typeof time === 'number') ?? 0
  const steady = Object.entries(claims).map(([name, claim]): [string, Value] => {
    if (name === 'jti') return [name, typeOf(claim)]
    if (!TIMES.includes(name) || typeof claim !== 'number') return [name, claim]
    // Its digits tell seconds from milliseconds.
    return [name, [claim - origin, String(claim).length]]
  })
  return {
    gist: `${sortedJson(header)} ${sortedJson(Object.fromEntries(steady))} ${signature.length}`,
    issuedMs: origin * 1000,
    signed: DETERMINISTIC.test(String(header.alg)) ? `${first}.${second}` : undefined,
  }
}

/** The gist of a salted password hash is its scheme, costs and lengths. Undefined for anything else. */
export function passwordHashShape(value: Value): Shape | undefined {
  if (typeof value !== 'string') return undefined
  const [, scheme, salt = '', hash = ''] = BCRYPT.exec(value) ?? SALTED.exec(value) ?? []
  return scheme ? { gist: `${scheme} ${salt.length} ${hash.length}` } : undefined
}

/** JSON text in which the order of keys is fixed. */
export function sortedJson(value: Value): string {
  if (Array.isArray(value)) return `[${value.map(sortedJson)}]`
  if (!isFields(value)) return jsonOf(value)
  return `{${Object.keys(value)
    .sort()
    .map((name) => `${jsonOf(name)}:${sortedJson(value[name] as Value)}`)}}`
}
