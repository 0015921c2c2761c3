import { expect, vi } from 'vitest'
import { total } from '../harness/admin-client.js'
import { clusterOn, isReady, metric, type Servers } from '../harness/cluster.js'
import { type Load, numberOf, startLoad, startSystems } from './load.js'

/** Long enough for Kafka to start again on a busy machine. */
export const PATIENT = { timeout: 120_000, interval: 100 }

/** Repeats `check` until it passes. Unlike `expect.poll`, it works in tests that run side by side. */
export const eventually = (check: () => unknown) => vi.waitFor(check, PATIENT)

/** One installation, which the drills break and mend one after another. */
export async function startRig(servers: Servers) {
  const { legacy, candidate, urls } = await startSystems()
  const cluster = clusterOn(servers, urls)
  const launch = {
    admin: (env = {}) => cluster.admin(undefined, [], { env }),
    verifier: (env = {}) => cluster.verifier(['--max-age', '10m', '--timeout', '5s'], { env }),
    gateway: (env = {}) => cluster.gateway([], { env }),
  }
  const [admin, verifier, gateway] = await Promise.all([launch.admin(), launch.verifier(), launch.gateway()])
  const roles = { admin, verifier, gateway }
  await vi.waitUntil(() => isReady(verifier.status), PATIENT)
  let drills = 0
  let seen = 0
  let load: Load | undefined

  const counted = async () => (await roles.admin.api.apis()).reduce((sum, api) => sum + total(api), 0)
  const versionOf = (role: 'gateway' | 'verifier') => metric(roles[role].status, `understudy_${role}_settings_version`)

  /** Makes a change through the admin API, and waits until the gateway and the verifier have it. */
  async function inForce(change: () => Promise<unknown>) {
    const before = Math.max(await versionOf('gateway'), await versionOf('verifier'))
    await change()
    for (const role of ['gateway', 'verifier'] as const) {
      await vi.waitUntil(async () => (await versionOf(role)) > before, 10_000)
    }
  }

  /**
   * Runs `fault` under load on an API of its own. Then checks that no client saw a failure, that new requests are
   * verified, and that every request since the rig began is counted once. `fault` may give the number of requests that
   * it made itself.
   */
  async function drill(fault: (load: Load, name: string) => Promise<unknown>) {
    const prefix = `/drill-${String.fromCharCode(97 + drills++)}`
    const name = `GET ${prefix}/:id`
    await inForce(() => roles.admin.api.declare({ name }))
    const running = startLoad(() => roles.gateway.proxy, prefix)
    load = running
    const replayedPast = (n: number) => candidate.asked(prefix).filter(({ url }) => numberOf(url) > n).length
    try {
      await eventually(() => expect(replayedPast(0)).toBeGreaterThan(10))
      const own = await fault(running, name)
      seen += typeof own === 'number' ? own : 0
      const mended = running.sent()
      await eventually(() => expect(replayedPast(mended)).toBeGreaterThan(20))
    } finally {
      seen += (await running.stop()).sent
    }
    const { sent, failures, counts } = await running.stop()
    expect(failures).toEqual([])
    expect(legacy.asked(prefix)).toHaveLength(sent)
    await eventually(async () => expect(await counted()).toBeGreaterThanOrEqual(seen))
    expect(await counted()).toBe(seen)
    await eventually(async () => expect(await roles.admin.api.get('/pipeline')).toMatchObject({ missingBatches: 0 }))
    const books = await roles.admin.api.settled(name, 0)
    expect(await roles.admin.api.findings(name)).toMatchObject([{ place: '$.body.url', count: books.mismatch }])
    return { books, sent, faultless: counts }
  }

  /** A drill in which every single request is still verified. */
  async function losesNothing(fault: (load: Load, name: string) => Promise<unknown>) {
    const { books, faultless } = await drill(fault)
    expect(books).toEqual(faultless)
  }

  /** Starts a role's successor, and drains the old one, as a rolling update does. */
  async function roll(role: keyof typeof roles, env = {}) {
    const old = roles[role]
    Object.assign(roles, { [role]: await launch[role](env) })
    await load?.turnOver()
    expect(await old.stop()).toBe(0)
  }

  return {
    legacy,
    candidate,
    bus: servers.kafka,
    cluster,
    launch,
    roles,
    inForce,
    drill,
    losesNothing,
    roll,
    async close() {
      await cluster.close()
      legacy.close()
      candidate.close()
    },
  }
}
export type Rig = Awaited<ReturnType<typeof startRig>>
