import { gzipSync } from 'node:zlib'
import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { FORMATS, type Format, fileOf, harEntry, SEPARATOR } from '../../test/e2e/replay-files.js'
import { gorReader } from './gor.js'
import { harReader } from './har.js'
import { linesReader } from './plain.js'
import { MAX_RECORD_BYTES, type Recorded } from './recorded.js'

function read(format: Format, file: Buffer | string, chunkBytes = 1 << 20) {
  const bytes = Buffer.from(file)
  const found: Recorded[] = []
  const reader = { har: harReader, gor: gorReader, jsonl: linesReader }[format]((each) => found.push(each))
  for (let i = 0; i < bytes.length; i += chunkBytes) reader.push(bytes.subarray(i, i + chunkBytes))
  reader.end()
  return found
}
const exchanges = (found: Recorded[]) => found.flatMap((each) => ('exchange' in each ? each.exchange : []))
const outline = (found: Recorded[]) =>
  found.map((each) => {
    if ('exchange' in each) return `${each.exchange.request.url} ${each.exchange.response.body}`
    return 'broken' in each ? `${each.position}: ${each.broken}` : each.skipped
  })

describe.each(FORMATS)('a file of %s', (format) => {
  const awkward = fc
    .array(fc.constantFrom('"', '\\', '{', ']', '\n', '\r\n', '🐵', '가', '"entries":['))
    .map((all) => all.join(''))
  const body = fc.oneof(awkward, fc.string({ unit: 'grapheme' }), fc.uint8Array().map(Buffer.from))
  const samples = fc.array(fc.record({ url: fc.nat().map((n) => `/a%2Fb//c?x=${n}&x=%20`), body }), { maxLength: 5 })

  it('gives back what was written, wherever the chunks end', () => {
    const property = fc.property(samples, fc.integer({ min: 1, max: 300 }), (written, chunkBytes) => {
      const found = read(format, fileOf(format, written), chunkBytes)
      expect(found).toHaveLength(written.length)
      expect(exchanges(found).map(({ request, response }) => [request.url, response.body])).toEqual(
        written.map(({ url, body }) => [url, Buffer.from(body)]),
      )
    })
    fc.assert(property, { seed: 1, numRuns: 200 })
  })

  it('never throws, and never yields a request that cannot be sent, however it is damaged', () => {
    const file = fileOf(format, [
      { url: '/a', body: '{"a":1}', sent: [['Accept', '*/*']] },
      { url: '/b', body: Buffer.of(1, 2) },
    ])
    const edits = fc.array(fc.tuple(fc.nat(file.length - 1), fc.nat(255)), { maxLength: 3 })
    const property = fc.property(edits, fc.nat(40), (changes, cut) => {
      const damaged = Buffer.from(file.subarray(0, file.length - cut))
      for (const [at, byte] of changes) damaged[at] = byte
      const found = read(format, damaged, 97)
      expect(found.length).toBeGreaterThan(0)
      for (const { request } of exchanges(found)) {
        expect(request.url).toMatch(/^\/[!-~]*$/)
        expect(request.headers.join('')).toMatch(/^[\t -~\x80-\xff]*$/)
      }
    })
    fc.assert(property, { seed: 1, numRuns: 1000 })
  })

  it('skips a record past the size limit, and reads on', () => {
    const file = fileOf(format, [
      { url: '/a', body: 'x'.repeat(MAX_RECORD_BYTES) },
      { url: '/b', body: 'b' },
    ])
    expect(outline(read(format, file)).slice(0, 2)).toEqual([expect.stringMatching(/limit of 48 MiB$/), '/b b'])
  })
})

