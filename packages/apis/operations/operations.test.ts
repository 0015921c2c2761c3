import { hash } from 'node:crypto'
import { gzipSync } from 'node:zlib'
import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { json } from '../../../test/harness/responses.js'
import { apiNameSchema } from '../../model/settings/api-name.js'
import { configSchema } from '../../model/settings/settings.js'
import { snapshotOf } from '../../model/settings/snapshot.js'
import { whyNotSentAgain } from '../../replay/permit.js'
import { createDirectory } from '../directory.js'
import { MAX_OPERATIONS } from './discovery.js'

const directoryOf = (...apis) => createDirectory(snapshotOf(configSchema.parse({ apis }), true))
const post = (url, body, type = 'application/json', ...headers) => ({
  method: 'POST',
  url,
  headers: ['Content-Type', type, ...headers],
  body: Buffer.from(typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body)),
})
const get = (path, query) => ({
  method: 'GET',
  url: `${path}?${new URLSearchParams(query)}`,
  headers: [],
  body: Buffer.alloc(0),
})
const graphql = (query, more = {}) => post('/graphql', { query, ...more })
const call = (method) => ({ jsonrpc: '2.0', id: 1, method })
const envelope = (body, header = '') =>
  `<?xml version="1.0"?><s:Envelope xmlns:s="urn:s"><s:Header>${header}</s:Header><s:Body>${body}</s:Body></s:Envelope>`
const soap = (body, ...headers) => post('/soap', body, 'text/xml', ...headers)
const persisted = (sha256Hash) => ({ extensions: { persistedQuery: { version: 1, sha256Hash } } })

/** A request's API, and `sent` or the reason why it is not replayed. */
function fateOf(request, directory = directoryOf(), answer = json({})) {
  const api = directory.settle(request, answer.status, undefined, answer)
  return `${api.name}: ${whyNotSentAgain(directory, api, request) ?? 'sent'}`
}

describe('GraphQL', () => {
  it.each([
    [graphql('query Orders($n: Int) { orders(first: $n) { id } }'), 'query Orders: sent'],
    [
      graphql('# mutation\n{ rates, mine: account(id: "7") { id } }', { operationName: null }),
      'query {account,rates}: sent',
    ],
    [graphql('query A { a } query B { ...F } fragment F on Query { b }', { operationName: 'B' }), 'query B: sent'],
    [graphql('query A { a }', persisted(hash('sha256', 'query A { a }'))), 'query A: sent'],
    [post('/graphql', 'query A { a }', 'application/graphql'), 'query A: sent'],
    [post('/graphql', 'query=query+A+%7Ba%7D', 'application/x-www-form-urlencoded'), 'query A: sent'],
    [
      post('/graphql', gzipSync('{"query":"query A {a}"}'), 'application/json', 'Content-Encoding', 'gzip'),
      'query A: sent',
    ],
    [post('/graphql', [{ query: '{ a }' }, { query: 'query B { b }' }]), 'query (batch): sent'],
    [graphql('mutation Pay { pay }'), 'mutation Pay: unsafe-method'],
    [graphql('mutation { pay }'), 'mutation {pay}: unsafe-method'],
    [graphql('subscription Ticks { tick }'), 'subscription Ticks: unsafe-method'],
    [graphql('query A { a } mutation B { pay }', { operationName: 'A' }), 'query A: unsafe-method'],
    [graphql('query A { a } mutation B { pay }', { operationName: 'B' }), 'mutation B: unsafe-method'],
    [graphql('query A { a } query B { b }'), 'unknown operation: unsafe-method'],
    [graphql('query A { a }', { operationName: 'Pay' }), 'unknown operation: unsafe-method'],
    [post('/graphql', Array(1001).fill({ query: '{ a }' })), 'unknown operation: unsafe-method'],
    [graphql('query A { a '), 'unknown operation: unsafe-method'],
    [graphql('query A { a } type T { a: Int }'), 'unknown operation: unsafe-method'],
    [graphql(`${'{a'.repeat(30_000)}${'}'.repeat(30_000)}`), 'unknown operation: unsafe-method'],
    [
      post('/graphql', [{ query: 'query A { a }' }, { query: 'mutation B { b }' }]),
      'batch mutation B,query A: unsafe-method',
    ],
    [post('/graphql', '{"query":"mutation B {b}","query":"query A {a}"}'), 'batch mutation B,query A: unsafe-method'],
    [post('/graphql', { operationName: 'A', ...persisted('abc') }), 'persisted abc: unsafe-method'],
    [graphql('query A { a }', persisted('abc')), 'persisted abc: unsafe-method'],
  ])('by POST: %#, $1', (request, fate) => {
    expect(fateOf(request)).toBe(`POST /graphql ${fate}`)
  })

  it.each([
    [{ query: 'query A { a }' }, 'query A: sent'],
    [{ query: 'mutation B { b }' }, 'mutation B: off'],
    [{ query: '{ a' }, 'unknown operation: off'],
    [{ extensions: JSON.stringify(persisted('abc').extensions) }, 'persisted abc: off'],
  ])('by GET: %j', (query, fate) => {
    expect(fateOf(get('/graphql', query))).toBe(`GET /graphql ${fate}`)
  })

  it('is believed on another path only once legacy has run a document', () => {
    const directory = directoryOf()
    const saved = json({ data: { id: 7, query: '{ id }' } })
    expect(fateOf(post('/api', { query: '{ id }' }), directory, saved)).toBe('POST /api: unsafe-method')
    expect(fateOf(get('/search', { query: '{ shoes }' }), directory, saved)).toBe('GET /search: sent')
    expect(fateOf(post('/api', { query: '{ n: a }' }), directory, json({ data: { n: 1 } }))).toBe(
      'POST /api query {a}: sent',
    )
    expect(fateOf(post('/api', { query: 'query B { b }' }), directory)).toBe('POST /api query B: sent')
  })
})

