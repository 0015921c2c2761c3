import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest'
import { proxyTarget } from '../../packages/gateway/writes/proxy-target.js'
import { forward } from '../../packages/http/forward.js'
import { connectionsTo } from '../../packages/http/pool.js'
import { parseOrigin } from '../../packages/model/traffic/origin.js'
import { deriveKeys } from '../../packages/secret/keys.js'
import { keys, openRig, type Rig } from '../db-proxy/rig.js'
import { launch } from '../harness/command.js'
import { startServe } from '../harness/serve.js'
import { type System, startSystem } from '../harness/system.js'
import { describeWith } from '../servers/describe-with.js'
import { listen } from '../writes/setup.js'
import { fixture, isolating, startIsolated } from './rig.js'

const SHOP = [process.execPath, fixture('shop.mjs')]
const SCHEMA = 'CREATE TABLE orders (name text PRIMARY KEY, state text)'

describeWith(['postgres', 'unshare'], 'a gateway and a shop that charges with fetch', () => {
  let payments: System
  let rig: Rig
  let legacy: string
  let unconfined: string
  let isolated: Awaited<ReturnType<typeof startIsolated>>

  async function startShop(env) {
    const shop = launch([], { program: SHOP, env: { PORT: '0', PAYMENTS: payments.url, ...env } })
    return `http://127.0.0.1:${(await shop.printed(/Listening on (\d+)\n/))[1]}`
  }

  beforeAll(async () => {
    payments = await startSystem((_, response) => response.end('paid'))
    const answers = { [new URL(payments.url).host]: { body: 'paid' } }
    rig = await openRig({ schema: SCHEMA, mode: 'journal', outbound: { answers } })
    ;[legacy, unconfined, isolated] = await Promise.all([
      startShop({ NAME: 'legacy', DATABASE_URL: rig.direct }),
      startShop({ DATABASE_URL: rig.url, HTTP_PROXY: rig.proxy.url, HTTPS_PROXY: rig.proxy.url }),
      startIsolated(isolating(rig.direct, SHOP, ['--db-proxy', rig.proxy.url]), '/', {
        env: { NAME: 'candidate', PAYMENTS: payments.url },
      }),
    ])
  })
  afterAll(async () => {
    payments.close()
    await rig.close()
  })

  const charges = () => payments.seen.splice(0).map(({ body }) => body.toString())

  /** Rehearses one order, and says in a word how it went. */
  async function rehearse(instance, options = {}, secret = keys) {
    const target = proxyTarget(
      { candidate: parseOrigin(instance, ''), dbProxy: rig.origin, ...options },
      secret,
      20_000,
    )
    const order = { method: 'POST', url: '/orders/0', headers: [], body: Buffer.alloc(0) }
    const result = await target.rehearse(order, {
      budgetMs: 20_000,
      watchMs: 0,
      isAlone: async () => true,
      reads: () => [],
    })
    await target.close()
    return result.reply?.response.body.toString() ?? result.reason
  }

  it('charges five orders five times under isolate, and matches them', async () => {
    const serve = await startServe({
      legacy,
      candidate: unconfined,
      config: { apis: [{ name: 'POST /orders/:id', mode: 'write' }] },
      flags: ['--database', rig.direct, ...isolated.flags, '--rehearsal-timeout', '20s', '--turn-timeout', '20s'],
    })
    onTestFinished(() => serve.stop())
    const orders = [1, 2, 3, 4, 5].map((n) => `/orders/${n}`)
    for (const order of orders) await (await fetch(serve.proxy + order, { method: 'POST' })).text()
    expect(await serve.api.settled('POST /orders/:id', 5)).toEqual({ match: 5 })
    expect([charges(), (await rig.db.query('SELECT FROM orders')).rowCount]).toEqual([orders, 5])
  })

  it('sends no order to an instance that only has HTTP_PROXY', async () => {
    expect([await rehearse(unconfined), charges()]).toEqual(['not-isolated', []])
  })

  it('gives nothing to execute to another instance behind the same load balancer', async () => {
    const other = await startSystem()
    const pools = [isolated.instance, other.url].map((url) => connectionsTo(parseOrigin(url, '')))
    let requests = 0
    const balancer = await listen((req, res) => forward({ connections: pools[requests++ % 2], failed() {} }, req, res))
    onTestFinished(() => Promise.all([other, balancer, ...pools].map((each) => each.close())))
    expect(await rehearse(balancer.origin)).toBe('not-isolated')
    expect(other.seen.map(({ url, body }) => [url, body.includes('orders')])).toEqual([
      ['/.understudy/isolated', false],
    ])
  })

  it('sends no order through another proxy, or under another secret', async () => {
    const otherKeys = deriveKeys('another secret of the tests')
    const rigs = await Promise.all([openRig(), openRig({ keys: otherKeys })])
    onTestFinished(() => Promise.all(rigs.map((each) => each.close())))
    expect(await rehearse(isolated.instance, { dbProxy: rigs[0].origin })).toBe('no-proxy')
    expect(await rehearse(isolated.instance, { dbProxy: rigs[1].origin }, otherKeys)).toBe('wrong-secret')
  })

  it('needs no proof from an isolated instance, even with --rehearsal-contained', async () => {
    expect([await rehearse(isolated.instance, { contained: true }), charges()]).toEqual(['ordered', []])
  })

  it("turns a client's write away while a rehearsal is open, since it would be lost", async () => {
    const { value, prediction } = await rig.rehearse(() => fetch(`${isolated.instance}/orders/6`, { method: 'POST' }))
    expect([value.status, prediction.changes]).toEqual([503, []])
  })

  it('never cuts over to it, though the gateway was not told what it is', async () => {
    const cutover = { share: 1, maxErrorRate: 1, override: 'to see that it is turned away' }
    const serve = await startServe({
      legacy,
      candidate: isolated.instance,
      config: {
        apis: [
          { name: 'GET /name', cutover },
          { name: 'POST /orders/:id', mode: 'write', cutover },
        ],
      },
    })
    onTestFinished(() => serve.stop())
    expect(await (await fetch(`${serve.proxy}/name`)).text()).toBe('legacy')
    expect(await (await fetch(`${serve.proxy}/orders/7`, { method: 'POST', body: 'x' })).text()).toBe('ordered')
    expect(await serve.api.settled('POST /orders/:id', 1)).toMatchObject({ 'fell-back': 1 })
    expect([charges(), (await rig.db.query("SELECT FROM orders WHERE name = '/orders/7'")).rowCount]).toEqual([
      ['/orders/7'],
      1,
    ])
  })
})
