import { createHash } from 'node:crypto'
import { describe, expect, test } from 'vitest'
import { judgeWith, maskedOutcomeOf, outcomeOf } from '../../test/harness/judge.js'
import { CONTEXT, json, jwt, NOW, text, uuid } from '../../test/harness/responses.js'

const headed = (...headers) => json({}, ...headers)
const cookie = (line, ...more) => headed('Set-Cookie', line, ...more)
const random = (seed, encoding = 'hex') => createHash('md5').update(`${seed}`).digest(encoding)
const encoded = (data) => Buffer.from(JSON.stringify(data)).toString('base64')
const date = (seconds) => new Date(NOW + seconds * 1000).toUTCString()
const token = (sub, at, life = 3600) => jwt({ sub, iat: NOW / 1000 + at, exp: NOW / 1000 + at + life })

describe.each([
  ['as they are', outcomeOf],
  ['masked', maskedOutcomeOf],
])('cookies, %s,', (_, outcome) => {
  test.each([
    ['JSESSIONID', random(1), random(2, 'base64url')],
    ['connect.sid', `s%3A${random(1)}.${random(2)}`, `s%3A${random(3)}.${random(4)}`],
    ['csrftoken', uuid(1), uuid(2)],
    ['.AspNetCore.Antiforgery.x', random(1), random(2)],
    ['access_token', token('kim', 0), token('kim', 2)],
    [
      'session',
      `${encoded({ user: 1, csrf: random(1) })}.${random(2)}`,
      `${encoded({ csrf: random(3), user: 1 })}.${random(4)}`,
    ],
  ])('may each have their own %s', (name, ours, theirs) => {
    expect(outcome(cookie(`${name}=${ours}`), cookie(`${name}=${theirs}`))).toBe('match')
  })

  test.each([
    ['nothing for a JWT', 'access_token', token('kim', 0), 'undefined'],
    ['an id for a JWT', 'access_token', token('kim', 0), random(1)],
    ["another user's JWT", 'access_token', token('kim', 0), token('lee', 0)],
    ['a JWT that lasts longer', 'access_token', token('kim', 0), token('kim', 0, 86_400)],
    ['a bearer of nothing', 'auth', `Bearer%20${random(1)}`, 'Bearer%20undefined'],
    ['a signed nothing', 'sid', `s%3A${random(1)}.${random(2)}`, `s%3Aundefined.${random(4)}`],
    ['an object that was not printed', 'session', random(1), '%5Bobject%20Object%5D'],
    ['the nil UUID', 'sid', uuid(1), '00000000-0000-0000-0000-000000000000'],
    ['an empty id', 'sid', random(1), ''],
    ['a word for an id', 'sid', random(1), 'anonymous'],
    ['two words', 'session', 'admin', 'guest'],
    ['other data in the session', 'session', encoded({ user: 1 }), encoded({ user: 2 })],
    ['another tenant', 'tenant', uuid(1), uuid(2)],
    ['another cart', 'cart', random(1), random(2)],
  ])('differ by %s', (_, name, ours, theirs) => {
    const found = outcome(cookie(`${name}=${ours}`), cookie(`${name}=${theirs}`))
    expect(found).toBe(`value $.headers.set-cookie.${name}.value`)
  })

  test('take a rule where the name does not say that the value is generated', () => {
    const rules = [{ at: '$.headers.set-cookie.visitor.value', as: 'uuid' }]
    expect(outcome(cookie(`visitor=${uuid(1)}`), cookie(`visitor=${uuid(2)}`), { rules })).toBe('match')
  })

  test.each([
    [30 * 86_400, 43 * 60, 'value $.headers.set-cookie.a.expires'],
    [3600, 3900, 'value $.headers.set-cookie.a.expires'],
    [10, 20, 'value $.headers.set-cookie.a.expires'],
    [3600, 3601, 'match'],
    [-5, -86_400, 'match'],
  ])('that expire in %d and %d seconds give %s', (ours, theirs, expected) => {
    expect(outcome(cookie(`a=1; Expires=${date(ours)}`), cookie(`a=1; Expires=${date(theirs)}`))).toBe(expected)
  })

  test("last from each side's own answer, or until one and the same time", () => {
    const lasting = (from, until) => cookie(`a=1; Expires=${date(until)}`, 'Date', date(from))
    expect(outcome(lasting(0, 600), lasting(200, 800))).toBe('match')
    expect(outcome(lasting(0, 600), lasting(200, 600))).toBe('match')
    expect(outcome(lasting(0, 600), lasting(200, 1000))).toBe('value $.headers.set-cookie.a.expires')
  })
})

