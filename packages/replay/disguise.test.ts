import { createHash } from 'node:crypto'
import { brotliCompressSync, gzipSync } from 'node:zlib'
import { describe, expect, it } from 'vitest'
import { mayBeDisguisedWrite } from './disguise.js'

const suspect = (method: string, url: string, body: string | Buffer = '', headers: string[] = []) =>
  mayBeDisguisedWrite({ method, url, headers, body: Buffer.from(body) })
const graphql = (query: string) => suspect('POST', '/graphql', JSON.stringify({ operationName: 'Balance', query }))

describe('a write in the guise of a read', () => {
  it('is known by a method override', () => {
    expect(suspect('GET', '/orders/1', '', ['X-HTTP-Method-Override', 'DELETE'])).toBe(true)
    expect(suspect('GET', '/orders/1?_method=delete')).toBe(true)
    expect(suspect('POST', '/orders/search?_method=GET', '', ['X-HTTP-Method-Override', 'get'])).toBe(false)
  })

  it('is known by a path that leaves its template', () => {
    for (const url of ['/quotes/../orders', '/quotes/%2E%2e/orders', '/quotes/..;/orders', '/quotes/..%2Forders']) {
      expect(suspect('POST', url), url).toBe(true)
    }
    expect(suspect('POST', '/quotes/a..b?next=%2F../x')).toBe(false)
  })

  it("is known by a GraphQL mutation, whatever the operation's name", () => {
    expect(graphql('mutation Balance { pay(amount: 1) }')).toBe(true)
    expect(graphql('# a comment\n  mutation Balance { pay }')).toBe(true)
    expect(graphql('query Other { a } mutation Balance { pay }')).toBe(true)
    expect(graphql('query Balance { mutations { mutationId } }')).toBe(false)
    expect(suspect('POST', '/search', '{"text":"mutation"}')).toBe(false)
  })
})

const typed = (type: string, ...more: string[]) => ['Content-Type', type, ...more]
const JSON_TYPE = typed('application/json')
const FORM = typed('application/x-www-form-urlencoded')
const MULTIPART = typed('multipart/form-data; boundary=b')
const json = JSON.stringify
const form = (fields) => new URLSearchParams(fields).toString()
const parts = (fields, head = '') =>
  `${Object.entries(fields)
    .map(([name, value]) => `--b\r\nContent-Disposition: form-data; name="${name}"${head}\r\n\r\n${value}\r\n`)
    .join('')}--b--\r\n`

const carriers = {
  JSON: (query) => [json({ query }), JSON_TYPE],
  'JSON under another type': (query) => [json({ query }), typed('text/plain')],
  'JSON with a byte order mark': (query) => [`\ufeff${json({ Query: query })}`, JSON_TYPE],
  'JSON with escapes': (query) => [json({ query }).replaceAll('u', '\\u0075'), JSON_TYPE],
  'a repeated member': (query) => [`{"query":${json(query)},"query":"{ a }"}`, JSON_TYPE],
  'a batch': (query) => [json([{ query: '{ a }' }, null, { query }]), JSON_TYPE],
  'a form': (query) => [form({ query, variables: '{}' }), FORM],
  'a form with no type': (query) => [form({ query }).replaceAll('t', '%74'), []],
  'a part': (query) => [parts({ query }), MULTIPART],
  'an upload': (query) => [parts({ operations: json([{ query }]), map: '{}', 0: 'hello' }), MULTIPART],
  'a bare document': (query) => [query, typed('application/graphql')],
  gzip: (query) => [gzipSync(json({ query })), typed('application/json', 'Content-Encoding', 'GZIP')],
  brotli: (query) => [brotliCompressSync(form({ query })), [...FORM, 'content-encoding', 'br']],
  'UTF-16': (query) => [Buffer.from(json({ query }), 'utf16le'), typed('application/json; charset=UTF-16LE')],
  'unlabelled UTF-16': (query) => [Buffer.from(`\ufeff${json({ query })}`, 'utf16le').swap16(), JSON_TYPE],
}
const MUTATIONS = [
  'mutation{pay}',
  ',\t mutation # why\n Pay($a: In = {b: "}"}) @x { pay }',
  'fragment F on T { a }mutation { pay { ...F } }',
  'query A { a(s: """ \\""" { """) } # {\rmutation B { pay }',
  '# \u2028{\nmutation { pay }',
  '"Pays" mutation Pay { pay }',
]
const QUERIES = [
  '{ a }',
  'query mutation { mutation { id } }',
  'query A {\n mutation\n { id } }',
  '# mutation { pay }\nquery { a(s: "} mutation { pay }") }',
]

describe.each(Object.entries(carriers))('a GraphQL document in %s', (_, carry) => {
  it.each(['/graphql', '/api'])('is sent again to %s only if it is a query', (path) => {
    expect(MUTATIONS.filter((text) => !suspect('POST', path, ...carry(text)))).toEqual([])
    expect(QUERIES.filter((text) => suspect('POST', path, ...carry(text)))).toEqual([])
  })
})