describe('HAR', () => {
  const har = (...entries: unknown[]) => JSON.stringify({ log: { entries } }, null, 1)
  const one = (request: object, response: object = {}) => {
    const base = harEntry({ url: '/a', body: 'x' })
    return read('har', har({ request: { ...base.request, ...request }, response: { ...base.response, ...response } }))
  }
  const headers = (map: Record<string, string>) => Object.entries(map).map(([name, value]) => ({ name, value }))

  it('turns an HTTP/2 request into one of HTTP/1.1', () => {
    const given = [...headers({ ':authority': 'ledger.example', cookie: 'a=1' }), ...headers({ cookie: 'b=2' })]
    expect(exchanges(one({ headers: given, httpVersion: '', postData: null }))[0]?.request.headers).toEqual([
      'cookie',
      'a=1; b=2',
      'host',
      'ledger.example',
    ])
  })

  it('takes text as decompressed and decoded, and base64 as only decompressed', () => {
    const given = headers({ 'Content-Type': 'text/plain; charset=EUC-KR', 'Content-Encoding': 'br' })
    const responseOf = (content: object) => exchanges(one({}, { headers: given, content }))[0]?.response
    expect(responseOf({ text: '가' })).toMatchObject({ headers: ['Content-Type', 'text/plain; charset=utf-8'] })
    expect(responseOf({ text: 'sKE=', encoding: 'base64' })).toEqual({
      status: 200,
      headers: ['Content-Type', 'text/plain; charset=EUC-KR'],
      body: Buffer.of(0xb0, 0xa1),
    })
  })

  it.each([
    ['absent', { size: 0 }, 'no-body'],
    ['null', null, 'no-body'],
    ['blanked', { size: 9, text: '' }, 'no-body'],
    ['cut at a mebibyte', { size: 3_000_000, text: 'x'.repeat(2 ** 20) }, 'no-body'],
    ['decoded with loss', { size: 2, text: '\ufffd\ufffd' }, 'no-body'],
    ['empty', { size: 0, text: '' }, '/a '],
  ])('knows a body that is %s', (_, content, expected) => {
    expect(outline(one({}, { content }))).toEqual([expected])
  })

  it("drops a 304's cached body, and the validators of a 200", () => {
    const conditional = { headers: headers({ 'If-None-Match': '"1"' }) }
    expect(exchanges(one(conditional, { status: 304 }))[0]).toMatchObject({
      request: { headers: expect.arrayContaining(['If-None-Match']) },
      response: { body: Buffer.alloc(0) },
    })
    expect(exchanges(one(conditional))[0]?.request.headers).not.toContain('If-None-Match')
  })

  it('skips what had no answer, or was no request to a server', () => {
    const found = [
      one({}, { status: 0 }),
      one({ method: 'CONNECT', url: 'ledger.example:443' }),
      one({ url: 'wss://ledger.example/live' }, { status: 101 }),
      one({ url: 'data:text/plain,a' }),
      one({ method: 'POST', bodySize: 20 }),
    ]
    expect(found.flatMap(outline)).toEqual(['no-response', 'stream', 'stream', 'other-host', 'no-body'])
  })

  it('builds a form that is given only as params', () => {
    const params = [{ name: 'q', value: 'a&b 가' }]
    const bodyOf = (mimeType: string) => String(exchanges(one({ postData: { mimeType, params } }))[0]?.request.body)
    expect(bodyOf('application/x-www-form-urlencoded')).toBe('q=a%26b+%EA%B0%80')
    expect(bodyOf('multipart/form-data; boundary=B')).toBe(
      '--B\r\nContent-Disposition: form-data; name="q"\r\n\r\na&b 가\r\n--B--\r\n',
    )
  })

  it('parts cookies that a browser joined', () => {
    const first = 'a=1; Expires=Wed, 01 Jan 2031 00:00:00 GMT'
    const [exchange] = exchanges(one({}, { headers: headers({ 'Set-Cookie': `${first}, b=2\nc=3` }) }))
    expect(exchange?.response.headers).toEqual([first, 'b=2', 'c=3'].flatMap((line) => ['Set-Cookie', line]))
  })

  it('reports broken entries by number, and reads on', () => {
    const good = harEntry({ url: '/a', body: 'x' })
    const file = har(null, { request: { method: 'GET' } }, { time: 'LOST' }, good).replace('"LOST"', '"LOST')
    expect(outline(read('har', file))).toEqual([
      'entry 1: not an object',
      'entry 2: request.url is required',
      'entry 3: not JSON in UTF-8',
      '/a x',
    ])
  })

  it('says so when it is cut short, or has no entries', () => {
    const good = harEntry({ url: '/a', body: 'x' })
    expect(read('har', har(good, good).slice(0, -50))[1]).toMatchObject({ position: 'entry 2', endsFile: true })
    expect(outline(read('har', '{"log":{"pages":[{"entries":[{}]}]}}'))).toEqual([
      'entry 1: the file has no list log.entries',
    ])
  })
})

