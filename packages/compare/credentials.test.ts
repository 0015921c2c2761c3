import { createHmac } from 'node:crypto'
import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { createValueComparator } from './comparator.js'

const AT = '$.body.v'
const T = 1_798_900_000
function jwt(claims, { key = 'key', alg = 'HS256' } = {}) {
  const signed = [{ alg, typ: 'JWT' }, claims]
    .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
    .join('.')
  return `${signed}.${createHmac('sha256', key).update(signed).digest('base64url')}`
}
const compare = (legacy, candidate, ...shapes) =>
  createValueComparator({ rules: shapes.map((as) => ({ at: AT, as })), waivers: [] })(legacy, candidate, AT, { at: 0 })
const judged = (as, legacy, candidate) => [
  compare(legacy, candidate).differences[0]?.suggestion?.as,
  compare(legacy, candidate, as).verdict,
]

describe('a JWT', () => {
  const claims = { sub: 'ada', roles: ['user'], iat: T, exp: T + 3600, jti: 'a' }

  it('that was issued at another time is suggested a rule, under which it matches', () => {
    const later = { jti: 'b', exp: T + 3605, iat: T + 5, roles: ['user'], sub: 'ada' }
    expect(judged('jwt', jwt(claims), jwt(later))).toEqual(['jwt', 'match'])
  })

  it.each([
    ['another subject', jwt({ ...claims, sub: 'bob' })],
    ['another role', jwt({ ...claims, roles: ['user', 'admin'] })],
    ['another lifetime', jwt({ ...claims, exp: T + 3601 })],
    ['a clock nine hours off', jwt({ ...claims, iat: T + 32_400, exp: T + 36_000 })],
    ['no expiry', jwt({ ...claims, exp: undefined })],
    ['times in milliseconds', jwt({ ...claims, iat: T * 1000, exp: T * 1000 + 3600 })],
    ['another algorithm', jwt(claims, { alg: 'none' })],
    ['no signature', jwt({ ...claims, jti: 'b' }).replace(/[^.]+$/, '')],
    ['the same text under another key', jwt(claims, { key: 'other' })],
    ['no structure', 'token'],
  ])('with %s gets no suggestion, and differs under the rule', (_, candidate) => {
    expect(judged('jwt', jwt(claims), candidate)).toEqual([undefined, 'mismatch'])
  })

  it('matches only if a claim of any value is equal', () => {
    const claim = fc.jsonValue({ maxDepth: 2 })
    const property = fc.property(claim, claim, (a, b) => {
      const { verdict } = compare(jwt({ iat: T, data: a }), jwt({ iat: T + 1, data: b }), 'jwt')
      if (verdict === 'match') expect(JSON.parse(JSON.stringify(a))).toEqual(JSON.parse(JSON.stringify(b)))
      expect(compare(jwt({ iat: T, data: a }), jwt({ iat: T + 1, data: a }), 'jwt').verdict).toBe('match')
    })
    fc.assert(property, { seed: 1 })
  })
})

describe.each([
  ['bcrypt', (c, cost) => `$2b$1${cost}$${c.repeat(53)}`],
  ["Spring's bcrypt", (c, cost) => `{bcrypt}$2a$1${cost}$${c.repeat(53)}`],
  ['Argon2', (c, cost) => `$argon2id$v=19$m=65536,t=${cost},p=4$${c.repeat(22)}$${c.repeat(43)}`],
  ['scrypt', (c, cost) => `$scrypt$ln=1${cost},r=8,p=1$${c.repeat(22)}$${c.repeat(43)}`],
  ["Django's PBKDF2", (c, cost) => `pbkdf2_sha256$${cost}00000$${c.repeat(22)}$${c.repeat(43)}=`],
  ['SHA-crypt', (c, cost) => `$6$rounds=${cost}000$${c.repeat(16)}$${c.repeat(86)}`],
])('a password hash by %s', (_, hash) => {
  it('with another salt is suggested a rule, under which it matches', () => {
    expect(judged('password-hash', hash('a', 2), hash('b', 2))).toEqual(['password-hash', 'match'])
  })

  it('differs from one of another cost, one cut short, and the password itself', () => {
    for (const candidate of [hash('b', 1), hash('b', 2).slice(0, -2), 'hunter2']) {
      expect(judged('password-hash', hash('a', 2), candidate)).toEqual([undefined, 'mismatch'])
    }
  })
})
