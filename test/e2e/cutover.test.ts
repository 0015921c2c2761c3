import { writeFileSync } from 'node:fs'
import { Pool } from 'undici'
import { expect, it, onTestFinished } from 'vitest'
import { type AdminClient, total } from '../harness/admin-client.js'
import { clusterOn, freshServers, isReady } from '../harness/cluster.js'
import { scratchFolder } from '../harness/command.js'
import { startServe, writeConfig } from '../harness/serve.js'
import { inParallel, startSystem } from '../harness/system.js'
import { describeWith } from '../servers/describe-with.js'

const isReplay = ({ headers }) => 'x-understudy-replay' in headers
const echo = ({ url }) => ({ url })

describeWith(['kafka', 'redis', 'postgres'], 'a cutover under load, through two gateways', () => {
  it('goes to 10% and 100%, and back when the candidate fails, with no failed read and no doubled write', {
    timeout: 180_000,
  }, async () => {
    const [legacy, candidate, webhook] = await Promise.all([startSystem(echo), startSystem(echo), startSystem()])
    const cluster = clusterOn(await freshServers(), { legacy: legacy.url, candidate: candidate.url })
    onTestFinished(async () => {
      await cluster.close()
      for (const system of [legacy, candidate, webhook]) system.close()
    })
    const apis = [{ name: 'GET /accounts/:id', maxPerSecond: 100_000 }, { name: 'POST /orders' }]
    const { api: admin } = await cluster.admin({ apis }, [], { env: { UNDERSTUDY_WEBHOOK_URL: webhook.url } })
    const [verifier, ...gateways] = await Promise.all([cluster.verifier(), cluster.gateway(), cluster.gateway()])
    await expect.poll(() => isReady(verifier.status)).toBe(true)

    const pools = gateways.map(({ proxy }) => new Pool(proxy))
    const statuses = { GET: new Set(), POST: new Set() }
    let sent = 0
    let loading = true
    async function client() {
      while (loading) {
        const n = sent++
        const write = n % 5 === 0
        const request = write
          ? { method: 'POST', path: '/orders', body: `${n}` }
          : { method: 'GET', path: `/accounts/${n}` }
        const { statusCode, body } = await pools[n % 2].request({ ...request, headers: { 'x-user': `${n % 1009}` } })
        await body.dump()
        statuses[request.method].add(statusCode)
      }
    }
    const load = inParallel(8, 8, client)
    /** The share of the next thousand requests that the candidate serves. */
    async function observedShare() {
      const from = [legacy.seen.length, candidate.seen.length]
      const served = () =>
        [legacy, candidate].map(({ seen }, side) => seen.slice(from[side]).filter((each) => !isReplay(each)).length)
      await expect.poll(() => served()[0] + served()[1]).toBeGreaterThan(1000)
      return served()[1] / (served()[0] + served()[1])
    }
    const move = (name: string, share: number, override?: string) =>
      admin.change(name, { cutover: { share, stickyBy: { header: 'x-user' }, maxLatencyMs: 30_000, override } })

    await expect
      .poll(() => admin.api('GET /accounts/:id'), { timeout: 90_000, interval: 200 })
      .toMatchObject({ stage: 'ready' })
    await expect(move('POST /orders', 0.1)).rejects.toThrow('POST /orders is not ready')
    for (const share of [0.1, 1]) {
      await move('GET /accounts/:id', share)
      await move('POST /orders', share, 'Proven in staging')
      await expect.poll(observedShare).toBeCloseTo(share, share === 1 ? 6 : 1)
    }
    expect((await admin.get('/overview')).stages).toMatchObject({ migrated: 2 })

    const failingFrom = { at: performance.now(), request: candidate.seen.length }
    let lastServed = 0
    candidate.handler = (seen, res) => {
      if (!isReplay(seen)) lastServed = performance.now()
      return res.writeHead(500).end()
    }
    await expect.poll(async () => (await admin.get('/overview')).stages['rolled-back']).toBe(2)
    const storedAfter = performance.now() - failingFrom.at
    expect(await observedShare()).toBe(0)
    loading = false
    await load
    if (process.env.SHOW_TIMES) console.log({ backAfterMs: lastServed - failingFrom.at, storedAfter, sent })

    expect([...statuses.GET]).toEqual([200])
    expect(candidate.seen.slice(failingFrom.request).filter(({ method }) => method === 'POST').length).toBeLessThan(50)
    const orders = [...legacy.asked('/orders'), ...candidate.asked('/orders')]
      .map(({ body }) => Number(body))
      .sort((a, b) => a - b)
    expect(orders).toEqual(Array.from({ length: Math.ceil(sent / 5) }, (_, n) => n * 5))
    await expect.poll(async () => (await admin.apis()).reduce((sum, api) => sum + total(api), 0)).toBe(sent)
    expect(await admin.api('POST /orders')).toMatchObject({
      settings: { cutover: { share: 0 } },
      rolledBack: { cause: 'errors', share: 1 },
    })
    const actions = (await admin.get('/audit')).entries.map(
      ({ action, by, target }) => `${action} ${target}${by.includes('rollback') ? `, ${by}` : ''}`,
    )
    expect(actions).toEqual(
      expect.arrayContaining([
        'raise cutover GET /accounts/:id',
        'raise cutover by override POST /orders',
        'change settings POST /orders, understudy: rollback for errors',
      ]),
    )
    await expect.poll(() => webhook.seen.filter(({ body }) => body.includes('rolled back'))).toHaveLength(2)
  })
})

