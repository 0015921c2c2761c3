import { execFile } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { realpathSync } from 'node:fs'
import { dirname, join } from 'node:path'
import pg from 'pg'
import { proxyControl } from '../../packages/gateway/writes/proxy-control.js'
import { installJournal } from '../../packages/journal/postgres/install.js'
import { parseOrigin } from '../../packages/model/traffic/origin.js'
import { openPrediction } from '../../packages/rehearsal/protocol/reply.js'
import { deriveKeys } from '../../packages/secret/keys.js'
import { startDbProxy } from '../../services/db-proxy/db-proxy.js'
import { SECRET } from '../harness/command.js'
import { freshDatabase, programOf } from '../servers/index.js'
import { connect, LEDGER } from '../writes/setup.js'

export const keys = deriveKeys(SECRET)
const quiet = { info() {}, warn() {}, error() {} }

export type Rig = Awaited<ReturnType<typeof openRig>>

/** A database with a proxy before it, and the part of a gateway that opens and finishes rehearsals. */
export async function openRig({ schema = LEDGER, mode = 'statements', ...options } = {}) {
  const direct = await freshDatabase()
  const db = await connect(direct)
  await db.query(schema)
  if (mode === 'journal') await installJournal(db)
  const proxy = await startDbProxy({ database: direct, host: '127.0.0.1', port: 0, keys, log: quiet, ...options })
  const origin = parseOrigin(proxy.url, 'proxy')
  const url = direct.replace(/:\d+\//, `:${origin.port}/`)
  const control = proxyControl(origin, keys, 30_000)
  const clients = []
  return {
    direct,
    db,
    proxy,
    origin,
    url,
    control,
    async client(config = {}) {
      const client = new pg.Client({ connectionString: url, ...config }).on('error', () => {})
      await client.connect()
      clients.push(client)
      return client
    },
    /** Runs `act` in a rehearsal. Gives the proxy's answer, with what `act` returned or threw. */
    async rehearse(act, budgetMs = 20_000) {
      const turn = randomUUID()
      const [opened] = await control.send('open', { turn, budgetMs, watchMs: 2000 })
      if (opened.outcome !== 'open') return opened
      const seen = await act().then(
        (value) => ({ value }),
        (error) => ({ error }),
      )
      const [answer, sealed] = await control.send('finish', { turn, alone: true, accepted: true })
      return { ...answer, ...seen, prediction: sealed && openPrediction(keys, turn, sealed) }
    },
    async close() {
      await Promise.all([db, ...clients].map((client) => client.end()))
      await Promise.all([control.close(), proxy.close()])
    },
  }
}

/** Runs one of PostgreSQL's own programs, and gives its output whether or not it fails. */
export function postgresProgram(name, args, { input = '', env = {} } = {}) {
  const program = join(dirname(realpathSync(programOf('postgres'))), name)
  return new Promise((resolve) => {
    const options = { env: { PATH: process.env.PATH, ...env } }
    const child = execFile(program, args, options, (error, stdout, stderr) =>
      resolve({ failed: !!error, stdout, stderr }),
    )
    child.stdin.on('error', () => {}).end(input)
  })
}

export function psql(url, input, env) {
  return postgresProgram('psql', ['--no-psqlrc', '--no-password', '--tuples-only', '--no-align', url], { input, env })
}
