import { Pool } from 'undici'
import { expect, it, onTestFinished } from 'vitest'
import { clusterOn, freshServers, isReady, metric } from '../harness/cluster.js'
import { inParallel, startSystem } from '../harness/system.js'
import { describeWith } from '../servers/describe-with.js'

const REQUESTS = 20_000

describeWith(['kafka', 'redis', 'postgres'], 'the books balance', () => {
  it('for 20,000 requests through two verifiers, one of which is killed midway', { timeout: 240_000 }, async () => {
    const legacy = await startSystem(({ url }) => ({ url }))
    const candidate = await startSystem(({ url }) => ({ url: url.endsWith('00') ? 'wrong' : url }))
    const cluster = clusterOn(await freshServers(), { legacy: legacy.url, candidate: candidate.url })
    onTestFinished(async () => {
      await cluster.close()
      legacy.close()
      candidate.close()
    })
    const apis = [{ name: 'GET /all/:id' }, { name: 'GET /some/:id', ratio: 0.5 }]
    const { api: admin } = await cluster.admin({ defaults: { maxPerSecond: 1_000_000 }, apis })
    const patient = ['--max-age', '10m']
    const [doomed, survivor, gateway] = await Promise.all([
      cluster.verifier(patient),
      cluster.verifier(patient),
      cluster.gateway(),
    ])
    const pool = new Pool(gateway.proxy)
    const send = async (method: string, path: string) => {
      const { statusCode, body } = await pool.request({ method, path })
      expect([statusCode, await body.json()]).toEqual([200, { url: path }])
    }

    // Until both are at work, killing one would prove nothing.
    await admin.declare({ name: 'GET /warm-up' })
    const replays = ({ status }) => metric(status, 'understudy_verifier_replay_seconds_count')
    await expect.poll(async () => (await isReady(doomed.status)) && isReady(survivor.status)).toBe(true)
    await expect
      .poll(async () => {
        await send('GET', '/warm-up')
        return Math.min(await replays(doomed), await replays(survivor))
      })
      .toBeGreaterThan(0)

    await inParallel(REQUESTS, 32, async (n) => {
      if (n === REQUESTS / 2) {
        expect(await replays(doomed)).toBeGreaterThan(100)
        await doomed.stop('SIGKILL')
      }
      await (n % 2 === 0 ? send('GET', `/all/${n + 100}`) : send(n % 4 === 1 ? 'GET' : 'POST', `/some/${n}`))
    })
    await pool.close()

    expect(await admin.settled('GET /all/:id', 10_000, 120_000)).toEqual({ match: 9800, mismatch: 200 })
    const sampled = await admin.settled('GET /some/:id', 5000)
    expect(sampled).toEqual({ match: 5000 - sampled.ratio, skipped: sampled.ratio, ratio: sampled.ratio })
    expect(await admin.settled('POST /some/:id', 5000)).toEqual({ skipped: 5000, 'unsafe-method': 5000 })
    expect(await admin.findings()).toMatchObject([{ place: '$.body.url', count: 200 }])
    await expect.poll(() => admin.get('/pipeline')).toMatchObject({ missingBatches: 0, unreadable: [] })
    expect(legacy.asked('/all').length + legacy.asked('/some').length).toBe(REQUESTS)
  })
})