/** Both systems refuse three orders in ten, until the candidate is broken. */
async function refusingSystems() {
  const handler = ({ body, url }, res) =>
    Number(body) % 10 < 3 && url === '/orders' ? res.writeHead(422).end() : { fee: 1 }
  const [legacy, candidate] = await Promise.all([startSystem(handler), startSystem(handler)])
  onTestFinished(() => void [legacy, candidate].map((system) => system.close()))
  return { legacy, candidate }
}
const REFUSING = { apis: [{ name: 'POST /orders' }, { name: 'GET /fee', retry: { attempts: 1, delayMs: 0 } }] }

async function rollsBack({ legacy, candidate }, start: () => Promise<{ proxy: string; api: AdminClient }>) {
  let { proxy, api } = await start()
  const order = (n: number) => fetch(`${proxy}/orders`, { method: 'POST', body: `${n}` }).then((got) => got.text())
  await inParallel(200, 4, order)
  await api.settled('POST /orders', 200)
  await api.change('POST /orders', { cutover: { share: 1, maxLatencyMs: 30_000, override: 'A trial' } })
  ;({ proxy, api } = await start())
  await inParallel(200, 4, order)
  expect([legacy.seen.length, candidate.seen.length]).toEqual([200, 200])

  candidate.handler = ({ url }, res) => (url === '/orders' ? res.writeHead(403).end() : { fee: 2 })
  await inParallel(80, 1, order)
  expect(candidate.seen.length).toBeLessThan(250)
  const detail = expect.stringMatching(/^It answered \d+ of the last 40 requests with a 4xx. Legacy's share is 30%.$/)
  await expect.poll(() => api.api('POST /orders')).toMatchObject({ rolledBack: { cause: 'refusals', detail } })

  await api.change('GET /fee', { cutover: { share: 1, compare: true, maxLatencyMs: 30_000, override: 'A trial' } })
  const fee = async () => (await (await fetch(`${proxy}/fee`)).json()).fee
  await expect.poll(fee).toBe(2)
  await expect.poll(fee).toBe(1)
  await expect
    .poll(() => api.api('GET /fee'))
    .toMatchObject({ stage: 'rolled-back', rolledBack: { cause: 'mismatches' } })
  expect((await api.get('/audit')).entries[0].by).toBe('understudy: rollback for mismatches')
}
const ROLLS_BACK = "rolls back on refusals above legacy's share, which outlasts a restart, and on mismatches"

it(`serve ${ROLLS_BACK}`, { timeout: 180_000 }, async () => {
  const systems = await refusingSystems()
  const options = { legacy: systems.legacy.url, candidate: systems.candidate.url, data: scratchFolder() }
  let serve: Awaited<ReturnType<typeof startServe>> | undefined
  onTestFinished(() => serve?.stop())
  await rollsBack(systems, async () => {
    await serve?.stop()
    serve = await startServe({ ...options, config: REFUSING })
    return serve
  })
})

describeWith(['kafka', 'redis', 'postgres'], 'a cluster', () => {
  it(ROLLS_BACK, { timeout: 180_000 }, async () => {
    const systems = await refusingSystems()
    const cluster = clusterOn(await freshServers(), { legacy: systems.legacy.url, candidate: systems.candidate.url })
    onTestFinished(() => cluster.close())
    const { api } = await cluster.admin(REFUSING)
    await cluster.verifier()
    // The second gateway has never seen legacy answer.
    await rollsBack(systems, async () => ({ api, proxy: (await cluster.gateway()).proxy }))
  })
})

it('serve lists a build that is deployed after cutover, and calls it unproven', { timeout: 120_000 }, async () => {
  let [build, status] = ['b3', 200]
  const answer = ({ url }) => ({ url })
  const [legacy, candidate] = await Promise.all([
    startSystem(answer),
    startSystem((seen, res) => {
      res.setHeader('x-build', build).statusCode = status
      return answer(seen)
    }),
  ])
  onTestFinished(() => void [legacy, candidate].map((system) => system.close()))
  const name = 'GET /accounts/:id'
  const serve = await startServe({ legacy: legacy.url, candidate: candidate.url, config: { apis: [{ name }] } })
  onTestFinished(() => serve.stop())
  const { id } = await serve.api.api(name)
  const ask = (total: number) => inParallel(total, 1, (n) => fetch(`${serve.proxy}/accounts/${n}`))
  const view = () => serve.api.get(`/apis/${id}`)
  await serve.api.call('PUT', `/apis/${id}/criteria`, { maxMismatchRate: 0.2 })
  await ask(20)
  await expect.poll(view).toMatchObject({ stage: 'ready', counts: { match: 20 } })
  await serve.api.change(name, { cutover: { share: 1, maxLatencyMs: 30_000 } })

  build = 'b4'
  await ask(10)
  const onB4 = { standing: { build: 'b4' }, readiness: { state: 'unproven' } }
  await expect.poll(view).toMatchObject({ ...onB4, builds: [{ build: 'b4' }, { build: 'b3' }] })
  expect((await serve.api.get('/overview')).states).toMatchObject({ ready: 0, unproven: 1 })
  const report = await serve.api.post('/reports', { apiId: id, zone: 'UTC' })
  expect(JSON.stringify(await serve.api.get(`/reports/${report.id}`))).toMatch(/unproven.*b4.*none was compared/)

  ;[build, status] = ['b5', 500]
  await ask(1)
  await expect.poll(view).toMatchObject({ standing: { build: 'b5', error: 1 }, readiness: { state: 'unproven' } })
})

it('serve cuts over from its file only with readiness or a reason, compares with legacy if asked, and can try again', async () => {
  const [legacy, candidate] = await Promise.all([startSystem(() => ({ fee: 1 })), startSystem(() => ({ fee: 2 }))])
  onTestFinished(() => void [legacy, candidate].map((system) => system.close()))
  const config = (cutover: object) => ({ apis: [{ name: 'GET /fee', cutover }] })
  const serve = await startServe({ legacy: legacy.url, candidate: candidate.url, config: config({ share: 0 }) })
  const fee = async () => (await (await fetch(`${serve.proxy}/fee`)).json()).fee

  writeFileSync(serve.configFile, JSON.stringify(config({ share: 1 })))
  await serve.printed(/GET \/fee is not ready.* The settings stay as they were/)
  writeConfig(config({ share: 1, compare: true, override: 'A trial' }), serve.configFile)
  await expect.poll(() => serve.api.api('GET /fee')).toMatchObject({ stage: 'migrated' })
  await expect.poll(fee).toBe(2)
  await expect.poll(() => legacy.seen.filter(isReplay)).toHaveLength(1)
  await expect.poll(() => serve.api.findings()).toMatchObject([{ place: '$.body.fee' }])
  expect(
    (await serve.api.get(`/findings/${(await serve.api.findings())[0].id}`)).examples[0].differences,
  ).toMatchObject([{ legacy: '1', candidate: '2' }])

  const healthy = candidate.handler
  candidate.handler = (_, res) => void res.destroy()
  await inParallel(6, 1, async () => expect(await fee()).toBe(1))
  await expect.poll(() => serve.api.api('GET /fee')).toMatchObject({ stage: 'rolled-back' })
  candidate.handler = healthy
  await serve.api.change('GET /fee', { cutover: { share: 1, override: 'Mended' } })
  await expect.poll(fee).toBe(2)
})
