import { gzipSync } from 'node:zlib'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { judgeWith } from '../../test/harness/judge.js'
import { createComparator } from '../compare/comparator.js'
import { evidenceSchema } from '../model/verdicts/example.js'
import { createMasker } from './masker.js'

const KEY = Buffer.alloc(32, 1)
const masker = createMasker({ add: [], exempt: [] }, KEY)
const compare = createComparator({ rules: [], waivers: [], ignoreHeaders: [] })
const typed = (type, body, ...headers) => ({
  status: 200,
  headers: ['Content-Type', type, ...headers],
  body: Buffer.from(body),
})
const json = (body, ...headers) =>
  typed('application/json', typeof body === 'string' ? body : JSON.stringify(body), ...headers)
const get = (url = '/', ...headers) => ({ method: 'GET', url, headers, body: Buffer.alloc(0) })
const context = { request: get(), at: 0, legacyHosts: [], candidateHosts: [] }
const keep = (legacy, candidate = json({}), request = get(), using = masker) =>
  evidenceSchema.parse(using.evidence(request, legacy, candidate, compare(legacy, candidate, context).differences))
const places = (differences) => differences.map(({ kind, place }) => `${kind} ${place}`)
const part = (name, value) =>
  typed(
    'multipart/form-data; boundary=b',
    `--b\r\nContent-Disposition: form-data; name="${name}"\r\n\r\n${value}\r\n--b--`,
  )
const BODIES = [
  (name, value) => json({ [name]: value }),
  (name, value) => json({ inner: JSON.stringify({ [name]: value }) }),
  (name, value) => json(`{"${name}":"${value.replace(/./g, (c) => `\\u00${c.charCodeAt(0).toString(16)}`)}"}`),
  (name, value) => json(`{"${name}":"${value}",`),
  (name, value) => typed('application/json', gzipSync(JSON.stringify({ [name]: [value] })), 'Content-Encoding', 'gzip'),
  (name, value) => typed('text/xml', `<r ${name}="${value}"><${name}>${value.replace('1', '&#49;')}</${name}></r>`),
  (name, value) => typed('text/xml', `<r><${name}>${value}</${name}>`),
  (name, value) => typed('application/x-www-form-urlencoded', `${new URLSearchParams({ [name]: value })}`),
  (name, value) => typed('text/plain', `first\n${name}=${value}\n`),
  (name, value) => json({}, name, value),
  (name, value) => json({}, 'Location', `https://x.example/?${name}=${encodeURIComponent(value)}`),
  (name, value) => typed('text/html', `<html><input type="hidden" name="${name}" value="${value}">`),
  part,
]
const PERSONAL = [
  '4111111111111111',
  '4111 1111 1111 1111',
  '3782-822463-11115',
  '900101-1111567',
  '9001011111567',
  '123-45-1111',
  '010-1111-5678',
  '01011115678',
  '+82 10 1111 5678',
  '(415) 555-1111',
  'kim1111+a@example.co.kr',
  'eyJhbGciOi1111.eyJzdWIi.c2ln',
  'Bearer abc1111def',
  'postgres://app:pw1111@db/x',
]

test.each([
  ...PERSONAL.map((value) => ['note', value]),
  ...['password', 'accessToken', 'api_key', 'X-Auth-Token', 'cvv'].map((name) => [name, 'hunter1111']),
])('secrets stay secret: %s of %s, in any body, header or query', (name, value) => {
  for (const body of BODIES) {
    const request = { ...get(`/a?${new URLSearchParams({ [name]: value })}`), ...body(name, value) }
    const kept = keep(body(name, value), body(name, `${value} x`), request)
    expect(JSON.stringify([kept, keep(body(name, value))])).not.toMatch(/1111|u0031/)
  }
})

test.each(PERSONAL)('%s is masked as a path segment and as a key', (value) => {
  const keyed = (id) => json({ [value]: { id: `00000000-0000-4000-8000-00000000000${id}` } })
  expect(masker.text(value)).not.toBe(value)
  expect(JSON.stringify(keep(keyed(1), keyed(2), get(`/users/${encodeURIComponent(value)}`)))).not.toContain('1111')
  expect(masker.place(`$.body['${value}']`)).not.toContain('1111')
})

test('cookies, userinfo and session parameters are masked, and cookie attributes stay readable', () => {
  const request = get(
    '/a;jsessionid=x1111?code=1111aaaabbbbcccc',
    'Cookie',
    'a=1111; b=1111',
    'Referer',
    'http://u:1111@h/#access_token=1111',
  )
  const kept = keep(
    json({}, 'Set-Cookie', 'a=1111; Path=/x', 'Set-Cookie', 'b=1111'),
    json({}, 'Set-Cookie', 'a=21111; Path=/y'),
    request,
  )
  expect(JSON.stringify(kept)).not.toContain('1111')
  expect(kept.differences.map(({ legacy }) => legacy)).toContain('"/x"')
  for (const line of ['a=1111', '1111', 'a=1111; value=x']) {
    expect(JSON.stringify(keep(json({}, 'Set-Cookie', line), json({}, 'Set-Cookie', 'a=2')))).not.toContain('1111')
  }
})

