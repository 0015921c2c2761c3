// One part of the demo as a process of its own, for docker-compose.yml: standalone.js legacy|candidate|traffic
import { readFile } from 'node:fs/promises'
import type { Server } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import Fastify from 'fastify'
import pg from 'pg'
import { listen } from '../../packages/http/listen.js'
import { openSharedDatabase } from '../../packages/journal/shared-database.js'
import { writeVerifier } from '../../packages/write-verifier/index.js'
import { candidateLedger } from './candidate.js'
import { legacyLedger } from './legacy.js'
import { ledgerTraffic } from './traffic.js'

const VISIT_MS = 250
const TRADE_MS = 2000

function variable(name: string): string {
  const value = process.env[name]
  if (!value) throw new Error(`${name} must be set`)
  return value
}

function openPool(): pg.Pool {
  return new pg.Pool({ connectionString: variable('DEMO_DATABASE'), max: 4 }).on('error', () => {})
}

async function serve(server: Server): Promise<void> {
  const address = { host: variable('UNDERSTUDY_HOST'), port: Number(process.env.DEMO_PORT ?? 3000) }
  console.log(`Listening on ${await listen(server, address, 'DEMO_PORT')}`)
}

const PARTS: Record<string, () => Promise<unknown>> = {
  async legacy() {
    const pool = openPool()
    const { rows } = await pool.query(`select to_regclass('accounts') as made`)
    // Statements that are sent together are one transaction, so the ledger is never half made.
    if (!rows[0].made) await pool.query(await readFile(new URL('ledger.sql', import.meta.url), 'utf8'))
    const shared = openSharedDatabase(variable('DEMO_DATABASE'))
    await shared.installJournal().finally(shared.close)
    await serve(legacyLedger(pool))
  },
  async candidate() {
    const candidate = candidateLedger(openPool(), Fastify().register(writeVerifier({ pg }).plugin))
    await candidate.ready()
    await serve(candidate.server)
  },
  traffic() {
    const traffic = ledgerTraffic(variable('DEMO_GATEWAY'))
    async function repeat(act: (n: number) => Promise<number>, pauseMs: number): Promise<never> {
      for (let n = 0; ; n++) {
        await act(n % 200).catch(({ code }) => console.error(`The gateway did not answer (${code})`))
        await sleep(pauseMs)
      }
    }
    return Promise.all([repeat(traffic.visit, VISIT_MS), repeat(traffic.trade, TRADE_MS)])
  },
}

const part = PARTS[process.argv[2] ?? '']
if (!part) throw new Error(`Name one of: ${Object.keys(PARTS).join(', ')}`)
await part()
