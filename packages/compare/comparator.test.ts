import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from 'node:zlib'
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { judgeWith } from '../../test/harness/judge.js'
import { numberOf } from '../body/value.js'
import { judgeRetry } from '../judge/retry.js'
import { createComparator, createValueComparator } from './comparator.js'
import { coveredPaths } from './coverage.js'

const NOW = Date.parse('2027-01-02T00:00:00Z')
const request = { method: 'GET', url: '/', headers: [], body: Buffer.alloc(0) }
const context = { request, at: NOW, legacyHosts: ['old:8080'], candidateHosts: ['new'] }
const typed = (type, body, ...headers) => ({
  status: 200,
  headers: ['Content-Type', type, ...headers],
  body: Buffer.from(body),
})
const json = (body, ...headers) =>
  typed('application/json', typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body), ...headers)
const xml = (body) => typed('text/xml', body)
const text = (body) => typed('text/plain', body)
const headed = (...headers) => json('{}', ...headers)
const cookie = (...lines) => headed(...lines.flatMap((line) => ['Set-Cookie', line]))
const hex = (digits) => Buffer.from(digits, 'hex')
const multipart = (boundary, value) =>
  typed(
    `multipart/form-data; boundary=${boundary}`,
    `--${boundary}\r\nContent-Disposition: form-data; name="a"\r\n\r\n${value}\r\n--${boundary}--\r\n`,
  )
const comparator = (policy) => createComparator({ rules: [], waivers: [], ignoreHeaders: [], ...policy })
const compare = (legacy, candidate, policy = {}, more = {}) =>
  comparator(policy)(legacy, candidate, { ...context, ...more })
const listed = (differences) => differences.map(({ kind, at }) => `${kind} ${at}`).join('; ')
const outcome = (...args) => {
  const { verdict, differences } = compare(...args)
  return listed(differences) || verdict
}
const uuid = (n) => `00000000-0000-4000-8000-${String(n).padStart(12, '0')}`
const range = (length, item) => Array.from({ length }, (_, i) => item(i))
const XSI = 'xmlns:i="http://www.w3.org/2001/XMLSchema-instance"'
/** One raw block that holds `{}`. */
const ZSTD = '28b52ffd20021100007b7d'

