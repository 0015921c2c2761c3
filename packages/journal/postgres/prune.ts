import { setTimeout as sleep } from 'node:timers/promises'
import type { ClientBase } from 'pg'
import { runOn } from '../../database/postgres/connection.js'
import { CLOCK } from '../../database/postgres/row-text.js'
import { firstColumn } from '../../database/run.js'
import { healthOf } from './health.js'
import { alter } from './install.js'
import { SCHEMA } from './schema.js'

const POLL_MS = 200

/** The open transactions that have logged something. */
const LOGGING = `SELECT virtualtransaction FROM pg_locks WHERE relation = '${SCHEMA}.log'::regclass
  AND mode = 'RowExclusiveLock' AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`

/** Deletes entries past their retention. Any role may call it, with or without a journal. */
export async function pruneJournal(client: ClientBase): Promise<void> {
  const run = runOn(client)
  if (await healthOf(run)) await run(`SELECT ${SCHEMA}.prune()`)
}

/** Stops the logging and deletes every entry. It waits for open transactions, whose entries show only once they end. */
export async function clearJournal(client: ClientBase): Promise<void> {
  const run = runOn(client)
  const health = await healthOf(run)
  if (!health) return
  if (health.outdated) {
    // That journal has no function for this, so only its owner can do it.
    await run(`SELECT setval('${SCHEMA}.armed_until', 1)`)
    return alter(run, `${SCHEMA}.log`, `TRUNCATE ${SCHEMA}.log`)
  }
  await run(`SELECT ${SCHEMA}.clear(NULL)`)
  let open = firstColumn(await run(LOGGING))
  const [stoppedAt] = firstColumn(await run(`SELECT ${CLOCK}`))
  for (;;) {
    await run(`SELECT ${SCHEMA}.clear($1)`, [stoppedAt])
    if (open.length === 0) return
    await sleep(POLL_MS)
    open = firstColumn(await run(`${LOGGING} AND virtualtransaction = ANY ($1)`, [open]))
  }
}