describe('a GoReplay capture', () => {
  const ask = (id: string, method = 'GET') =>
    `1 ${id} 1700000000000000000 0\n${method} /${id} HTTP/1.1\r\nHost: h\r\n\r\n`
  const answer = (id: string, rest = `Content-Length: 1\r\n\r\n${id}`, type = 2) =>
    `${type} ${id} 1700000000005000000 2000000\nHTTP/1.1 200 OK\r\n${rest}`
  const gor = (...records: string[]) => records.join(SEPARATOR)

  it('pairs records in any order, and passes over replayed answers', () => {
    const records = ['a', 'b', 'c'].flatMap((id) => [ask(id), answer(id), answer(id, '\r\nreplayed', 3)])
    const property = fc.property(fc.shuffledSubarray(records, { minLength: records.length }), (shuffled) => {
      expect(outline(read('gor', gor(...shuffled))).sort()).toEqual(['/a a', '/b b', '/c c'])
    })
    fc.assert(property, { seed: 1 })
  })

  it('reads the same with either line end throughout', () => {
    const file = gor(
      ask('a'),
      answer('a'),
      ask('b'),
      answer('b', 'Transfer-Encoding: chunked\r\n\r\n1\r\nb\r\n0\r\n\r\n'),
    )
    for (const end of ['\n', '\r\n'])
      expect(outline(read('gor', file.replace(/\r?\n/g, end)))).toEqual(['/a a', '/b b'])
  })

  it('takes the framing off a body, and leaves it compressed', () => {
    const packed = gzipSync('hello')
    const chunks = `3;x=y\r\n${packed.toString('latin1', 0, 3)}\r\n${(packed.length - 3).toString(16)}\r\n${packed.toString('latin1', 3)}\r\n0\r\nT: 1\r\n\r\n`
    const response = Buffer.from(answer('a', `Transfer-Encoding: chunked\r\n\r\n${chunks}`), 'latin1')
    const [exchange] = exchanges(read('gor', Buffer.concat([Buffer.from(gor(ask('a'), '')), response])))
    expect(exchange?.response.body).toEqual(packed)
    expect(exchange?.latencyMs).toBeCloseTo(7, 2)
  })

  it('waits through 100 Continue, and expects no body after HEAD', () => {
    const interim = '2 a 1 0\nHTTP/1.1 100 Continue\r\n\r\n'
    const file = gor(ask('a'), interim, answer('a'), ask('b', 'HEAD'), answer('b', 'Content-Length: 9\r\n\r\n'))
    expect(outline(read('gor', file))).toEqual(['/a a', '/b '])
  })

  it('accounts for every record that it cannot pair or read', () => {
    const file = gor('junk', ask('a'), answer('a', 'Content-Length: 5\r\n\r\nab'), ask('b'), answer('c'))
    expect(outline(read('gor', file))).toEqual([
      'record 1: the first line is not "type id nanoseconds"',
      'record 3: the body is shorter than its Content-Length',
      'no-response',
      'record 5: a response whose request is not in the file',
    ])
  })

  it('gives up on the oldest requests before the end, when too many wait', () => {
    let skipped = 0
    const reader = gorReader(() => skipped++)
    for (let n = 0; n < 60; n++) reader.push(Buffer.from(`${ask(`${n}`, 'POST')}${'x'.repeat(2 ** 20)}${SEPARATOR}`))
    expect(skipped).toBeGreaterThan(20)
    reader.end()
    expect(skipped).toBe(60)
  })
})