describe('with no rules', () => {
  test.each([
    ['key order, space and escapes', json('{"a":"é","b":2}'), json('{ "b":2, "a":"\\u00e9" }')],
    [
      'spellings of a number',
      json('[1.0,100,1e400,12345678901234567890]'),
      json('[1,1e2,10e399,12345678901234567890.0]'),
    ],
    ['gzip', json(gzipSync('{}'), 'Content-Encoding', 'gzip', 'Vary', 'Accept-Encoding'), json('{}')],
    [
      'deflate',
      json(deflateSync('{}'), 'Content-Encoding', 'deflate'),
      json(deflateRawSync('{}'), 'Content-Encoding', 'deflate'),
    ],
    ['br over gzip', json(brotliCompressSync(gzipSync('{}')), 'Content-Encoding', 'gzip, br'), json('{}')],
    ['zstd', json(hex(ZSTD), 'Content-Encoding', 'zstd'), json('{}')],
    ['EUC-KR with its Windows extension', typed('text/plain; charset=EUC-KR', hex('c7d18c63')), text('한똠')],
    ['Shift_JIS', typed('text/plain;charset="Shift_JIS"', hex('93fa967b')), text('日本')],
    ['a byte order mark on JSON', json('\ufeff{}'), json('{}')],
    [
      'XML prefixes and layout',
      xml('<a:r xmlns:a="u" x="1" y="2"><a:v>1</a:v></a:r>'),
      xml('<r y="2" x="1" xmlns="u">\n <v><![CDATA[1]]></v>\n</r>'),
    ],
    ['prefixes in values', xml(`<r ${XSI} xmlns:a="u" i:type="a:T"/>`), xml(`<r ${XSI} xmlns:b="u" i:type="b:T"/>`)],
    ['boundaries', multipart('one', 'x'), multipart('two', 'x')],
    [
      'form spellings',
      typed('application/x-www-form-urlencoded', 'a=1+2&b=%41'),
      typed('application/x-www-form-urlencoded', 'b=A&a=1%202'),
    ],
    [
      'volatile headers',
      headed('Date', 'a', 'ETag', 'b', 'X-Request-Id', 'c'),
      headed('date', 'x', 'Server', 'y', 'etag', 'z'),
    ],
    ['the order of a set', headed('Allow', 'GET, PUT'), headed('allow', 'PUT', 'allow', 'GET')],
    [
      'session ids and expiry times',
      cookie('sid=k3j2h4g5f6d7s8a9; Expires=Wed, 01 Jan 2031 00:00:00 GMT; HttpOnly', 'currency=KRW'),
      cookie('currency=KRW', 'sid=0a9s8d7f6g5h4j3k; httponly; Expires=Thu, 02 Jan 2031 00:00:00 GMT'),
    ],
    ['own origins', headed('Location', 'http://old:8080/a?b'), headed('Location', 'http://new/a?b')],
  ])('%s make no difference', (_, legacy, candidate) => {
    expect(outcome(legacy, candidate)).toBe('match')
  })

  test.each([
    ['a rounded id', json('[9007199254740993]'), json('[9007199254740992]'), 'value $.body[0]'],
    ['a rounded fraction', json('0.10000000000000000001'), json('0.1'), 'value $.body'],
    ['huge and tiny exponents', json('[1e400,1e-400]'), json('[1e401,0]'), 'value $.body[0]; value $.body[1]'],
    ['negative zero', json('-0.0'), json('0'), 'value $.body'],
    [
      'each kind',
      json({ a: '1', b: null, c: [] }),
      json({ a: 1, c: null, d: 1 }),
      'type $.body.a; missing $.body.b; null $.body.c; extra $.body.d',
    ],
    ['a duplicate key', json('{"a":1,"a":2}'), json('{"a":2}'), 'missing $.body.a[0]'],
    [
      'inherited names',
      json('{"__proto__":{}}'),
      json('{"constructor":1}'),
      'missing $.body.__proto__; extra $.body.constructor',
    ],
    ['order', json([1, 2]), json([2, 1]), 'order $.body'],
    ['an insertion', json(range(500, (i) => i)), json(range(501, (i) => i - 1)), 'extra $.body[0]'],
    [
      'an insertion and a change',
      json([{ id: 1, fee: 1 }]),
      json([
        { id: 0, fee: 5 },
        { id: 1, fee: 2 },
      ]),
      'value $.body[0].fee; extra $.body[0]',
    ],
    ['invalid bytes', text(hex('61ff')), text(hex('61fe')), 'bytes $.body byte 1'],
    [
      'invalid bytes in a form',
      typed('application/x-www-form-urlencoded', 'a=%ff'),
      typed('application/x-www-form-urlencoded', 'a=%fe'),
      'bytes $.body.a byte 0',
    ],
    ['equal bytes in another charset', typed('text/plain; charset=latin1', 'é'), text('é'), 'text $.body line 1'],
    [
      'equal bytes in another encoding',
      json(gzipSync('{}'), 'Content-Encoding', 'gzip'),
      json(gzipSync('{}')),
      'bytes $.body byte 0',
    ],
    [
      'bytes after gzip',
      json(Buffer.concat([gzipSync('{}'), hex('0078')]), 'Content-Encoding', 'gzip'),
      json('{}'),
      'bytes $.body byte 0',
    ],
    ['bytes after zstd', json(hex(`${ZSTD}00`), 'Content-Encoding', 'zstd'), json('{}'), 'bytes $.body byte 0'],
    ['broken JSON', json('{"a":1'), json('{"a": 1'), 'text $.body line 1'],
    ['a line', text('a\nb\nc'), text('a\nB\nc'), 'text $.body line 2'],
    ['a line end', text('a\n'), text('a'), 'text $.body line 2'],
    ['leading zeros in XML', xml('<r><v>007</v></r>'), xml('<r><v>7</v></r>'), 'value $.body.r.v'],
    ['a namespace', xml('<r xmlns="a"/>'), xml('<r xmlns="b"/>'), 'value $.body.r.#namespace'],
    ['a rebound prefix', xml('<r xmlns:p="a" t="p:T"/>'), xml('<r xmlns:p="b" t="p:T"/>'), 'value $.body.r.@t'],
    ['element order', xml('<r><a/><b/></r>'), xml('<r><b/><a/></r>'), 'order $.body.r'],
    ['mixed content', xml('<p>a<b/></p>'), xml('<p><b/>a</p>'), 'order $.body.p.#text'],
    ['a part', multipart('one', 'x'), multipart('two', 'y'), 'value $.body.a'],
    [
      'headers',
      headed('A', '1', 'B', '1'),
      headed('B', '2', 'C', '1'),
      'missing $.headers.a; value $.headers.b; extra $.headers.c',
    ],
    ['a repeated header', headed('A', '1', 'A', '1'), headed('A', '1'), 'missing $.headers.a[0]'],
    ['a plain cookie', cookie('currency=KRW'), cookie('currency=USD'), 'value $.headers.set-cookie.currency.value'],
    [
      'a cookie attribute',
      cookie('sid=k3j2h4g5; Secure'),
      cookie('sid=0a9s8d7f'),
      'missing $.headers.set-cookie.sid.secure',
    ],
    [
      'a deletion',
      cookie('a=1'),
      cookie('a=1; Max-Age=0'),
      'value $.headers.set-cookie.a.lifetime; missing $.headers.set-cookie.a.value',
    ],
    [
      'a foreign origin',
      headed('Location', 'http://old:8080/a'),
      headed('Location', 'http://other/a'),
      'value $.headers.location',
    ],
    ['a status, alone', { ...json({ a: 1 }), status: 404 }, json({ b: 1 }), 'status $.status'],
  ])('%s is found', (_, legacy, candidate, expected) => {
    expect(outcome(legacy, candidate)).toBe(expected)
  })

  test('a field wrong under 1,000 ids is one place, and does not crowd out another', () => {
    const keyed = (fee) => json({ ...Object.fromEntries(range(1000, (i) => [`u${i}`, { fee }])), z: { total: fee } })
    const { differences, truncated } = compare(keyed(1), keyed(2))
    expect([...new Set(differences.map(({ place }) => place))]).toEqual(['$.body.*.fee', '$.body.*.total'])
    expect(truncated).toBe(true)
  })

  test('a length counts only for HEAD', () => {
    const sized = (length) => json('', 'Content-Length', length)
    const head = { request: { ...request, method: 'HEAD' } }
    expect(outcome(sized('5'), sized('5'), {}, head)).toBe('match')
    expect(outcome(sized('5'), sized('6'), {}, head)).toBe('value $.headers.content-length')
    expect(outcome(sized('5'), sized('6'))).toBe('match')
  })

  test('a 304 against a 200 is skipped only if the request was conditional', () => {
    const conditional = { request: { ...request, headers: ['If-None-Match', '"a"'] } }
    const unchanged = { ...json(''), status: 304 }
    expect(compare(unchanged, json({}), {}, conditional)).toMatchObject({ verdict: 'skipped', reason: 'not-modified' })
    expect(outcome(unchanged, json({}))).toBe('status $.status')
  })

  test.each([
    ['a gzip bomb', json(gzipSync(Buffer.alloc(33 << 20)), 'Content-Encoding', 'gzip'), json('1')],
    ['a huge zstd window', json(hex('28b52ffd00a01100007b7d'), 'Content-Encoding', 'zstd'), json('1')],
    ['deep JSON', json('['.repeat(1e5) + ']'.repeat(1e5)), json('1')],
    ['deep XML', xml('<a>'.repeat(1e5) + '</a>'.repeat(1e5)), xml('<a/>')],
  ])('%s is skipped', (_, legacy, candidate) => {
    expect(compare(legacy, candidate)).toMatchObject({ verdict: 'skipped', reason: 'too-large' })
  })

  test.each([
    ['uuid', uuid(1), uuid(2)],
    ['timestamp', '2027-01-02T00:00:00Z', '2027-01-02T09:00:07+09:00'],
    ['unordered', [1, 2], [2, 1]],
    ['json', '{"a":1,"b":2}', '{"b":2,"a":1}'],
  ])('a %s rule is suggested, and works', (as, a, b) => {
    const pair = [json([{ v: a }]), json([{ v: b }])]
    const { suggestion } = compare(...pair).differences[0]
    expect(suggestion).toEqual({ at: '$.body[*].v', as })
    expect(outcome(...pair, { rules: [suggestion] })).toBe('match')
  })
})

