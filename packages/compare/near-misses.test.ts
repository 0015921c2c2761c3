import fc from 'fast-check'
import { expect, test } from 'vitest'
import { maskedOutcomeOf, outcomeOf } from '../../test/harness/judge.js'
import { GET, json, jwt, NOW, text, typed, uuid } from '../../test/harness/responses.js'
import { createValueComparator } from './comparator.js'
import { combined, comparisonOf } from './comparison.js'

// Each allowance of the comparator has a neighbour that must not pass. These are those neighbours.

const DIFFERS = /^\w+ \$/
const headed = (...headers) => json({}, ...headers)
const xml = (body) => typed('text/xml', body)
const date = (seconds) => new Date(NOW + seconds * 1000).toUTCString()
const ID = 'k3j2h4g5f6d7s8a9'
const claims = { sub: 1, iat: NOW / 1000 }
const escaped = (data) => encodeURIComponent(JSON.stringify(data))
const BCRYPT = (letter) => `$2b$10$${letter.repeat(53)}`
const PBKDF2 = (letter) => `pbkdf2_sha256$600000$${letter.repeat(12)}$${letter.repeat(44)}`

test.each([
  ['X-A', 'A', 'a'],
  ['X-A', 'text/plain; charset=a', 'text/plain; charset=b'],
  ['Location', 'http://shop.example/a', 'https://shop.example/a'],
  ['Location', 'http://old:8080//a', '///a'],
  ...['asrf', 'sessxid', `sess${'z'.repeat(32)}`].map((name) => ['Set-Cookie', `${name}=${ID}`, `${name}=${ID}x`]),
  [
    'Set-Cookie',
    `session=${escaped({ at: 1798848000, user: 'a' })}`,
    `session=${escaped({ at: 1798848000, user: 'b' })}`,
  ],
  ['Set-Cookie', `session=${escaped({ user: '1aaaaaaaaa' })}`, `session=${escaped({ user: '1bbbbbbbbb' })}`],
  ['Allow', 'GET', 'GET, PUT'],
  ['Allow', 'GET', 'get'],
  ['Allow', 'a, bc', 'ab, c'],
  ['X-Allow', 'a, b', 'b, a'],
  ['Allowed', 'a, b', 'b, a'],
  ['Vary', 'Origin', 'Cookie'],
  ['Cache-Control', 'private', 'public'],
  ['Access-Control-Allow-Headers', 'a, accept-encoding', 'a'],
  ['Expires', date(60), date(62)],
  ['Location', 'https://shop.example/a', 'http://shop.example/a'],
  ['Location', 'http://one/a', 'http://two/a'],
  ['Location', 'http://old:8080//a', '//a'],
  ['Location', 'http://old:8080/a', 'a'],
  ['X-Location', 'http://old:8080/a', '/a'],
  ['Location-X', 'http://old:8080/a', '/a'],
  ['X-A', 'http://new:9090/a', 'http://shop.example/a'],
  ['X-A', 'http://shop.example/a', 'http://old:8080/a'],
  ['Set-Cookie', 'a=1; Max-Age=60', 'a=1; Max-Age=3600'],
  ['Set-Cookie', 'a=1; Max-Age=60', 'a=2; Max-Age=60'],
  ['Set-Cookie', 'a=1; Path=/A', 'a=1; Path=/a'],
  ['Set-Cookie', 'a=1; Domain=a.b', 'a=1; Domain=ab'],
  ['Set-Cookie', 'a=1; Value=2', 'a=2; Value=1'],
  ['Set-Cookie', 'one', 'two'],
  ['Set-Cookie', `sid=${ID}`, `sid=${ID.slice(1)}`],
  ['Set-Cookie', `session_user=${ID}`, `session_user=${ID}x`],
  ['Set-Cookie', `my__cf=${ID}`, `my__cf=${ID}x`],
  ['Set-Cookie', `sessa=${ID}`, `sessa=${ID}x`],
  ['Set-Cookie', `sid=${ID}`, 'sid=user:[object Promise]'],
  ['Set-Cookie', `token="${jwt(claims)}"`, `token="${jwt({ ...claims, sub: 2 })}"`],
  ['Set-Cookie', `token=Bearer+${jwt(claims)}`, `token=Bearer+${jwt({ ...claims, sub: 2 })}`],
  ['Set-Cookie', `token=s:${jwt(claims)}`, `token=s:${jwt({ ...claims, sub: 2 })}`],
  ['Set-Cookie', `token=${jwt(claims)}`, `token=${jwt({ ...claims, iat: claims.iat + 1 }, 's')}`],
  ['Set-Cookie', `token=${jwt(claims)}`, `token=${jwt({ ...claims, iat: claims.iat + 61 })}`],
  ['Set-Cookie', `session=${escaped({ user: 11 })}`, `session=${escaped({ user: 12 })}`],
  ['Set-Cookie', `session=j:${escaped({ user: 1 })}`, `session=j:${escaped({ user: 2 })}`],
])('%s: %s differs from %s', (name, ours, theirs) => {
  const pair = [ours, theirs].map((value) => headed('Date', date(0), name, value))
  expect(outcomeOf(...pair)).toMatch(DIFFERS)
  expect(maskedOutcomeOf(...pair)).toMatch(DIFFERS)
})