it.each([
  [post('/rpc', call('eth_getBalance')), 'POST /rpc eth_getBalance'],
  [post('/', { id: 1, method: 'query', params: [] }), 'POST / query'],
  [post('/rpc', [call('pay'), call('balance'), call('pay')]), 'POST /rpc batch balance,pay'],
  [post('/rpc', call('query A')), 'POST /rpc'],
  [post('/rpc?method=pay', call('balance')), 'POST /rpc'],
  [post('/rpc', '{"jsonrpc":"2.0","method":"balance","Method":"pay"}'), 'POST /rpc'],
  [post('/accounts/rpc', call('open')), 'POST /accounts/rpc open'],
  [post('/payments', { method: 'card', id: 7 }), 'POST /payments'],
  [soap(envelope('<m:GetBalance a="/>"/>'), 'SOAPAction', '"http://bank.example/GetBalance"'), 'POST /soap GetBalance'],
  [soap(envelope('<!-- <Get/> --><Pay/>', '<Body><Get/></Body>'), 'SOAPAction', '""'), 'POST /soap Pay'],
  [soap(envelope('<Get/>'), 'SOAPAction', 'urn:Pay'), 'POST /soap Get#Pay'],
  [soap(envelope('<Get/>', '<a:Action>urn:bank/Pay</a:Action>')), 'POST /soap Get#Pay'],
  [post('/Bank.svc', envelope(''), 'application/soap+xml; action="urn:bank#Ping"'), 'POST /Bank.svc Ping'],
  [soap(Buffer.from(`\ufeff${envelope('<GetRequest/>')}`, 'utf16le'), 'SOAPAction', 'get'), 'POST /soap GetRequest'],
  [
    post(
      '/soap',
      `--b\r\nContent-ID: <root>\r\n\r\n${envelope('<Put/>')}\r\n--b--`,
      'multipart/related; type="text/xml"; boundary=b',
    ),
    'POST /soap Put',
  ],
  [soap('<order><Body><Get/></Body></order>'), 'POST /soap'],
])('JSON-RPC and SOAP are off: %#, $1', (request, name) => {
  expect(fateOf(request)).toBe(`${name}: unsafe-method`)
})