describe('rules and waivers', () => {
  const at = '$.body.v'
  const timestamp = { as: 'timestamp', within: '5s' }
  test.each([
    [{ as: 'uuid' }, uuid(1), undefined, 'missing $.body.v'],
    [{ as: 'uuid' }, uuid(1), null, 'null $.body.v'],
    [{ as: 'uuid' }, uuid(1), '00000000-0000-0000-0000-000000000000', 'shape $.body.v'],
    [{ as: 'uuid' }, 'n/a', 'n/a', 'match'],
    [timestamp, '2027-01-02T00:00:00Z', '2027-01-02T00:00:05.000Z', 'match'],
    [timestamp, '2027-01-02T00:00:00Z', '2027-01-02T00:00:05.001Z', 'value $.body.v'],
    [timestamp, '2027-03-02T00:00:00Z', '2027-02-30T00:00:00Z', 'shape $.body.v'],
    [timestamp, 1798848000, 1798848000000, 'value $.body.v'],
    [{ as: 'pattern', pattern: 'O-\\d+' }, 'O-1', 'O-2', 'match'],
    [{ as: 'pattern', pattern: 'O-\\d+' }, 'O-1', 'O-2x', 'shape $.body.v'],
    [{ as: 'pattern', pattern: '(a+)+' }, 'a', `${'a'.repeat(9999)}b`, 'shape $.body.v'],
    [{ as: 'unordered' }, [1, 1, 2], [1, 2, 2], 'value $.body.v[1]'],
    [
      { as: 'unordered', key: 'k' },
      [{ k: 1, n: 1 }, { k: 2 }],
      [{ k: 3 }, { k: 1, n: 2 }],
      'value $.body.v[0].n; missing $.body.v[1]; extra $.body.v[0]',
    ],
    [{ as: 'json' }, '{"a":1}', '{"a":2}', 'value $.body.v.a'],
    [{ as: 'json' }, '{"a":1}', '{"a":1', 'shape $.body.v'],
  ])('the rule %j, case %#', (rule, a, b, expected) => {
    expect(outcome(json({ v: a }), json({ v: b }), { rules: [{ at, ...rule }] })).toBe(expected)
  })

  test.each([
    [{}, 1, 1, 'match'],
    [{}, { a: 1 }, undefined, 'waived'],
    [{ expires: '2027-01-02' }, 1, 2, 'waived'],
    [{ expires: '2027-01-01' }, 1, 2, 'value $.body.v'],
    [{ tolerance: 0.1 }, 1.1, 1.0, 'waived'],
    [{ tolerance: 0.1 }, '1.1', '0.99999999999999999999', 'value $.body.v'],
    [{ tolerance: 0.1 }, 1, undefined, 'missing $.body.v'],
    [{ nullAsAbsent: true }, { a: null }, {}, 'waived'],
    [{ nullAsAbsent: true }, [null], [], 'missing $.body.v[0]'],
    [{ nullAsAbsent: true }, null, 0, 'null $.body.v'],
  ])('the waiver %j on %j and %j gives %s', (waiver, a, b, expected) => {
    expect(outcome(json({ v: a }), json({ v: b }), { waivers: [{ at, ...waiver }] })).toBe(expected)
  })

  test('an unordered list uses a waiver only if no pairing does without', () => {
    const policy = { rules: [{ at: '$.body', as: 'unordered' }], waivers: [{ at: '$.body[*]', tolerance: 1 }] }
    expect(outcome(json([1, 2]), json([2, 1]), policy)).toBe('match')
    expect(outcome(json([1, 2, 9]), json([9, 3, 2]), policy)).toBe('waived')
  })

  test('a path reaches an XML element whether it occurs once or often', () => {
    const items = (...ids) => xml(`<r>${ids.map((id) => `<i><id>${uuid(id)}</id></i>`).join('')}</r>`)
    for (const at of ['$.body.r.i.id', '$.body.r.i[*].id', '$..id']) {
      expect(outcome(items(1), items(2), { rules: [{ at, as: 'uuid' }] })).toBe('match')
      expect(outcome(items(1, 2), items(3, 4), { rules: [{ at, as: 'uuid' }] })).toBe('match')
    }
  })

  test('rows go through the same policy', () => {
    const rows = createValueComparator({ rules: [{ at: '$.rows.orders[*].id', as: 'uuid' }], waivers: [] })
    const row = (id, fee) => ({ id: uuid(id), fee: numberOf(fee) })
    expect(rows(row(1, '1.50'), row(2, '1.51'), '$.rows.orders[3]', { at: NOW }).differences).toEqual([
      { kind: 'value', at: '$.rows.orders[3].fee', place: '$.rows.orders[*].fee', legacy: '1.5', candidate: '1.51' },
    ])
  })

  test('a waiver of a table covers a row that is compared alone', () => {
    const rows = createValueComparator({ rules: [], waivers: [{ at: '$.rows.audit' }] })
    expect(rows({ a: 1 }, undefined, '$.rows.audit[0]', { at: NOW }).verdict).toBe('waived')
    expect(rows({ a: 1 }, undefined, '$.rows.orders[0]', { at: NOW }).verdict).toBe('mismatch')
  })

  test('a large list is paired however it is shuffled or shifted', () => {
    const items = (n) => range(20_000, (i) => ({ id: uuid(i + n), qty: i }))
    const id = { at: '$..id', as: 'uuid' }
    const rules = [id, { at: '$.body', as: 'unordered' }]
    expect(outcome(json(items(1)), json(items(2).reverse()), { rules })).toBe('match')
    expect(outcome(json(items(1)), json(items(2).slice(1)), { rules: [id] })).toBe('missing $.body[0]')
  })

  test('covered paths are listed for each side', () => {
    const policy = { rules: [{ at: '$..id', as: 'uuid' }], waivers: [{ at: '$.body.memo' }] }
    const covered = (body) => coveredPaths(policy, json(body), { at: NOW })
    expect({ legacy: covered({ id: uuid(1) }), candidate: covered({ id: 'bad', memo: 1 }) }).toEqual({
      legacy: [{ at: '$.body.id', by: 'rule' }],
      candidate: [{ at: '$.body.memo', by: 'waiver' }],
    })
  })
})

