import { createServer, request as forward } from 'node:http'
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest'
import { listen } from '../../packages/http/listen.js'
import { CUTOVER_HEADER } from '../../packages/rehearsal/protocol/reply.js'
import { run, SECRET } from '../harness/command.js'
import { startServe } from '../harness/serve.js'
import { describeWith } from '../servers/describe-with.js'
import { startRig } from './rig.js'

const CUT_OVER = { share: 1, override: 'For the test', maxErrorRate: 1, maxLatencyMs: 20_000 }

describeWith(['postgres', 'redis'], 'a process rehearses or serves', () => {
  let rig: Awaited<ReturnType<typeof startRig>>
  let legacy: Awaited<ReturnType<typeof rig.start>>
  const start = (library, options) => rig.start(library, { connects: false, ...options })
  beforeAll(async () => {
    rig = await startRig()
    ;[legacy] = await Promise.all([start(), run(['journal', 'install', '--database', rig.database])])
  })
  afterAll(() => rig.close())

  /** Starts `serve`, and gives a function that sends one request through it and gives the API's counts. */
  async function startGateway(candidate, ...more) {
    const flags = ['--database', rig.database, '--rehearsal-timeout', '20s', '--turn-timeout', '20s', ...more]
    const serve = await startServe({ legacy: legacy.url, candidate, flags })
    onTestFinished(() => serve.stop())
    const sent = new Map()
    return async (method, way, id, settings = { mode: 'write' }) => {
      const name = `${method} /${way}/:id`
      if (!sent.has(name)) await serve.api.declare({ name, ...settings })
      sent.set(name, (sent.get(name) ?? 0) + 1)
      const response = await fetch(`${serve.proxy}/${way}/${id}`, { method, body: method === 'POST' ? 'a body' : null })
      expect(response.status).toBe(200)
      return { body: await response.text(), counts: await serve.api.settled(name, sent.get(name)) }
    }
  }

  it.each([
    ['a write', { method: 'POST' }],
    ['a cut-over read', { headers: { [CUTOVER_HEADER]: '1' } }],
  ])('so one that has served %s refuses rehearsals, and goes on serving', async (what, request) => {
    const app = await start({})
    await fetch(`${app.url}/cached`, request)
    const id = what.split(' ').at(-1)
    expect((await app.rehearse(`/insert/${id}`)).stop).toEqual({
      reason: 'serving',
      detail: expect.stringContaining('start a second instance'),
    })
    await app.post(`/p-queue/${id}`)
    expect(await rig.effects(id)).toBe(1)
  })

  it("so one that serves commits a client's write that shares a queue with a replayed read", async () => {
    const app = await start({})
    await app.post('/healthz')
    for (const n of [1, 2, 3, 4, 5]) {
      const answers = await Promise.all([app.replay('/queued-read'), app.post(`/p-queue/shared-${n}`)])
      expect([...answers.map(({ status }) => status), await rig.effects(`shared-${n}`)]).toEqual([200, 200, 1])
    }
  })

  it('so one that has migrated and been checked rehearses, and then answers only replays and health checks', async () => {
    const app = await start({ healthPaths: ['/cached/own'] }, { atStart: 'migration' })
    for (const path of ['/healthz', '/cached']) expect((await fetch(app.url + path)).status).toBe(200)
    expect((await app.rehearse('/remember/order')).outcome).toBe('rehearsed')
    const refused = await app.post('/insert/lost')
    expect([refused.status, await refused.text()]).toEqual([503, expect.stringContaining('Start a second instance')])
    const answers = [
      fetch(`${app.url}/cached`),
      fetch(`${app.url}/healthz`),
      fetch(`${app.url}/cached/own`),
      app.replay('/cached'),
    ]
    expect((await Promise.all(answers)).map(({ status }) => status)).toEqual([503, 200, 200, 200])
    expect(await Promise.all(['seed', 'order', 'lost'].map(rig.effects))).toEqual([1, 0, 0])
  })

  it('so legacy serves what is cut over to one that rehearses, even behind a load balancer', async () => {
    const app = await start({ secret: SECRET })
    const balancer = createServer((request, response) => {
      const { method, headers, url } = request
      request.pipe(
        forward(app.url + url, { method, headers }, (answer) =>
          answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
        ),
      )
    })
    onTestFinished(() => balancer.close().closeAllConnections())
    const through = await startGateway(await listen(balancer, { host: '127.0.0.1', port: 0 }, 'port'))
    expect((await through('POST', 'remember', 'one')).counts).toEqual({ match: 1 })

    const write = await through('POST', 'p-queue', 'two', { mode: 'write', cutover: CUT_OVER })
    expect([write.counts, await rig.effects('two')]).toEqual([{ error: 1, 'fell-back': 1 }, 1])
    const read = await through('GET', 'cached', 'all', { cutover: CUT_OVER })
    expect(read.counts).toEqual({ error: 1, 'fell-back': 1 })
    expect(read.body).not.toContain(` ${app.child.pid}"`)
    // The replay is answered from the cache that the rehearsal filled.
    expect((await through('GET', 'cached/replayed', 'all', { mode: 'read' })).counts).toEqual({
      inconclusive: 1,
      'rehearsed-state': 1,
    })
  }, 180_000)

  it('so two instances do both, and each write gets the verdict that can be known', async () => {
    const [serving, rehearsing] = await Promise.all([start({ secret: SECRET }), start({ secret: SECRET })])
    const through = await startGateway(serving.url, '--rehearsal-candidate', rehearsing.url)
    const counts = async (way, settings) => (await through('POST', way, `both-${way}`, settings)).counts
    expect(await counts('insert', { mode: 'write', cutover: CUT_OVER })).toEqual({ skipped: 1, cutover: 1 })
    for (const way of ['p-queue', 'dataloader', 'polled']) expect(await counts(way)).toEqual({ match: 1 })
    expect(await counts('p-queue-wrong')).toEqual({ mismatch: 1 })
    expect(await counts('polled-wrong')).toEqual({ inconclusive: 1, 'background-work': 1 })
    for (const way of ['insert', 'p-queue', 'dataloader', 'polled']) expect(await rig.effects(`both-${way}`)).toBe(1)
  }, 180_000)
})
