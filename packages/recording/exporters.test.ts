import { gzipSync } from 'node:zlib'
import { describe, expect, it } from 'vitest'
import { outcomeOf } from '../../test/harness/judge.js'
import { typed } from '../../test/harness/responses.js'
import { readHarEntry } from './har-entry.js'

const listOf = (headers = {}) => Object.entries(headers).map(([name, value]) => ({ name, value }))
const read = ({ headers, ...response }, { headers: sent, ...request } = {}) =>
  readHarEntry(
    Buffer.from(
      JSON.stringify({
        request: { method: 'POST', url: 'https://shop.test/a', headers: listOf(sent), ...request },
        response: { status: 200, content: { text: '{}' }, headers: listOf(headers), ...response },
      }),
    ),
  )
/** The outcome of an exported response against what the server sent. */
function against(sent, content, headers = {}) {
  const found = read({ content, headers: { 'Content-Type': sent.headers[1], ...headers } })
  return found.skipped ?? outcomeOf(found.response, sent)
}
const latin1 = (text) => Buffer.from(text, 'latin1')

describe('what a browser added', () => {
  it.each([{ 'X-Firefox-Spdy': 'h2' }, { 'X-Firefox-Early-Data': 'accepted' }, { status: '200' }])(
    'is left out: %j',
    (added) => expect(against(typed('application/json', '{}'), { text: '{}' }, added)).toBe('match'),
  )

  it("is not a CGI program's own Status", () => {
    expect(read({ headers: { Status: '200 OK' } }).response.headers).toEqual(['Status', '200 OK'])
  })

  it('may be a whole redirect', () => {
    expect(read({ status: 307, headers: { 'Non-Authoritative-Reason': 'HSTS' } }).skipped).toBe('no-response')
  })
})

describe('text that the exporter changed', () => {
  it.each([
    ['UTF-8 read as windows-1252', 'text/plain', 'café €', 'cafÃ© â‚¬'],
    ['the same in JSON', 'application/json', '"café"', '"cafÃ©"'],
    ['CR LF for LF', 'text/plain', 'a\nb\n', 'a\r\nb\r\n'],
    ['LF for CR LF', 'text/plain; charset=utf-8', 'é\r\nb\r\n', 'é\nb\n'],
    ['both charset and line ends', 'text/plain', 'é\n', 'Ã©\r\n'],
    ['a lost byte order mark', 'text/plain', '\ufeffa\n', 'a\n'],
    ['a declared charset', 'text/plain; charset=euc-kr', latin1('\xc7\xd1\r\n'), '한\r\n'],
    [
      'a charset that a page declares',
      'text/html',
      latin1('<meta charset="euc-kr"><p>\xc7\xd1'),
      '<meta charset="euc-kr"><p>한',
    ],
    [
      'a charset that XML declares',
      'text/xml',
      latin1('<?xml version="1.0" encoding="EUC-KR"?><a>\xc7\xd1</a>'),
      '<?xml version="1.0" encoding="EUC-KR"?><a>한</a>',
    ],
  ])('is restored: %s', (_, type, body, text) => {
    expect(against(typed(type, body), { text, size: Buffer.byteLength(body) })).toBe('match')
  })

  it('is left alone where the size fits, counts characters or counts compressed bytes', () => {
    expect(against(typed('text/plain', 'café'), { text: 'cafÃ©', size: 7 })).toBe('text $.body line 1')
    expect(against(typed('text/plain', 'a\nb'), { text: 'a\r\nb', size: 4 })).toBe('text $.body line 1')
    expect(against(typed('application/json', '"é"'), { text: '"é"', size: 3 })).toBe('match')
    const packing = { 'Content-Encoding': 'br', 'Content-Length': 4 }
    expect(against(typed('text/plain', 'a'), { text: 'a', size: 4 }, packing)).toBe('match')
  })

  it('is not compared where the bytes stay in doubt', () => {
    const sent = typed('text/plain', latin1('caf\xe9'))
    expect(against(sent, { text: 'café', size: 4 })).toBe('no-body')
    expect(against(sent, { text: 'café', size: 4 }, { 'Content-Length': 4 })).toBe('match')
    expect(against(sent, { text: '한', size: 2 })).toBe('no-body')
    expect(against(sent, { text: 'a\nb\nc\n', size: 9 })).toBe('no-body')
  })
})

describe("Polly.JS's recordings", () => {
  const packed = gzipSync('{"a":1}')
  const chunks = (encoding) =>
    JSON.stringify([packed.subarray(0, 7), packed.subarray(7)].map((c) => c.toString(encoding)))

  it.each([
    { text: chunks('hex'), _isBinary: true },
    { text: chunks('hex') },
    { text: chunks('base64'), encoding: 'base64' },
  ])('hold compressed bodies as lists: %j', (content) => {
    expect(against(typed('application/json', '{"a":1}'), content, { 'content-encoding': 'gzip' })).toBe('match')
  })

  it.each(['["ab","cd"]', '[]', '[""]'])('are not mistaken for the JSON %s', (text) => {
    expect(against(typed('application/json', text), { text }, { 'content-encoding': 'gzip' })).toBe('match')
  })

  it('hold binary bodies in hex, and headers as lists', () => {
    const image = typed('image/png', Buffer.of(0x89, 0xff))
    expect(against(image, { text: '89ff', _isBinary: true })).toBe('match')
    expect(against(image, { text: '89ff', size: 2 }, { 'content-length': '2' })).toBe('match')
    expect(read({}, { headers: { accept: ['a/b', 'c/d'] } }).request.headers.slice(0, 4)).toEqual(
      'accept a/b accept c/d'.split(' '),
    )
  })
})

it.each([
  ['a%20b%40c', 11, 'q=a%20b%40c'],
  ['a%20b%40c', -1, 'q=a%20b%40c'],
  ['a+b', 5, 'q=a+b'],
  ['a+b', 7, 'q=a%2Bb'],
  ['a%20b', 9, 'q=a%2520b'],
  ['10%', -1, 'q=10%25'],
  ['a b@c', 9, 'q=a+b%40c'],
])('sends the form value %s, in a body of %i bytes, as %s', (value, bodySize, expected) => {
  const postData = { mimeType: 'application/x-www-form-urlencoded', params: [{ name: 'q', value }] }
  expect(String(read({}, { bodySize, postData }).request.body)).toBe(expected)
})
