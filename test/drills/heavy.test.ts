import { readFileSync } from 'node:fs'
import { request } from 'undici'
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from 'vitest'
import type { AdminClient } from '../harness/admin-client.js'
import { clusterOn, freshServers, isReady, metric } from '../harness/cluster.js'
import { inParallel } from '../harness/system.js'
import { describeWith } from '../servers/describe-with.js'
import { freePort } from '../servers/index.js'
import { startSystems } from './load.js'
import { PATIENT } from './rig.js'

const ROW = '{"id":1234567,"symbol":"ALFA","quantity":100,"memo":"a line of an account statement, at its usual length"}'
const rows = (bytes: number, first = ROW) => Buffer.from(`[${first}${`,${ROW}`.repeat(bytes / (ROW.length + 1) - 1)}]`)
const HUGE = rows(8 * 2 ** 20 - 1000)
const json = (res, body: Buffer) => res.setHeader('content-type', 'application/json').end(body)

describeWith(['kafka', 'redis', 'postgres'], 'a verifier under heavy exchanges', () => {
  let systems: Awaited<ReturnType<typeof startSystems>>
  let cluster: ReturnType<typeof clusterOn>
  let admin: AdminClient
  let gateway: { proxy: string; status: string }

  beforeAll(async () => {
    systems = await startSystems()
    systems.legacy.handler = ({ url }, res) => (url.startsWith('/huge') ? json(res, HUGE) : {})
    cluster = clusterOn(await freshServers(), systems.urls)
    const apis = ['hangs', 'healthy', 'grows', 'huge-equal', 'huge-spelt', 'huge-wrong', 'huge-dead']
    admin = (await cluster.admin({ apis: apis.map((name) => ({ name: `GET /${name}/:id` })) })).api
    gateway = await cluster.gateway(['--buffer-limit', '1024'])
    await vi.waitUntil(() => metric(gateway.status, 'understudy_gateway_settings_version'), PATIENT)
  })
  afterAll(async () => {
    await cluster.close()
    systems.legacy.close()
    systems.candidate.close()
  })

  const send = (name: string, count: number) =>
    inParallel(count, 2, async (n) => (await request(`${gateway.proxy}/${name}/${n}`)).body.arrayBuffer())

  async function startVerifier(...flags: string[]) {
    const verifier = await cluster.verifier(['--max-age', '10m', '--timeout', '5m', ...flags])
    onTestFinished(async () => void (await verifier.stop()))
    await expect.poll(() => isReady(verifier.status), PATIENT).toBe(true)
    return verifier
  }

  /** Lets a verifier loose on a backlog, and checks the most memory that it ever held. */
  async function drain(name: string, count: number, { flags = [], maxKb = 400_000 } = {}) {
    await send(name, count)
    const { child } = await startVerifier(...flags)
    const books = await admin.settled(`GET /${name}/:id`, count, PATIENT.timeout)
    if (process.platform === 'linux') {
      const [, peak] = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))
      expect.soft(Number(peak)).toBeLessThan(maxKb)
    }
    return books
  }

  it('replays other APIs while one hangs on more requests than it has places', async () => {
    const held = []
    systems.candidate.handler = ({ url }) => (url.startsWith('/hangs') ? new Promise((end) => held.push(end)) : {})
    await startVerifier('--concurrency', '8')
    await send('hangs', 40)
    await send('healthy', 100)
    await expect.poll(() => systems.candidate.asked('/healthy').length).toBe(100)
    expect(held).toHaveLength(6)

    systems.candidate.handler = () => ({})
    for (const end of held) end({})
    expect(await admin.settled('GET /hangs/:id', 40)).toEqual({ match: 40 })
    expect(await admin.settled('GET /healthy/:id', 100)).toEqual({ match: 100 })
  })

  it('bounds its memory for 64 equal bodies of 8 MiB', { timeout: 180_000 }, async () => {
    systems.candidate.handler = (_, res) => json(res, HUGE)
    expect(await drain('huge-equal', 64)).toEqual({ match: 64 })
  })

  it('bounds its memory for bodies of 8 MiB that must be parsed', { timeout: 180_000 }, async () => {
    const spelt = rows(HUGE.length, ` ${ROW}`)
    systems.candidate.handler = (_, res) => json(res, spelt)
    // It peaks at 310 to 385 MB, as the collector happens to run.
    expect(await drain('huge-spelt', 8, { maxKb: 450_000 })).toEqual({ match: 8 })
  })

  it('bounds its memory for bodies of 8 MiB that differ', { timeout: 180_000 }, async () => {
    const wrong = rows(HUGE.length, ROW.replace('ALFA', 'BRVO'))
    systems.candidate.handler = (_, res) => json(res, wrong)
    // Aligning two lists of 80,000 rows takes about 80 MB more.
    expect(await drain('huge-wrong', 8, { maxKb: 500_000 })).toEqual({ mismatch: 8 })
  })

  it("bounds its memory for 64 answers of 8 MiB where legacy's were small", { timeout: 180_000 }, async () => {
    systems.candidate.handler = (_, res) => res.writeHead(500).end(HUGE)
    expect(await drain('grows', 64)).toEqual({ mismatch: 64 })
  })

  it('bounds its memory while the candidate is dead', { timeout: 180_000 }, async () => {
    const books = await drain('huge-dead', 64, { flags: ['--candidate', `http://127.0.0.1:${await freePort()}`] })
    expect(books.unreachable + (books.backoff ?? 0)).toBe(64)
  })
})