it('finds a mutation in the query string, and in the body of a GET', () => {
  for (const query of MUTATIONS) {
    expect(suspect('GET', `/api?${form({ query })}`)).toBe(true)
    expect(suspect('POST', `/graphql?${form({ query })}`, json({ query: '{ a }' }))).toBe(true)
    expect(suspect('GET', '/api', json({ query }))).toBe(true)
  }
  for (const query of QUERIES) expect(suspect('GET', `/graphql?${form({ query })}`)).toBe(false)
})

describe('a persisted document', () => {
  const extensions = { persistedQuery: { version: 1, sha256Hash: 'abc' } }
  it.each([
    ['POST', '/api', json({ operationName: 'A', extensions })],
    ['POST', '/api', json({ query: '{ a }', extensions })],
    ['POST', '/api', json({ id: 'abc', variables: {} })],
    ['POST', '/api', form({ doc_id: 'abc', variables: '{}', locale: 'en' })],
    ['POST', '/graphql', json([{ query: '{ a }' }, { documentId: 'abc' }])],
    ['POST', '/graphql', json({ operationName: 'abc' })],
    ['POST', '/graphql/abc', json({ variables: {} })],
    ['GET', `/api?${form({ extensions: json(extensions) })}`, ''],
    ['GET', '/api?extensions[persistedQuery][sha256Hash]=abc', ''],
  ])('is sent again only once it is declared: %s %s %s', (method, url, body) => {
    const request = { method, url, headers: [], body: Buffer.from(body) }
    expect(mayBeDisguisedWrite(request, new Set(['other']))).toBe(true)
    expect(mayBeDisguisedWrite(request, new Set(['abc']))).toBe(false)
  })

  it('needs no declaring beside the query whose hash it is', () => {
    const sha256Hash = createHash('sha256').update('{ a }').digest('hex')
    expect(suspect('POST', '/graphql', json({ query: '{ a }', extensions: { persistedQuery: { sha256Hash } } }))).toBe(
      false,
    )
  })
})

it.each([
  ['a repeated header', '/a', '', ['X-HTTP-Method', 'GET', 'x-http-method', 'MERGE']],
  ['a header with underscores', '/a', '', ['X_HTTP_METHOD_OVERRIDE', 'put']],
  ['an escaped name', '/a?%5F%4Dethod=DELETE', '', []],
  ['a field after a semicolon', '/a?b=1;_method=DELETE', '', []],
  ['a form', '/a', 'b=1&_METHOD=patch', FORM],
  ['a part', '/a', parts({ _method: 'DELETE' }), MULTIPART],
  ['a JSON member', '/a', json({ _method: 'DELETE' }), JSON_TYPE],
  ['a JSON batch', '/a', json({ requests: [{ method: 'POST', url: '/pay' }] }), JSON_TYPE],
  [
    'an HTTP batch',
    '/a',
    '--b\r\nContent-Type: application/http\r\n\r\nDELETE /a HTTP/1.1\r\n--b--',
    typed('multipart/mixed; boundary=b'),
  ],
  ['a wrapped mutation', '/a', json({ payload: { query: 'mutation { pay }' } }), JSON_TYPE],
  ['lenient JSON', '/a', "{'query': '\\u006dutation { pay }',}", JSON_TYPE],
  ['an unknown encoding', '/a', 'x', ['Content-Encoding', 'lzma']],
  ['a body that inflates too far', '/a', gzipSync(Buffer.alloc(5 * 2 ** 20)), ['Content-Encoding', 'gzip']],
  ['an unknown charset', '/a', '{}', typed('application/json; charset=utf-7')],
  ['multipart that is never closed', '/a', parts({ a: 1 }).slice(0, -7), MULTIPART],
  ['an encoded part', '/a', parts({ a: 'YQ==' }, '\r\nContent-Transfer-Encoding: base64'), MULTIPART],
  ['bytes at a GraphQL endpoint', '/graphql', Buffer.from([0x81, 0xa5, 1]), typed('application/msgpack')],
])('does not send again a POST with %s', (_, url, body, headers) => {
  expect(suspect('POST', url, body, headers)).toBe(true)
})

it.each([
  ['GET', '/search?query=mutation+testing&payment_method=card&method=POST', ''],
  ['GET', '/documents?documentId=7&id=3', ''],
  ['GET', '/graphql', ''],
  ['POST', '/graphql?operationName=A', json({ query: 'query A { a }' })],
  ['POST', '/graphql', json({ id: 1, query: 'query A($t: String) { a(t: $t) }', variables: { t: 'mutation { a }' } })],
  ['POST', '/rpc', json({ id: 1, method: 'getBalance', params: [] })],
  ['POST', '/search', '_method=POST&q=1'],
  ['POST', '/search', '{"broken'],
  ['POST', '/search', Buffer.from([8, 0x96, 1, 0xff])],
])('sends %s %s %s again', (method, url, body) => {
  expect(suspect(method, url, body)).toBe(false)
})