test('a header differs beside an equal Expires, behind one that is left out, and when it is empty', () => {
  const fresh = (value) => headed('Date', date(0), 'Expires', date(60), 'X-A', value)
  expect(outcomeOf(fresh('1'), fresh('2'))).toBe('value $.headers.x-a')
  const pair = [
    ['Date', '1', 'A', '2'],
    ['A', '1'],
  ].map((headers) => ({ ...json({}), headers }))
  expect([outcomeOf(...pair), outcomeOf(...pair.reverse())]).toEqual(['value $.headers.a', 'value $.headers.a'])
  expect(outcomeOf(headed('Allow', ''), headed())).toBe('missing $.headers.allow')
})

test('a time may have moved on with the clock since a recording, and not back', () => {
  const against = (seconds) =>
    outcomeOf(json({ v: date(0) }), json({ v: date(seconds) }), rule('timestamp', { within: '5s' }), {
      replayedAt: NOW + 60_000,
    })
  expect([against(60), against(-60)]).toEqual(['match', 'value $.body.v'])
})

test('Expires may move with Date', () => {
  expect(outcomeOf(headed('Date', date(0), 'Expires', date(60)), headed('Date', date(9), 'Expires', date(69)))).toBe(
    'match',
  )
})

test('headers match exactly when they have the same values by name, but for those that are left out', () => {
  const headers = fc.array(fc.tuple(fc.constantFrom('a', 'A', 'b', 'Date'), fc.constantFrom('1', '2')), {
    maxLength: 3,
  })
  const byName = (list) =>
    ['a', 'b'].map((name) => list.filter(([own]) => own.toLowerCase() === name).map(([, value]) => value)).join(';')
  const holds = (a, b) =>
    (outcomeOf(headed(...a.flat()), headed(...b.flat())) === 'match') === (byName(a) === byName(b))
  const examples = [
    [[['a', '1']], [['b', '1']]],
    [
      [
        ['a', '1'],
        ['b', '2'],
      ],
      [
        ['a', '2'],
        ['b', '2'],
      ],
    ],
  ]
  fc.assert(fc.property(headers, headers, holds), { seed: 2027, numRuns: 2000, examples })
})

test.each([
  [304, 500, 'If-None-Match', 'status $.status'],
  [404, 200, 'If-None-Match', 'status $.status'],
  [200, 304, 'If-None-Match', 'status $.status'],
  [200, 500, 'If-Modified-Since', 'status $.status'],
  [404, 304, 'If-Modified-Since', 'status $.status'],
  [200, 304, 'If-Modified-Since', 'skipped'],
  [304, 206, 'If-Modified-Since', 'skipped'],
])('%d against %d under %s gives %s', (ours, theirs, header, expected) => {
  const pair = [ours, theirs].map((status) => ({ ...json({}), status }))
  expect(outcomeOf(...pair, {}, { request: { ...GET, headers: [header, 'x'] } })).toBe(expected)
})

