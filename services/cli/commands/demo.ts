import { randomBytes } from 'node:crypto'
import { copyFile, mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { parseOrigin } from '../../../packages/model/traffic/origin.js'
import { VERDICTS } from '../../../packages/model/verdicts/verdict.js'
import type { Sql } from '../../../packages/store/sql.js'
import type { Store } from '../../../packages/store/store.js'
import { readApis } from '../../../packages/store/verdicts/read-apis.js'
import { readExample, readFindings } from '../../../packages/store/verdicts/read-findings.js'
import { DEMO_CONFIG, startLedger } from '../../demo/systems.js'
import { ACCOUNTS, ledgerTraffic } from '../../demo/traffic.js'
import { defineCommand } from '../flags/flags.js'
import { keysFromEnvironment } from '../flags/secrets.js'
import { allRolesFlags, startAllRoles } from '../roles/all.js'
import { type Lifecycle, runUntilStopped } from '../roles/lifecycle.js'

/** The demo brings its own systems, settings and database. */
const { legacy, candidate, rehearsalCandidate, config, data, database, rehearsalTimeout, turnTimeout, ...demoFlags } =
  allRolesFlags
const VISITORS = 4
const WRITE_TIMEOUT_MS = 20_000
const TRADES = 20
const IDLE_VISIT_MS = 250
const IDLE_TRADE_MS = 2000

const SUMMARY = 'verify a small ledger against a rewrite with planted bugs'

export default defineCommand('demo', SUMMARY, demoFlags, async (flags) => {
  await runUntilStopped(flags.logLevel === 'info' ? 'warn' : flags.logLevel, async (lifecycle) => {
    console.log('Starting a brokerage ledger, its rewrite, and Understudy between them…')
    const data = await mkdtemp(join(tmpdir(), 'understudy-demo-'))
    lifecycle.manage({ close: () => rm(data, { recursive: true, force: true }) })
    const config = join(data, 'understudy.yaml')
    await copyFile(DEMO_CONFIG, config)
    process.env.UNDERSTUDY_SECRET ||= randomBytes(24).toString('hex')
    keysFromEnvironment()
    const ledger = await startLedger(process.env.UNDERSTUDY_SECRET, lifecycle.manage)
    const systems = {
      legacy: parseOrigin(ledger.legacy, 'legacy'),
      candidate: parseOrigin(ledger.candidate, 'candidate'),
      rehearsalCandidate: parseOrigin(ledger.rehearsing, 'candidate'),
    }
    const { proxy, admin, token, tokenFile, store } = await startAllRoles(lifecycle, {
      ...flags,
      // The ledger's one embedded session is slow to answer on a small machine.
      rehearsalTimeout: WRITE_TIMEOUT_MS,
      turnTimeout: WRITE_TIMEOUT_MS,
      ...systems,
      database: ledger.database,
      data,
      config,
    })

    await drive(lifecycle, proxy, store)
    console.log(`
The demo stays up, with light traffic, until Ctrl-C.
  Console    ${admin}/${tokenFile ? `#token=${token}` : ''}
  Gateway    ${proxy}
  Admin API  ${admin}/api
  Settings   ${config}

  curl -H "Authorization: Bearer ${tokenFile ? token : '$UNDERSTUDY_ADMIN_TOKEN'}" ${admin}/api/findings`)
  })
})

/** Visits every account once, prints what was found, and then keeps up light traffic. */
async function drive({ manage }: Lifecycle, proxy: string, store: Store): Promise<void> {
  const traffic = manage(ledgerTraffic(proxy))
  const next = { visit: 0, trade: 0 }
  let sent = 0
  async function repeat(act: keyof typeof next, times: number): Promise<void> {
    while (next[act] < times) {
      const requests = await traffic[act](next[act]++)
      sent += requests
    }
  }
  // Verified writes take turns, so one client makes them all.
  await Promise.all([repeat('trade', TRADES), ...Array.from({ length: VISITORS }, () => repeat('visit', ACCOUNTS))])
  while ((await verdictsIn(store)) < sent) await sleep(100)
  console.log(`\n${sent} requests went through the gateway to legacy, and were verified on the rewrite.\n`)
  console.log((await store.transaction(summarise)).join('\n'))

  const stopping = new AbortController()
  const paces = [
    ['visit', IDLE_VISIT_MS],
    ['trade', IDLE_TRADE_MS],
  ] as const
  for (const [act, ms] of paces) {
    // Each waits for the last, so that a slow machine is not overloaded and trades do not overlap.
    const pacing = (async (): Promise<void> => {
      while (!stopping.signal.aborted) {
        await traffic[act](next[act]++).catch(() => {})
        await sleep(ms, undefined, stopping).catch(() => {})
      }
    })()
    manage({ close: () => pacing })
  }
  manage({ close: () => stopping.abort() })
}

async function verdictsIn(store: Store): Promise<number> {
  const apis = await store.transaction((sql) => readApis(sql, true))
  return apis.flatMap(({ counts }) => Object.values(counts)).reduce((sum, count) => sum + count, 0)
}

/** The counts of every API, then each finding with one example, as lines for a terminal. */
async function summarise(sql: Sql): Promise<string[]> {
  const apis = await readApis(sql, true)
  const verdicts = VERDICTS.filter((verdict) => apis.some(({ counts }) => counts[verdict] > 0))
  const width = Math.max(...apis.map(({ name }) => name.length))
  const row = (name: string, cells: (string | number)[]): string =>
    name.padEnd(width) + cells.map((cell) => String(cell).padStart(14)).join('')
  const lines = [row('API', verdicts)]
  for (const { name, counts } of apis) {
    const cells = verdicts.map((verdict) => counts[verdict] || '-')
    lines.push(row(name, cells))
  }

  for (const { api, kind, place, count, examples } of await readFindings(sql, { limit: 50, offset: 0 })) {
    lines.push('', `${api}: ${kind} at ${place}, ${count} times`)
    const example = examples[0] && (await readExample(sql, examples[0].id))
    const difference = example?.differences.find((each) => each.place === place && each.kind === kind)
    if (!example || !difference) continue
    const { legacy = 'nothing', candidate = 'nothing' } = difference
    lines.push(`  ${example.request.method} ${example.request.url}: legacy ${legacy}, candidate ${candidate}`)
  }
  return lines
}
