import { randomBytes, randomUUID } from 'node:crypto'
import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { apiId, apiNameSchema } from '../model/settings/api-name.js'
import { configSchema } from '../model/settings/settings.js'
import { snapshotOf } from '../model/settings/snapshot.js'
import { createTally } from '../report/runs/results.js'
import { createDirectory } from './directory.js'
import { MAX_DISCOVERED } from './discovery.js'

const directoryOf = (apis: object[] = [], verifyDiscovered = true) =>
  createDirectory(snapshotOf(configSchema.parse({ apis }), verifyDiscovered))

function request(line: string, body = '', headers: string[] = []) {
  const [method = '', url = ''] = line.split(' ')
  return { method, url, headers, body: Buffer.from(body) }
}

describe('a declared API', () => {
  const directory = directoryOf(
    ['GET /accounts/:id', 'GET /accounts/search', 'GET /accounts/:id/orders', 'GET /files/*', 'get /계좌/{no}'].map(
      (name) => ({ name }),
    ),
  )

  it.each([
    ['GET /accounts/7?full=1', 'GET /accounts/:id'],
    ['GET /accounts/a%2Fb', 'GET /accounts/:id'],
    ['GET /accounts/search', 'GET /accounts/search'],
    ['GET //accounts/%73earch/;jsessionid=1', 'GET /accounts/search'],
    ['GET /accounts/search/orders', 'GET /accounts/:id/orders'],
    ['GET /files/a/b.txt', 'GET /files/*'],
    ['GET /%EA%B3%84%EC%A2%8C/1', 'GET /계좌/:no'],
    ['GET /accounts/%zz', 'GET /accounts/:id'],
  ])('claims %s', (line, name) => {
    expect(directory.find(request(line))?.name).toBe(name)
  })

  it('has the same id whatever its parameters are called', () => {
    expect(apiId('GET /accounts/:id')).toBe(apiId('GET /accounts/:number/'))
    expect(apiId('GET /accounts/:id')).not.toBe(apiId('HEAD /accounts/:id'))
  })

  it('is a read only if it is a GET or HEAD, or says so', () => {
    const apis = [{ name: 'GET /a' }, { name: 'HEAD /a' }, { name: 'POST /a' }, { name: 'POST /b', mode: 'READ' }]
    const modes = apis.map(({ name }) => directoryOf(apis, false).named(name).settings.mode)
    expect(modes).toEqual(['read', 'read', 'off', 'read'])
  })

  it('that is off covers HEAD, which runs the same handler', () => {
    const api = directoryOf([{ name: 'GET /logout', mode: 'off' }]).settle(request('HEAD /logout'), 200)
    expect(api.settings.mode).toBe('off')
  })
})

describe('APIs that share a path', () => {
  const directory = directoryOf([
    { name: 'POST /service balance', when: { header: 'SOAPAction', equals: 'urn:Balance' } },
    { name: 'POST /rpc balance', when: { body: 'method', equals: 'getBalance' } },
    { name: 'POST /rpc screen', when: { body: '$.header.code', equals: 1001 } },
    { name: 'GET /main.do list', when: { query: 'cmd', equals: 'list' } },
  ])
  const nameOf = (...args: Parameters<typeof request>) => directory.settle(request(...args), 200).name

  it('are told apart by a header, a body field, a form field or a query parameter', () => {
    expect(nameOf('POST /service', '', ['soapaction', '"urn:Balance"'])).toBe('POST /service balance')
    expect(nameOf('POST /rpc', '{"method":"getBalance"}')).toBe('POST /rpc balance')
    expect(nameOf('POST /rpc', '{"header":{"code":1001}}')).toBe('POST /rpc screen')
    const form = ['content-type', 'application/x-www-form-urlencoded']
    expect(nameOf('POST /rpc', 'a=1&method=getBalance', form)).toBe('POST /rpc balance')
    expect(nameOf('GET /main.do?x=1&cmd=list')).toBe('GET /main.do list')
  })

  it('wait for the body if they need it', () => {
    expect(directory.find({ method: 'POST', url: '/rpc', headers: [] })).toBeUndefined()
  })

  it('never claim a request that is ambiguous', () => {
    expect(nameOf('POST /rpc', '[{"method":"getBalance"},{"method":"transfer"}]')).toBe('POST /rpc')
    expect(nameOf('POST /rpc', '{"method":["getBalance"]}')).toBe('POST /rpc')
    expect(nameOf('POST /rpc', '{"method":')).toBe('POST /rpc')
    expect(nameOf('POST /service', '', ['SOAPAction', 'urn:Balance', 'SOAPAction', 'urn:Pay'])).toBe('POST /service')
    expect(nameOf('GET /main.do?cmd=list&cmd=delete')).toBe('GET /main.do')
  })
})