describe('settings', () => {
  it('make one operation a read, by the name under which it was discovered', () => {
    const directory = directoryOf(
      ...['POST /rpc balance', 'POST /soap Get', 'POST /graphql persisted abc'].map((name) => ({ name, mode: 'read' })),
    )
    const isSent = (request) => fateOf(request, directory).endsWith('sent')
    expect(
      [post('/rpc', call('balance')), soap(envelope('<Get/>')), post('/graphql', persisted('abc'))].map(isSent),
    ).not.toContain(false)
    const others = [
      post('/rpc', call('pay')),
      post('/rpc', [call('balance'), call('pay')]),
      post('/rpc', 'junk'),
      soap(envelope('<Get/>'), 'SOAPAction', 'Pay'),
      post('/graphql', persisted('abd')),
    ]
    expect(others.map(isSent)).not.toContain(true)
  })

  it('on the route hold for all operations that have none of their own', () => {
    const directory = directoryOf({ name: 'POST /graphql', mode: 'off' }, { name: 'POST /graphql query A' })
    expect(fateOf(graphql('query A { a }'), directory)).toBe('POST /graphql query A: sent')
    expect(fateOf(graphql('query B { b }'), directory)).toBe('POST /graphql: unsafe-method')
  })

  it('keep a query off in a batch, and under another spelling of its path', () => {
    const directory = directoryOf({ name: 'POST /graphql query A', mode: 'off' })
    const batch = post('/graphql', [{ query: 'query B { b }' }, { query: 'query A { a }' }])
    expect(fateOf(batch, directory)).toBe('POST /graphql query (batch): off')
    expect(fateOf({ ...graphql('query A { a }'), url: '/GraphQL' }, directory)).toMatch(/: off$/)
  })
})

describe('discovery', () => {
  it('stops at its limit, and takes no operation that legacy rejects', () => {
    const directory = directoryOf()
    expect(directory.settle(graphql('query Probe { a }'), 401).name).toBe('POST /*')
    const namesOf = (type) =>
      Array.from({ length: MAX_OPERATIONS + 50 }, (_, n) => directory.settle(graphql(`${type} N${n} { a }`), 200).name)
    const [queries, mutations] = ['query', 'mutation'].map(namesOf)
    expect([new Set(queries).size, queries.at(-1)]).toEqual([MAX_OPERATIONS + 1, 'POST /graphql query (other)'])
    expect([new Set(mutations).size, mutations.at(-1)]).toEqual([MAX_OPERATIONS + 1, 'POST /graphql'])
  })

  it('goes on asking for bodies only where there are operations', () => {
    const directory = directoryOf()
    for (let n = 0; n < 10; n++) directory.settle(post('/orders', { id: n }), 201)
    for (const body of [{}, call('a'), ...Array(20).fill({})]) directory.settle(post('/rpc', body), 200)
    const byHead = (url) => directory.find({ ...post(url, ''), body: undefined })?.name
    expect(['/orders', '/rpc'].map(byHead)).toEqual(['POST /orders', undefined])
  })

  it('gives only names that can be declared, and no read but a query, whatever is sent', () => {
    const pieces = ['query', 'mutation', ' ', 'A', '{a}', '{', '}', '#', '\n', '"', '<A/>', '<!--', '>', '\0', '한']
    const text = fc.array(fc.constantFrom(...pieces), { maxLength: 6 }).map((all) => all.join(''))
    const property = fc.property(text, (sent) => {
      for (const request of [
        graphql(sent),
        post('/graphql', { id: sent }),
        post('/rpc', call(sent)),
        soap(envelope(sent)),
      ]) {
        const { name, isRead } = directoryOf().settle(request, 200)
        expect(apiNameSchema.parse(name)).toBe(name)
        expect(configSchema.safeParse({ apis: [{ name }] }).success).toBe(true)
        if (isRead) expect(sent).toMatch(/^(?:\s|#.*)*(?:query|\{)/)
      }
    })
    fc.assert(property, { seed: 1, numRuns: 300 })
  })
})
