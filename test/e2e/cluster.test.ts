import proxy from '@fastify/http-proxy'
import Fastify from 'fastify'
import { request } from 'undici'
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from 'vitest'
import { kafkaPublisher } from '../../packages/bus/kafka/publisher.js'
import { gateway } from '../../packages/gateway/plugin.js'
import type { AdminClient } from '../harness/admin-client.js'
import { clusterOn, freshServers, isReady, type Servers } from '../harness/cluster.js'
import { SECRET } from '../harness/command.js'
import { inParallel, type System, startSystem } from '../harness/system.js'
import { describeWith } from '../servers/describe-with.js'
import { recordingLog } from '../servers/recording-log.js'

describeWith(['kafka', 'redis', 'postgres'], 'separate roles on real servers', () => {
  let legacy: System
  let candidate: System
  let servers: Servers
  let cluster: ReturnType<typeof clusterOn>
  let admin: AdminClient
  let sidecar: string
  let ownGateway: ReturnType<typeof kafkaPublisher>
  const call = async (url: string, options = {}) => (await request(url, options)).body.text()

  beforeAll(async () => {
    legacy = await startSystem()
    candidate = await startSystem()
    servers = await freshServers()
    cluster = clusterOn(servers, { legacy: legacy.url, candidate: candidate.url })
    admin = (await cluster.admin({ apis: [{ name: 'GET /plain/:id' }] })).api
    ownGateway = kafkaPublisher({ ...servers.kafka, topic: `${servers.kafka.topic}.plain` }, recordingLog())
    // Publishing makes the topic, which a verifier leaves to its owner.
    await ownGateway.publish({ key: '', value: Buffer.from('{"at": 4111111111111111') })
    const [verifier, { proxy }] = await Promise.all([
      cluster.verifier(['--plain-topic', `${servers.kafka.topic}.plain`]),
      cluster.gateway(),
    ])
    sidecar = proxy
    await vi.waitUntil(() => isReady(verifier.status), { timeout: 60_000 })
  })
  afterAll(async () => {
    await Promise.all([cluster.close(), ownGateway.close()])
    legacy.close()
    candidate.close()
  })

  it('list a discovered API as off until someone switches it on', async () => {
    await call(`${sidecar}/found/1`)
    expect(await admin.settled('GET /found/:id', 1)).toEqual({ skipped: 1, off: 1 })
    expect(candidate.asked('/found')).toEqual([])
    await admin.change('GET /found/:id', { mode: 'read' })
    await expect
      .poll(async () => (await call(`${sidecar}/found/2`)) && (await admin.api('GET /found/:id')).counts.match)
      .toBeGreaterThan(0)
  })

  it('retry through Redis', async () => {
    await admin.declare({ name: 'GET /moving', retry: { attempts: 1, delayMs: 50 } })
    const normal = legacy.handler
    legacy.handler = ({ headers }) => ({ ok: 'x-understudy-replay' in headers })
    await expect
      .poll(async () => (await call(`${sidecar}/moving`)) && (await admin.api('GET /moving')).reasons['after-retry'])
      .toBeGreaterThan(0)
    legacy.handler = normal
  })

  it('verify the routes of a Fastify app with the plugin, its own and those it proxies', async () => {
    await admin.declare({ name: 'GET /proxied/:id' })
    await admin.declare({ name: 'POST /own/:name', mode: 'read' })
    const app = Fastify()
    onTestFinished(() => app.close())
    await app.register(gateway, {
      kafka: servers.kafka,
      redis: servers.redis.url,
      redisPrefix: servers.redis.prefix,
      secret: SECRET,
    })
    await app.register(proxy, { upstream: legacy.url, prefix: '/proxied', rewritePrefix: '/proxied' })
    app.post('/own/:name', async () => ({ ok: true }))
    app.get('/users/:login', async () => ({ ok: true }))
    const url = await app.listen({ host: '127.0.0.1', port: 0 })

    await inParallel(50, 4, (n) => call(`${url}/proxied/${n}`))
    await call(`${url}/own/a`, { method: 'POST', headers: { 'content-type': 'application/json' }, body: '{ "q": 1 }' })
    await call(`${url}/users/someone`)
    expect(await admin.settled('GET /proxied/:id', 50)).toEqual({ match: 50 })
    expect(await admin.settled('POST /own/:name', 1)).toEqual({ match: 1 })
    expect(String(candidate.asked('/own')[0].body)).toBe('{ "q": 1 }')
    expect(await admin.settled('GET /users/:login', 1)).toEqual({ skipped: 1, off: 1 })
  })

  it("verify JSON exchanges from a team's own topic, under the same controls", async () => {
    const exchange = (method: string, body: string, at = Date.now()) =>
      JSON.stringify({
        at,
        request: { method, url: '/plain/1' },
        response: { status: 200, headers: { 'Content-Type': 'application/json' }, body },
      })
    const records = [
      exchange('GET', '{"ok":true}'),
      exchange('GET', '{"ok":false}'),
      exchange('GET', '{}', Date.now() - 3_600_000),
      exchange('DELETE', '{}'),
    ]
    for (const [key, value] of records.entries()) await ownGateway.publish({ key: `${key}`, value: Buffer.from(value) })
    expect(await admin.settled('GET /plain/:id', 3)).toEqual({ match: 1, mismatch: 1, skipped: 1, expired: 1 })
    expect(await admin.settled('DELETE /plain/:id', 1)).toEqual({ skipped: 1, 'unsafe-method': 1 })
    await expect
      .poll(() => admin.get('/pipeline'))
      .toMatchObject({ unreadable: [{ cause: 'not JSON in UTF-8', count: 1 }] })
  })
})
