import { readFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { pino } from 'pino'
import { apiId } from '../../packages/model/settings/api-name.js'
import { countAnswer } from '../../packages/model/traffic/refusals.js'
import type { Outcome } from '../../packages/model/verdicts/outcome.js'
import { lockForWriting } from '../../packages/store/sql.js'
import { openStore, type Store } from '../../packages/store/store.js'
import type { Entry } from '../../packages/store/verdicts/record.js'
import { createVerdictQueue } from '../../services/verifier/recording/verdict-queue.js'
import { freshDatabase, startPostgres } from '../servers/index.js'
import { cpuSeconds, printTable } from './measure.js'

const VERIFIERS = 16
const GATEWAYS = 9
/** About what a batch holds of 2 kB exchanges. */
const PER_RECORD = 200
/** A verifier's part of 100,000 requests a second. */
const PER_SECOND = 100_000 / VERIFIERS
/** The number of APIs, and the seconds of traffic that each verifier has waiting. */
const ROWS = [
  [20, 2],
  [200, 2],
  [200, 8],
  [2000, 8],
].slice(0, process.env.BENCH_QUICK ? 2 : 4)

/** The nth API gets 1/n of the first one's requests. One request in a hundred is a mismatch. */
function trafficOf(apiCount: number, seconds: number): Entry[] {
  const apis = Array.from({ length: apiCount }, (_, n) => `GET /api-${n}/:id`).map((name) => ({
    id: apiId(name),
    name,
  }))
  const bits = () => Math.floor(Math.random() * 2 ** 32)
  const latency = () => 2 * 50 ** Math.random()
  function outcomeOf(_: unknown, n: number): Outcome {
    const api = apis[Math.floor((apiCount + 1) ** Math.random()) - 1] as Outcome['api']
    const answer = { build: 'a', legacyMs: latency(), candidateMs: latency() }
    const at = Date.now()
    if (n % 100 > 0) return { api, at, verdict: 'match', count: 1, answer, success: bits(), answerKey: bits() }
    const sightings = [{ kind: 'value' as const, place: `$.body.field${n % 7}`, noise: false }]
    return { api, at, verdict: 'mismatch', count: 1, answer, sightings }
  }
  return Array.from({ length: (seconds * PER_SECOND) / PER_RECORD }, () => {
    const outcomes = Array.from({ length: PER_RECORD }, outcomeOf)
    const answers = new Map()
    for (const { api } of outcomes) countAnswer(answers, api.id)
    return { outcomes, legacyAnswers: [...answers].map(([api_id, counts]) => ({ api_id, ...counts })) }
  })
}

/** The verifiers' own queues all record the same amount of traffic at once, while settings are changed beside them. */
async function measure(url: string, traffic: Entry[], usedCpu: () => number) {
  const [admin, ...stores] = Array.from({ length: 1 + VERIFIERS }, () => openStore({ url, maxConnections: 1 }))
  let records = 0
  async function verify(store: Store, partition: number) {
    const queue = createVerdictQueue(store, pino({ level: 'silent' }))
    for (const { outcomes, legacyAnswers } of traffic) {
      const n = records++
      const batch = { source: `gateway-${n % GATEWAYS}`, sequence: Math.floor(n / GATEWAYS) }
      const record = queue.open({ batch, position: { stream: `topic/${partition}`, offset: n, at: 0 }, legacyAnswers })
      for (const outcome of outcomes) record.add(outcome)
      record.done()
    }
    while (queue.stats().unrecordedBytes > 0) await sleep(20)
  }
  // This lists the APIs, and gives them rows to add to.
  await verify(admin, VERIFIERS)
  const [started, cpuBefore] = [performance.now(), usedCpu()]
  let seconds = 0
  const verifying = Promise.all(stores.map(verify)).then(() => {
    seconds = (performance.now() - started) / 1000
  })
  let longestWait = 0
  while (seconds === 0) {
    const asked = performance.now()
    await admin.transaction(lockForWriting)
    longestWait = Math.max(longestWait, performance.now() - asked)
    await sleep(100)
  }
  await verifying
  const [{ counted }] = await admin.transaction((sql) =>
    sql<{ counted: number }>(`select sum(match + mismatch) as counted from counts where span = 'all'`),
  )
  if (counted !== records * PER_RECORD) throw new Error(`${counted} of ${records * PER_RECORD} requests were counted`)
  await Promise.all([admin, ...stores].map((store) => store.close()))
  // The time of a connection's process is added to the server's once it has ended.
  await sleep(500)
  const requests = VERIFIERS * traffic.length * PER_RECORD
  return [requests / seconds, requests / (usedCpu() - cpuBefore), longestWait]
}

export default async function store() {
  const postgres = await startPostgres({ fsync: 'on' })
  function usedCpu() {
    const fields = readFileSync(`/proc/${postgres.pid}/stat`, 'utf8').replace(/.*\) /, '').split(' ')
    return cpuSeconds(process.pid) + (Number(fields[13]) + Number(fields[14])) / 100
  }
  const rows: string[][] = []
  for (const [apis, seconds] of ROWS) {
    const figures = await measure(await freshDatabase(postgres.url), trafficOf(apis, seconds), usedCpu)
    rows.push([apis, seconds, ...figures].map((each) => each.toLocaleString('en', { maximumSignificantDigits: 3 })))
  }
  printTable(['APIs', 'Backlog, s', 'Requests a second', 'Per CPU second', 'Longest wait of a change, ms'], rows)
  await postgres.close()
}
