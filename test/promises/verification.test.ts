import { request } from 'undici'
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest'
import { type Serve, startServe } from '../harness/serve.js'
import { type System, sendRaw, startSystem } from '../harness/system.js'

let legacy: System
let candidate: System
let serve: Serve
const call = async (path: string, options = {}) => (await request(serve.proxy + path, options)).body.text()

beforeAll(async () => {
  legacy = await startSystem()
  candidate = await startSystem()
  const apis = [
    { name: 'POST /quotes/*', mode: 'read' },
    { name: 'POST /rpc balance', when: { body: 'method', equals: 'balance' }, mode: 'read' },
    { name: 'GET /ruled', rules: [{ at: '$.body.id', as: 'uuid' }] },
    { name: 'GET /redirect' },
  ]
  serve = await startServe({
    legacy: legacy.url,
    candidate: candidate.url,
    config: { apis },
    flags: ['--capture-limit', '1'],
  })
})
afterAll(() => {
  legacy.close()
  candidate.close()
})

describe('no write happens twice', () => {
  it('since only reads are replayed, and legacy is asked nothing that a client did not send', async () => {
    candidate.handler = () => ({ ok: false })
    const post = (path: string) => sendRaw(serve.proxy, `POST ${path} HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n`)
    for (const method of ['POST', 'PUT', 'PATCH', 'DELETE']) await call('/orders', { method })
    await call('/orders', { headers: { 'x-http-method-override': 'DELETE' } })
    await post('/quotes/../orders')
    await post('/quotes/search')
    for (const method of ['balance', 'transfer'])
      await call('/rpc', { method: 'POST', body: JSON.stringify({ method }) })

    const unsafe = { skipped: 1, 'unsafe-method': 1 }
    for (const api of ['POST /orders', 'PUT /orders', 'PATCH /orders', 'DELETE /orders', 'GET /orders', 'POST /rpc']) {
      expect(await serve.api.settled(api, 1), api).toEqual(unsafe)
    }
    expect(await serve.api.settled('POST /quotes/*', 2)).toEqual({ mismatch: 1, ...unsafe })
    expect(await serve.api.settled('POST /rpc balance', 1)).toEqual({ mismatch: 1 })
    expect(candidate.seen.map(({ url, body }) => url + body).sort()).toEqual([
      '/quotes/search',
      '/rpc{"method":"balance"}',
    ])
    expect(legacy.seen).toHaveLength(9)
  })

  it('since the leftovers of an unsafe method cannot be made a read', async () => {
    legacy.handler = (_, res) => res.writeHead(404).end()
    await call('/unknown', { method: 'POST' })
    await serve.api.settled('POST /*', 1)
    await expect(serve.api.change('POST /*', { mode: 'read' })).rejects.toThrow('Declare the API you mean')
  })
})

describe('no false match', () => {
  it('comes of a rule on a missing or ill-shaped value', async () => {
    legacy.handler = () => ({ id: crypto.randomUUID() })
    candidate.handler = ({ url }) =>
      ({ good: { id: crypto.randomUUID() }, missing: {}, null: { id: null }, bad: { id: 'x' } })[url.split('?')[1]]
    for (const kind of ['good', 'missing', 'null', 'bad']) await call(`/ruled?${kind}`)
    expect(await serve.api.settled('GET /ruled', 4)).toEqual({ match: 1, mismatch: 3 })
  })

  it('comes of a body that was too large to capture', async () => {
    legacy.handler = candidate.handler = (_, res) => res.end(Buffer.alloc(2 ** 21))
    expect(await call('/large')).toHaveLength(2 ** 21)
    expect(await serve.api.settled('GET /large', 1)).toEqual({ skipped: 1, 'too-large': 1 })
  })
})

it('only the configured systems are contacted, whatever a request or a redirect names', async () => {
  const bystander = await startSystem()
  onTestFinished(bystander.close)
  let connections = 0
  bystander.server.on('connection', () => connections++)
  const { host } = new URL(bystander.url)
  legacy.handler = candidate.handler = (_, res) => res.writeHead(302, { location: `${bystander.url}/next` }).end()

  for (const line of [`GET ${bystander.url}/redirect`, `GET //${host}/redirect`, 'GET /redirect', `CONNECT ${host}`]) {
    await sendRaw(serve.proxy, `${line} HTTP/1.1\r\nHost: ${host}\r\nConnection: close\r\n\r\n`)
  }
  expect(await serve.api.settled('GET /redirect', 2)).toEqual({ match: 2 })
  expect(await serve.api.settled('GET /:id/redirect', 1)).toEqual({ match: 1 })
  expect(connections).toBe(0)
})