describe('discovery', () => {
  it.each([
    '19063',
    '2027-01-02',
    '42.json',
    'ACC-001',
    'AAPL',
    '0b9e3c1a-7f52-4d0e-9c3b-5a1d2e8f4b60',
    'deadbeefcafebabe',
    'cus_NffrFeUfNV2Hib9x',
    'kXqTbWzRfLpAvnHc',
    'someone@example.com',
    '010-5550-1234',
    '4111111111111111.pdf',
    'a%20b',
  ])('folds %s', (segment) => {
    expect(directoryOf().settle(request(`GET /orders/${segment}`), 200).name).toBe('GET /orders/:id')
  })

  it.each([
    'v2',
    'oauth2',
    'getAccountBalance',
    'getUserByIdAndName',
    'index.html',
    'report-2024.csv',
    'page07.txt',
    'main.do',
    'README.md',
  ])('keeps %s', (segment) => {
    expect(directoryOf().settle(request(`GET /api/${segment}`), 200).name).toBe(`GET /api/${segment}`)
  })

  it('folds every UUID and hash into one API', () => {
    const directory = directoryOf()
    const ids = Array.from({ length: 2000 }, (_, n) => (n % 2 ? randomUUID() : randomBytes(20).toString('hex')))
    expect(new Set(ids.map((id) => directory.settle(request(`GET /a/${id}`), 200).name)).size).toBe(1)
  })

  it('verifies a GET at once only where that is the default, and never a POST', () => {
    expect(directoryOf([], true).settle(request('GET /a'), 200).settings.mode).toBe('read')
    expect(directoryOf([], false).settle(request('GET /a'), 200).settings.mode).toBe('off')
    expect(directoryOf([], true).settle(request('POST /a'), 200).settings.mode).toBe('off')
  })

  const word = (n: number) =>
    [...n.toString(20)].map((digit) => 'ghijklmnopqrstuvwxyz'[Number.parseInt(digit, 20)]).join('')

  it("makes no API of a scanner's paths that legacy does not know", () => {
    const directory = directoryOf()
    const names = new Set(
      Array.from({ length: 100_000 }, (_, n) => directory.settle(request(`GET /${word(n)}`), 404).name),
    )
    expect([...names]).toEqual(['GET /*'])
  })

  it('makes a bounded number even if legacy answers them all', () => {
    const directory = directoryOf()
    const paths = Array.from({ length: 100_000 }, (_, n) => `GET /get${word(n % 997)}.do/${word(n)}.do`)
    expect(new Set(paths.map((path) => directory.settle(request(path), 200).name)).size).toBe(MAX_DISCOVERED + 1)
  })

  it('never lets a word inherit the mode of a discovered write template', () => {
    const snapshot = snapshotOf({}, true)
    const name = 'POST /orders/:id'
    snapshot.apis.push({ id: apiId(name), name, declared: false, settings: { mode: 'read' } })
    const directory = createDirectory(snapshot)
    expect(directory.settle(request('POST /orders/1'), 200).settings.mode).toBe('read')
    const modes = Array.from(
      { length: 500 },
      (_, n) => directory.settle(request(`POST /orders/${word(n)}`), 200).settings.mode,
    )
    expect(new Set(modes)).toEqual(new Set(['off']))
  })

  it.each([
    ['GET /profiles/jake', 'GET /profiles/:id'],
    ['GET /api/users/xkcdfan/followers', 'GET /api/users/:id/followers'],
    ['GET /u/kim/posts', 'GET /u/:id/posts'],
    ['GET /users/user7', 'GET /users/:id'],
    ['GET /users/darkLord', 'GET /users/:id'],
    ['GET /users/tux.json', 'GET /users/:id'],
    ['GET /users/%EA%B9%80%EB%AF%BC%EC%88%98', 'GET /users/:id'],
    ['GET /users/by-name/tux', 'GET /users/by-name/:id'],
    ['GET /~tux/notes', 'GET /:id/notes'],
    ['GET /greet/erika.mustermann', 'GET /greet/:id'],
    ['GET /alice/settings', 'GET /:id/settings'],
    ['POST /profiles/tux/follow', 'POST /profiles/:id/follow'],
    ['DELETE /users/tux', 'DELETE /users/:id'],
    ['POST /users/tux', 'POST /*'],
    ['GET /password-reset/qwhzkfbrmtxa', 'GET /password-reset/:id'],
    ['GET /articles/how-to-train-your-dragon', 'GET /articles/:id'],
    ['GET /articles/dragons/comments', 'GET /articles/:id/comments'],
    ['GET /articles/caf%C3%A9-au-lait', 'GET /articles/:id'],
    ['GET /wiki/Ada_Lovelace', 'GET /wiki/:id'],
    ['GET /lessons/taming-a-dragon', 'GET /lessons/:id'],
    ['GET /how-to-train-your-dragon', 'GET /:id'],
  ])('lists %s as %s from the first request on', (line, name) => {
    expect(directoryOf().settle(request(line), 200).name).toBe(name)
  })

  it.each([
    'GET /users/me',
    'GET /users/me/settings',
    'GET /users/sign_in',
    'GET /users/forgotpassword',
    'GET /users/findByShoeSize',
    'GET /users/purge-stale',
    'GET /user/usrInq.do',
    'GET /orders/search',
    'GET /orders/backordered',
    'GET /issues/gantt',
    'GET /password-reset',
    'GET /password-reset/confirm',
    'GET /articles/feed',
    'GET /products/categories',
    'GET /accounts/dormant',
    'GET /reports/aged-debtors',
    'GET /api/foreign-exchange-spot-rates',
    'GET /terms-of-service',
    'POST /users/login',
  ])('keeps %s apart', (line) => {
    expect(directoryOf().settle(request(line), 200).name).toBe(line)
  })

  describe('of more unknown words at one position than there can be routes', () => {
    const crowded = (directory, parent: string, count: number) =>
      Array.from({ length: count }, (_, n) => directory.settle(request(`GET ${parent}/z${word(n)}`), 200).name)

    it.each([
      ['/dragons', 21],
      ['/show', 201],
    ])('makes one API of all below %s, the first ones too', (parent, count) => {
      const directory = directoryOf()
      const tally = createTally()
      const paths = ['7', 'search', 'zg/eggs', ...Array.from({ length: count }, (_, n) => `z${word(n)}`), 'zh']
      for (const path of paths) {
        const evidence = () => ({ request: { url: path, body: '' }, legacy: { body: '' }, differences: [] })
        const mismatch = { position: path, sightings: [{ kind: 'value', place: '$.body.fee' }], evidence }
        tally.add({ api: directory.settle(request(`GET ${parent}/${path}`), 200), verdict: 'mismatch', mismatch })
      }
      const name = `GET ${parent}/:slugOrId`
      expect(tally.apis()).toMatchObject([
        { name, counts: { mismatch: count + 2 }, findings: [{ api: name, apiId: apiId(name), count: count + 2 }] },
        { name: `${name}/eggs`, counts: { mismatch: 1 } },
        { name: `GET ${parent}/search`, counts: { mismatch: 1 } },
      ])
    })

    it('keeps one that is switched off, and is known to the next gateway', () => {
      const snapshot = snapshotOf({}, true)
      const listed = (name: string, settings = {}) => ({ id: apiId(name), name, declared: false, settings })
      snapshot.apis.push(listed('GET /dragons/slay', { mode: 'off' }), listed('GET /dragons/zg'))
      const first = createDirectory(snapshot)
      snapshot.apis.unshift(listed(crowded(first, '/dragons', 21).at(-1)))
      for (const directory of [first, createDirectory(snapshot)]) {
        expect(directory.find(request('GET /dragons/slay')).settings.mode).toBe('off')
        expect(new Set(crowded(directory, '/dragons', 3))).toEqual(new Set(['GET /dragons/:slugOrId']))
      }
    })
  })

  it('gives any path a valid name that it then keeps', () => {
    const path = fc.array(fc.oneof(fc.string(), fc.webSegment(), fc.constantFrom('*', ':', '..', '%00')), {
      maxLength: 15,
    })
    const property = fc.property(path, (segments) => {
      const directory = directoryOf()
      const head = { ...request('GET /'), url: `/${segments.join('/')}` }
      const { name, id } = directory.settle(head, 200)
      expect(apiId(apiNameSchema.parse(name))).toBe(id)
      expect(directory.settle(head, 404).name).toBe(name)
    })
    fc.assert(property, { seed: 1, numRuns: 500 })
  })
})