const parts = (boundary) =>
  typed(
    `multipart/form-data; boundary=${boundary}`,
    '--a\r\nContent-Disposition: form-data; name="a"\r\n\r\n1\r\n--a--\r\n',
  )
test.each([
  ['another boundary', parts('a'), parts('b')],
  ['another charset', text('é'), typed('text/plain; charset=latin1', 'é')],
  ['a charset in which they are no text', typed('text/plain; charset=latin1', Buffer.of(255)), text(Buffer.of(255))],
  ['a compression that they lack', json({}, 'Content-Encoding', 'gzip'), json({})],
])('equal bytes differ under %s', (_, legacy, candidate) => {
  expect(outcomeOf(legacy, candidate)).toMatch(DIFFERS)
  expect(outcomeOf(candidate, legacy)).toMatch(DIFFERS)
})

const rule = (as, more) => ({ rules: [{ at: '$..v', as, ...more }] })
test.each([
  [{}, [{ a: 1 }, { a: 2 }], [{ a: 1 }, { a: 3 }]],
  [{}, [[1, 2], [3]], [[1], [3]]],
  [rule('unordered'), [{ v: [1, 2] }, 0], [{ v: [3, 1] }, 0]],
  [rule('unordered'), [{ v: [1, 2] }, 0], [{ v: [2, 1, 3] }, 0]],
  [{ waivers: [{ at: '$.body', nullAsAbsent: true }] }, { a: 1 }, {}],
  [{ waivers: [{ at: '$.body', nullAsAbsent: true }] }, {}, { a: 0 }],
  [rule('pattern', { pattern: '\\w+' }), true, false],
  [rule('jwt'), jwt(claims), `Bearer ${jwt({ ...claims, iat: claims.iat + 1 })}`],
  [rule('jwt'), jwt(claims), `${jwt({ ...claims, iat: claims.iat + 1 })} x`],
  [rule('jwt'), jwt({ jti: 'a' }), jwt({ jti: null })],
  [rule('jwt'), jwt({ exp: 'ab' }), jwt({ exp: 'cd' })],
  [rule('password-hash'), BCRYPT('a'), `x${BCRYPT('b')}`],
  [rule('password-hash'), BCRYPT('a'), `${BCRYPT('b')}x`],
  [rule('password-hash'), PBKDF2('a'), `x${PBKDF2('b')}`],
  [rule('password-hash'), PBKDF2('a'), `${PBKDF2('b')}!`],
  [rule('timestamp'), '1798848000', 'x1798848000'],
  [rule('timestamp'), '1798848000', '1798848000.x'],
  [rule('timestamp'), 'Wed, 31 Dec 1969 00:00:00 GMT', 'Thu, 01 Jan 1970 00:00:00 GMT'],
  [rule('unordered'), [{ v: [1] }, 0], [{ v: [2] }, 0]],
  [rule('timestamp'), '1798848000', '1798848000x'],
  [rule('timestamp'), '17988480001', '17988480002'],
  [rule('timestamp'), '2027-01-02T00:00:00Z', '1970-01-01T00:00:00Z'],
  [rule('timestamp'), '2027-01-02T00:00:00Z', '2027-01-02T25:00:00Z'],
  [rule('timestamp'), date(0), '2027-01-02T00:00:00Z'],
  [rule('timestamp'), date(0), 'Thu, 01 Jan 1970 00:00:00 GMT'],
  [rule('timestamp', { within: '5s' }), date(0), date(6)],
  [rule('timestamp', { within: '5s' }), '2027-01-02T00:00:00+05:00', '2027-01-02T00:00:00-05:00'],
  [rule('timestamp', { within: '5s' }), '2027-01-02T00:00:00+05:30', '2027-01-01T19:30:00Z'],
  [rule('timestamp', { within: '100ms' }), '1798848000.1', '1798848000.9'],
])('under %j, %j differs from %j', (policy, ours, theirs) => {
  expect(outcomeOf(json({ v: ours }), json({ v: theirs }), policy)).toMatch(DIFFERS)
})

