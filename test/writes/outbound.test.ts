import { createSocket } from 'node:dgram'
import { once } from 'node:events'
import http from 'node:http'
import http2 from 'node:http2'
import https from 'node:https'
import { createRequire } from 'node:module'
import net from 'node:net'
import { text } from 'node:stream/consumers'
import { Redis } from 'ioredis'
import { Agent, request } from 'undici'
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest'
import { describeWith } from '../servers/describe-with.js'
import { freshRedis } from '../servers/index.js'
import { type Candidate, listen, startCandidate } from './setup.js'

const nodePost = (module, url) =>
  new Promise((resolve, reject) => {
    module
      .request(url, { method: 'POST' }, async (answer) => resolve([answer.statusCode, await text(answer)]))
      .on('error', reject)
      .end('hello')
  })

const CLIENTS = {
  fetch: (url) =>
    fetch(url, { method: 'POST', body: 'hello' }).then(async (answer) => [answer.status, await answer.text()]),
  undici: (url) =>
    request(url, { method: 'POST', body: 'hello' }).then(async (answer) => [
      answer.statusCode,
      await answer.body.text(),
    ]),
  'node:http': (url) => nodePost(http, url),
}

describeWith(['postgres', 'redis'], "a rehearsal's network traffic", () => {
  const received = []
  const servers = {}
  let candidate: Candidate
  beforeAll(async () => {
    for (const name of ['blocked', 'canned', 'allowed']) {
      servers[name] = await listen((_, response) => response.end(String(received.push(name) && 'real')))
    }
    const host = (name) => new URL(servers[name].origin).host
    candidate = await startCandidate({
      outbound: { allow: [host('allowed')], answers: { [host('canned')]: { status: 202, body: { ok: 1 } } } },
    })
  })
  afterAll(async () => {
    for (const server of Object.values(servers)) server.close()
    await candidate.close()
  })

  it.each(Object.entries(CLIENTS))('through %s is blocked, canned or allowed, and recorded', async (_, post) => {
    const urls = Object.values(servers).map(({ origin }) => `${origin}/mail?to=1`)
    for (const url of urls) await post(url)
    received.length = 0
    const { value, outbound } = await candidate.rehearse(async () => [
      await post(urls[0]),
      await post(urls[1]),
      await post(urls[2]),
    ])
    expect(value).toEqual([
      [503, expect.any(String)],
      [202, '{"ok":1}'],
      [200, 'real'],
    ])
    expect(outbound).toEqual([
      { method: 'POST', url: urls[0], outcome: 'blocked', body: 'hello' },
      { method: 'POST', url: urls[1], outcome: 'canned', body: 'hello' },
      { method: 'POST', url: urls[2], outcome: 'allowed' },
    ])
    expect(received).toEqual(['allowed'])
    expect(await post(urls[2])).toEqual([200, 'real'])
  })

  it('over HTTPS is answered without a handshake', async () => {
    const url = servers.canned.origin.replace('http', 'https')
    const { value } = await candidate.rehearse(async () => [await nodePost(https, url), await CLIENTS.fetch(url)])
    expect(value).toEqual(Array(2).fill([202, '{"ok":1}']))
  })

  it('through a dispatcher of its own stops it', async () => {
    const dispatcher = new Agent()
    onTestFinished(() => dispatcher.destroy())
    const post = () => request(servers.blocked.origin, { dispatcher, method: 'POST' }).then(({ body }) => body.text())
    await post()
    received.length = 0
    expect((await candidate.rehearse(post)).stop.reason).toBe('network-write')
    await post()
    expect(received).toEqual(['blocked'])
  })

  it.each([
    ['a command', (redis, key) => redis.incr(key)],
    ['a command that is not awaited', (redis, key) => void redis.incr(key)],
    ['a pipeline', (redis, key) => redis.pipeline().incr(key).incr(key).exec()],
    ['a transaction', (redis, key) => redis.multi().incr(key).exec()],
  ])('to a cache, as %s of ioredis, stops it, and the connection still serves others', async (_, write) => {
    const { url, prefix } = await freshRedis()
    const redis = new Redis(url)
    onTestFinished(() => redis.disconnect())
    const connection = await redis.client('ID')
    // As in an application that turns stack traces off for speed.
    const { stackTraceLimit } = Error
    Error.stackTraceLimit = 0
    onTestFinished(() => Object.assign(Error, { stackTraceLimit }))
    expect((await candidate.rehearse(() => write(redis, prefix))).stop.reason).toBe('network-write')
    expect([await redis.incr(prefix), await redis.client('ID')]).toEqual([1, connection])
  })

  it('through a second copy of pg stops it', async () => {
    const require = createRequire(import.meta.url)
    delete require.cache[require.resolve('pg/lib/client.js')]
    const client = new (require('pg/lib/client.js'))(candidate.url).on('error', () => {})
    const write = () => client.connect().then(() => client.query('DELETE FROM notes'))
    expect((await candidate.rehearse(write)).stop.reason).toBe('network-write')
    expect(await candidate.rows('SELECT count(*)::int FROM notes')).toEqual([[3]])
  })

  it('on a new socket, over UDP or on an HTTP/2 session stops it', async () => {
    const heard = []
    const udp = createSocket('udp4').on('message', (message) => heard.push(String(message)))
    const h2 = http2.createServer((incoming, response) => response.end(String(heard.push(incoming.url))))
    await Promise.all([once(udp.bind(0, '127.0.0.1'), 'listening'), once(h2.listen(0, '127.0.0.1'), 'listening')])
    const session = http2.connect(`http://127.0.0.1:${h2.address().port}`)
    await once(session, 'connect')
    onTestFinished(() => {
      for (const each of [session, udp, h2]) each.close()
    })
    const writes = (what) => [
      () => udp.send(what, udp.address().port, '127.0.0.1'),
      () => session.request({ ':path': what }).resume(),
    ]
    const dial = () => once(net.connect(h2.address().port, '127.0.0.1'), 'connect')
    for (const write of [dial, ...writes('/rehearsed')])
      expect((await candidate.rehearse(write)).stop.reason).toBe('network-write')
    for (const write of writes('/real')) write()
    await expect.poll(() => heard).toEqual(['/real', '/real'])
  })
})
