import { once } from 'node:events'
import { connect } from 'node:http2'
import { Readable } from 'node:stream'
import { text } from 'node:stream/consumers'
import Fastify from 'fastify'
import { afterEach, describe, expect, it } from 'vitest'
import { gatewayParts } from '../../test/harness/captures.js'
import { NodeCall } from './node-call.js'
import { createObserver } from './observer.js'

const opened: { close(): unknown }[] = []
afterEach(async () => {
  for (const each of opened.splice(0)) await each.close()
})

async function observed(handler, { before = async (_) => {}, ...options } = {}) {
  const parts = await gatewayParts({
    apis: [{ name: 'GET /*' }, { name: 'HEAD /*' }, { name: 'POST /*', mode: 'read' }],
  })
  const observer = createObserver(parts)
  await observer.settled
  const app = Fastify(options)
  app
    .addHook('onRequest', before)
    .addHook('onRequest', (request, reply, done) =>
      observer.observe(new NodeCall(request.raw, reply.raw, undefined, done)),
    )
  app.all('/*', handler)
  opened.push(app, observer)
  const url = await app.listen({ host: '127.0.0.1', port: 0 })
  async function captured() {
    await expect.poll(parts.bus.exchanges).toHaveLength(1)
    return parts.bus.exchanges()[0]
  }
  return { url, captured }
}
const post = (url: string) =>
  fetch(url, { method: 'POST', body: '{"a": 1}', headers: { 'content-type': 'application/json' } })

describe("the capture of an app's own response", () => {
  it('holds the bytes of both sides, and every header', async () => {
    const { url, captured } = await observed((request, reply) =>
      reply.code(201).header('set-cookie', ['a=1', 'b=2']).send(request.body),
    )
    expect(await (await post(url)).json()).toEqual({ a: 1 })
    const { request, response } = await captured()
    expect([String(request.body), response.status, String(response.body)]).toEqual(['{"a": 1}', 201, '{"a":1}'])
    expect(response.headers.join()).toContain('set-cookie,a=1,set-cookie,b=2')
  })

  it('holds a request body that arrived during an earlier hook', async () => {
    const before = (request) => expect.poll(() => request.raw.complete).toBe(true)
    const { url, captured } = await observed(async (request) => request.body, { before })
    expect(await (await post(url)).json()).toEqual({ a: 1 })
    expect(String((await captured()).request.body)).toBe('{"a": 1}')
  })

  it('holds a streamed response', async () => {
    const { url, captured } = await observed((_, reply) =>
      reply.type('text/plain').send(Readable.from(['가', Buffer.from('b')])),
    )
    expect(await (await fetch(url)).text()).toBe('가b')
    expect((await captured()).response).toMatchObject({
      headers: ['content-type', 'text/plain'],
      body: Buffer.from('가b'),
    })
  })

  it('holds what was written to the raw response, though the buffer is then reused', async () => {
    const { url, captured } = await observed((_, reply) => {
      const buffer = Buffer.from('a')
      reply.hijack().raw.writeHead(200, 'Fine', { 'X-N': 1 })
      reply.raw.write(buffer, () => reply.raw.end(buffer.fill('b').toString('hex'), 'hex'))
    })
    expect(await (await fetch(url)).text()).toBe('ab')
    expect((await captured()).response).toMatchObject({ headers: ['X-N', '1'], body: Buffer.from('ab') })
  })

  it('has no body for HEAD, whatever the handler wrote', async () => {
    const { url, captured } = await observed(async () => 'unsent')
    await fetch(url, { method: 'HEAD' })
    expect((await captured()).response.body).toHaveLength(0)
  })

  it('works over HTTP/2, in a form that can be replayed over HTTP/1.1', async () => {
    const { url, captured } = await observed(async (request) => request.body, { http2: true })
    const session = connect(url)
    const stream = session.request({
      ':method': 'POST',
      ':path': '/a',
      'content-type': 'text/plain',
      cookie: ['a=1', 'b=2'],
    })
    expect(await text(stream.end('hi'))).toBe('hi')
    session.close()
    await once(session, 'close')
    const { request, response } = await captured()
    expect(request.headers).toEqual(['host', new URL(url).host, 'content-type', 'text/plain', 'cookie', 'a=1; b=2'])
    expect([String(request.body), String(response.body)]).toEqual(['hi', 'hi'])
    expect(response.headers.join()).not.toContain(':status')
  })
})