test('a kept cookie that was taken for a session id, with no notes, is still judged', () => {
  const judge = judgeWith()
  const keep = (line) => judge.keep((masker) => masker.observation(cookie(line)))
  const against = (old, line) => {
    const { kept } = keep(old)
    const legacy = { ...kept, headers: kept.headers.map((each) => each.replace('[cookie:', '[session:')) }
    const now = keep(line)
    return judge.compareKept({ legacy, candidate: now.kept, context: CONTEXT }, [{}, now.masked]).verdict
  }
  expect(against(`sid=${random(1)}`, `sid=${random(2)}`)).toBe('match')
  expect(against(`sid=${random(1)}`, 'sid=undefined')).toBe('mismatch')
  expect(against(`tenant=${uuid(1)}`, `tenant=${uuid(1)}`)).toBe('match')
  expect(against(`tenant=${uuid(1)}`, `tenant=${uuid(2)}`)).toBe('mismatch')
})

test.each(['ETag', 'Last-Modified'])('%s may have another value or be new, but may not be lost', (name) => {
  expect(outcomeOf(headed(name, 'a'), headed(name, 'b'))).toBe('match')
  expect(outcomeOf(headed(name, 'a', 'X', '1'), headed('X', '1', name, 'b'))).toBe('match')
  expect(outcomeOf(headed(), headed(name, 'b'))).toBe('match')
  expect(outcomeOf(headed(name, 'a'), headed())).toBe(`missing $.headers.${name.toLowerCase()}`)
  expect(outcomeOf(headed(name, 'a'), headed(name, ''))).toBe(`value $.headers.${name.toLowerCase()}`)
})

describe("each side's own origin", () => {
  test.each([
    ['http://old:8080/a', 'http://new:9090/a'],
    ['https://shop.example/a', 'http://new:9090/a'],
    ['No route at old:8080, see //old:8080.', 'No route at new:9090, see //new:9090.'],
    ['/login?next=http%3A%2F%2Fold%3A8080%2Fa', '/login?next=http%3A%2F%2Fnew%3A9090%2Fa'],
    ['"http:\\/\\/old:8080\\/a"', '"http:\\/\\/new:9090\\/a"'],
  ])('is no difference in %s', (ours, theirs) => {
    expect(outcomeOf(json({ a: ours }, 'X-A', ours), json({ a: theirs }, 'X-A', theirs))).toBe('match')
    expect(outcomeOf(text(`1\n${ours}`), text(`1\n${theirs}`))).toBe('match')
  })

  test.each([
    ['http://old:8080/a', 'http://new:9090/b'],
    ['http://old:8080/a', '/a'],
    ['http://old:8080/a', 'new:9090/a'],
    ['http://new:9090/a', 'http://old:8080/a'],
    ['http://old:8080/a', 'http://new:90901/a'],
    ['https://shop.example/a', 'http://shop.example/a'],
    ['https://shop.example.org/a', 'https://new:9090.org/a'],
    ['https://cdn.shop.example/a', 'https://cdn.new:9090/a'],
  ])('does not make %s equal %s', (ours, theirs) => {
    expect(outcomeOf(json({ a: ours }), json({ a: theirs }))).toBe('value $.body.a')
  })

  test('is not found in a plain word', () => {
    const hosts = { legacyHosts: ['old'], candidateHosts: ['new'] }
    expect(outcomeOf(json({ a: 'state: old' }), json({ a: 'state: new' }), {}, hosts)).toBe('value $.body.a')
    expect(outcomeOf(json({ a: 'http://old/' }), json({ a: 'http://new/' }), {}, hosts)).toBe('match')
  })
})