describe('a retry', () => {
  const noisy = (n, fee) => json({ id: uuid(n), fee })
  const many = (n, fee) => json({ ...Object.fromEntries(range(300, (i) => [`f${i}`, n])), fee })
  const shifted = (n, from, fee) =>
    json(range(5 - from, (i) => ({ id: from + i, nonce: `${n}/${i}`, fee: from + i === 4 ? fee : 1 })))
  test.each([
    ['steady', [json(1), json(2), json(1), json(2)], 'mismatch undefined value $.body'],
    ['intermittent', [json(1), json(2), json(1), json(1)], 'mismatch intermittent value $.body'],
    ['moved data', [json(1), json(2), json(2), json(2)], 'match after-retry '],
    ['a list that grew', [json([1]), json([0, 1]), json([0, 1]), json([0, 1])], 'match after-retry '],
    [
      'an expired token',
      [json(1), json(2), ...range(2, () => ({ ...json(0), status: 401 }))],
      'inconclusive legacy-status-changed ',
    ],
    ['noise', range(4, (n) => noisy(n, 1)), 'inconclusive noise '],
    ['steady beside noise', range(4, (n) => noisy(n, n % 2)), 'mismatch undefined value $.body.fee'],
    ['intermittent beside noise', range(4, (n) => noisy(n, n === 1)), 'mismatch intermittent value $.body.fee'],
    ['a noisy field left out', [noisy(1), json({}), noisy(2), json({})], 'mismatch undefined missing $.body.id'],
    ['steady past the cap', range(4, (n) => many(n, n % 2)), 'mismatch undefined value $.body.fee'],
    [
      'steady in a shifted list',
      range(4, (n) => shifted(n, n < 2 ? 1 : 0, n % 2)),
      'mismatch undefined value $.body[4].fee',
    ],
    [
      'a fresh pair that is too large',
      [json(1), json(2), json(2), json('['.repeat(999) + ']'.repeat(999))],
      'mismatch undefined value $.body',
    ],
    [
      "a first pair whose status was not legacy's usual",
      [{ ...json(1), status: 500 }, { ...json(2), status: 500 }, json(1), json(2)],
      'mismatch undefined value $.body',
    ],
    [
      'the same difference in another item',
      [json([1, 0]), json([2, 0]), json([0, 1]), json([0, 2])],
      'mismatch undefined value $.body[1]',
    ],
    [
      'an extra item beside a changed one',
      [json([1]), json([1, 9]), json([2]), json([2])],
      'mismatch intermittent extra $.body[1]',
    ],
    [
      'an extra field beside a lost one',
      [json({ a: 1 }), json({ a: 1, b: 1 }), json({}), json({})],
      'mismatch intermittent extra $.body.b',
    ],
    [
      'a wrong item beside a new one',
      [json([1]), json([5]), json([1, 2]), json([1, 2])],
      'mismatch intermittent value $.body[0]',
    ],
    [
      'a lost field whose value moved',
      [json({ a: 1 }), json({}), json({ a: 2 }), json({ a: 2 })],
      'mismatch intermittent missing $.body.a',
    ],
    [
      'a lost line that moved',
      [text('x\na 1'), text('x'), text('x\na b 2'), text('x\na b 2')],
      'mismatch intermittent text $.body line 2',
    ],
    [
      'a longer line that moved',
      [text('a 1'), text('a 2 x'), text('a 2'), text('a 2')],
      'mismatch intermittent text $.body line 1',
    ],
    [
      'the eleventh item, behind ten that moved',
      [json(range(11, () => 0)), json(range(11, () => 1)), ...range(2, () => json(range(11, (i) => +(i < 10))))],
      expect.stringMatching(/^mismatch intermittent/),
    ],
    [
      'an extra field that another item gained',
      [
        json([{ k: 1 }, { k: 2 }]),
        json([{ k: 1, x: 1 }, { k: 2 }]),
        ...range(2, () => json([{ k: 1 }, { k: 2, x: 1 }])),
      ],
      'mismatch intermittent extra $.body[0].x',
    ],
    ['noise in text', range(4, (n) => text(`at ${n}\nfee 1`)), 'inconclusive noise '],
    ['steady on another line', range(4, (n) => text(`at ${n}\nfee ${n % 2}`)), 'mismatch undefined text $.body line 2'],
    ['steady on the same line', range(4, (n) => text(`${n},${n % 2}`)), 'mismatch undefined text $.body line 1'],
  ])('judges %s', (_, [l1, c1, l2, c2], expected) => {
    const judged = judgeRetry(judgeWith(), context, { legacy: l1, candidate: c1 }, { legacy: l2, candidate: c2 })
    expect(`${judged.verdict} ${judged.reason} ${listed(judged.differences)}`).toEqual(expected)
  })
})