test('a quoted secret in SQL is masked to its end', () => {
  expect(masker.text("SET password = 'it''s me' WHERE id = 5")).toMatch(
    /^SET password = '\[secret:\w+\]' WHERE id = 5$/,
  )
})

test('ledger data stays as it was written', () => {
  const body = `{ "amount": 1234567.10, "id": 9007199254740993, "big": "1234567890123456789", "at": 1798895954000,
    "ms": 1801011234567, "day": "2027-01-02T09:00:00+09:00", "uuid": "12345678-1234-4234-8234-123456789012",
    "order": "O-2027-000123", "rate": 0.4111111111111111, "tokenType": "x", "author": "Kim", "memo": "bearer bonds" }`
  const { legacy, request } = keep(json(body), json({}), get('/a%2Fb//c?code=005930&x=%20'))
  expect([legacy.body, request.url]).toEqual([body, '/a%2Fb//c?code=005930&x=%20'])
})

test('a token names its kind, and depends on the value and the key', () => {
  expect(masker.text('a@b.com')).toMatch(/^\[email:[a-z]{10}\]$/)
  expect(masker.text('to a@b.com')).toBe(`to ${masker.text('a@b.com')}`)
  expect(masker.text('a@b.com')).not.toBe(masker.text('c@b.com'))
  expect(masker.text('a@b.com')).not.toBe(createMasker({ add: [], exempt: [] }, Buffer.alloc(32)).text('a@b.com'))
  expect(masker.value({ pin: 1234, fee: 1 }, '$.rows.users[0]')).toMatch(/^\{"pin":"\[secret#\w+\]","fee":1\}$/)
})

test('settings add and exempt paths', () => {
  const add = ['$.body.people[*].name', '$.headers.X-Branch', '$.query.q']
  const using = createMasker({ add, exempt: ['$.body.support'] }, KEY)
  const body = (name) => json({ people: [{ name }], support: 'help@bank.com' }, 'x-branch', name)
  const kept = keep(body('Kim'), body('Lee'), get('/?q=Kim'), using)
  expect(JSON.stringify(kept)).not.toMatch(/Kim|Lee/)
  expect(kept.legacy.body).toContain('help@bank.com')
})

test('an added path holds when a body is compared as text, and in a missing XML element', () => {
  const using = createMasker({ add: ['$.body.r.*.name', '$.body.r.p[*].name'], exempt: [] }, KEY)
  const pretty = json(JSON.stringify({ r: [{ name: 'Kim' }] }, null, 1))
  expect(JSON.stringify(keep(pretty, typed('text/html', 'Sorry'), get(), using))).not.toContain('Kim')
  const people = typed('text/xml', '<r><p><name>Kim</name></p></r>')
  expect(JSON.stringify(keep(people, typed('text/xml', '<s/>'), get(), using))).not.toContain('Kim')
})

test('binary bodies are not kept, and text can be stored', () => {
  expect(keep(typed('image/png', [0x89, 1, 2])).legacy.body).toMatch(/^\[binary:\w+\] 3 bytes$/)
  expect(keep(typed('text/plain', 'a\0b')).legacy.body).toBe('a\\u0000b')
})

test('kept observations differ just where the real ones did', () => {
  const others = [
    (_, value) => json({ pin: value.length > 12 ? value.length : String(value.length) }),
    (_, value) => typed('image/png', Buffer.from(`\xff${value}`, 'latin1')),
    (_, value) => json({}, 'Set-Cookie', `sid=${value}`, 'Set-Cookie', `plain=${value}`),
    (_, value) => typed('text/plain; charset=euc-kr', Buffer.from(`\xc7\xd1 ${value}`, 'latin1')),
  ]
  const value = fc.constantFrom(...PERSONAL, 'plain')
  const holds = (body, name, a, b) => {
    const judge = judgeWith()
    const { kept, masked } = judge.keep((using) => keep(body(name, a), body(name, b), get(), using))
    const again = judge.compareKept({ legacy: kept.legacy, candidate: kept.candidate, context }, [masked])
    expect(places(again.differences)).toEqual(places(kept.differences))
  }
  const property = fc.property(
    fc.constantFrom(...BODIES, ...others),
    fc.constantFrom('note', 'password'),
    value,
    value,
    holds,
  )
  fc.assert(property, { seed: 2027, numRuns: 1000 })
})