test.each([
  ['three elements', xml('<r><a/><b/><c/></r>'), xml('<r><a/><c/><b/></r>'), {}],
  [
    'two formats',
    json({ a: '1' }),
    typed('application/x-www-form-urlencoded', 'a=1'),
    { waivers: [{ at: '$.headers' }] },
  ],
  [
    'spans of two rules',
    text('a O-1'),
    text('a P-1'),
    { rules: ['O-\\d', 'P-\\d'].map((pattern) => ({ at: '$.body', as: 'pattern', pattern })) },
  ],
  ...[
    ['v\\.+', 'v.. 1', 'v..x 1'],
    ['v.5', 'v.5 1', 'v.6 1'],
    ['.v\\d', 'av1', 'abv1'],
    ['v.+w', 'v1w', 'vw'],
  ].map(([pattern, a, b]) => [pattern, text(a), text(b), { rules: [{ at: '$.body', as: 'pattern', pattern }] }]),
])('bodies differ, in the case of %s', (_, legacy, candidate, policy) => {
  expect(outcomeOf(legacy, candidate, policy)).toMatch(DIFFERS)
})

test('a waiver expires against the time of the replay, also where it names a table', () => {
  const waivers = [{ at: '$.body', expires: '2027-01-02' }]
  expect(outcomeOf(json(1), json(2), { waivers }, { replayedAt: NOW + 86_400_000 })).toBe('value $.body')
  const rows = createValueComparator({
    rules: [],
    waivers: [{ at: '$.rows.t', expires: '2027-01-01' }, { at: '$.rows.t.a' }],
  })
  expect(rows({ a: 1 }, { a: 2 }, '$.rows.t[0]', { at: NOW }).verdict).toBe('mismatch')
})

test('masked values differ, or are undecided, where the real ones would differ', () => {
  const secret = (token) => json({ token })
  const rules = (...terms) => ({ rules: terms.map((each) => ({ at: '$.body.token', ...each })) })
  const patterns = {
    rules: [
      { at: '$.body.token', as: 'pattern', pattern: 'a+' },
      { at: '$.body.other', as: 'pattern', pattern: '\\w+' },
    ],
  }
  expect(maskedOutcomeOf(secret('aaa'), secret('bbb'), patterns)).toBe('shape $.body.token')
  expect(
    maskedOutcomeOf(secret(jwt(claims)), secret(jwt({ ...claims, iat: claims.iat + 61 })), rules({ as: 'jwt' })),
  ).toBe('value $.body.token')
  expect(maskedOutcomeOf(json({ v: '[email:aaaaaaaaaa]' }), json({ v: '[email:bbbbbbbbbb]' }))).toBe('value $.body.v')
  const [plain, holding] = [json({ v: 'to a' }), json({ v: 'to kim@example.com' })]
  expect(maskedOutcomeOf(plain, holding, rule('pattern', { pattern: 'to \\w' }))).toBe('inconclusive')
  expect(maskedOutcomeOf(holding, plain, rule('pattern', { pattern: 'to \\w' }))).toBe('inconclusive')
  expect(maskedOutcomeOf(json({ v: uuid(1) }), holding, rule('uuid'))).toBe('inconclusive')
})

test('the parts of a pair make a match only if each was compared whole', () => {
  const [match, tooLarge] = [comparisonOf([]), comparisonOf([], { truncated: true })]
  const notModified = { ...match, verdict: 'skipped', reason: 'not-modified' }
  const mismatch = comparisonOf([{ kind: 'value', at: '$', place: '$' }])
  expect(combined([match, notModified])).toMatchObject({ verdict: 'skipped', reason: 'not-modified' })
  expect(combined([tooLarge, mismatch])).toMatchObject({ verdict: 'mismatch', truncated: true })
})
