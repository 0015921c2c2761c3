import { setTimeout as sleep } from 'node:timers/promises'
import { total } from '../harness/admin-client.js'
import { metric } from '../harness/cluster.js'
import { pin, printTable, ROUNDS, spread, wrk } from './measure.js'
import { setStage } from './stage.js'

const CASES = [
  ['/equal.json', 'Bodies byte-equal'],
  ['/ruled.json', 'Every body compared structurally, with rules'],
]

export default async function () {
  const stage = await setStage()
  const { cluster, admin } = stage
  const [gateway, verifier] = await Promise.all([cluster.gateway(), cluster.verifier(['--max-age', '1h'])])
  await pin(0, gateway.child.pid, verifier.child.pid)
  const captured = () => metric(gateway.status, 'understudy_gateway_requests_total{fate="captured"}')
  const matched = async () => (await admin.apis()).reduce((sum, { counts }) => sum + counts.match, 0)

  /** Builds a backlog while the verifier is stopped, then times it from Kafka into the store. */
  async function drainRate(path: string) {
    const before = await captured()
    verifier.child.kill('SIGSTOP')
    await wrk(gateway.proxy + path, 4)
    await sleep(300)
    const after = await captured()
    const started = performance.now()
    verifier.child.kill('SIGCONT')
    while ((await matched()) < after) {
      const apis = await admin.apis()
      if (apis.some((api) => total(api) > api.counts.match + (api.reasons.aborted ?? 0)))
        throw new Error(JSON.stringify(apis))
      await sleep(50)
    }
    return ((after - before) * 1000) / (performance.now() - started)
  }

  const rows: string[][] = []
  for (const [path, title] of CASES as [string, string][]) {
    const rates: number[] = []
    for (let round = 0; round <= ROUNDS; round++) rates.push(await drainRate(path))
    // The first round warms up.
    rows.push([title, spread(rates.slice(1))])
  }
  printTable(['Verifier, Kafka to store, 2 kB JSON', 'Verified exchanges a second'], rows)
  await stage.close()
}