describe('for any JSON', () => {
  const options = { seed: 2027, numRuns: 1000 }
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(0, 1, '1', '', null),
      fc.array(tie('value'), { maxLength: 4 }),
      fc.dictionary(fc.constantFrom('a', 'b'), tie('value')),
    ),
  }))
  const canonical = (v, sort) => {
    if (v === null || typeof v !== 'object') return JSON.stringify(v)
    if (!Array.isArray(v))
      return `{${Object.keys(v)
        .sort()
        .map((key) => key + canonical(v[key], sort))}}`
    const items = v.map((item) => canonical(item, sort))
    return `[${sort ? items.sort() : items}]`
  }
  const spaced = (v) => json(` ${JSON.stringify(v, null, 1)}`)
  const anyOrder = { rules: [{ at: '$..*', as: 'unordered' }] }

  test('values match exactly when they are equal, with order or without', () => {
    const pairs = fc
      .array(value, { maxLength: 5 })
      .chain((a) => fc.tuple(fc.constant(a), fc.oneof(fc.shuffledSubarray(a), fc.array(value))))
    const holds = ([a, b]) => {
      expect(outcome(json(a), spaced(b)) === 'match').toBe(canonical(a) === canonical(b))
      expect(outcome(json(a), spaced(b), anyOrder) === 'match').toBe(canonical(a, true) === canonical(b, true))
    }
    fc.assert(fc.property(pairs, holds), options)
  })

  test('the exact parser reads what the quick one reads', () => {
    const holds = (v) => outcome(json([v, 1]), json(`[${JSON.stringify(v, null, 1)},1e0]`)) === 'match'
    fc.assert(fc.property(fc.jsonValue({ stringUnit: 'binary-ascii' }), holds), options)
  })

  test('texts match only when they are the same', () => {
    const lines = fc.string({ unit: fc.constantFrom('a', 'b', '\n', '\r') })
    fc.assert(
      fc.property(lines, lines, (a, b) => (outcome(text(a), text(b)) === 'match') === (a === b)),
      options,
    )
  })
})
