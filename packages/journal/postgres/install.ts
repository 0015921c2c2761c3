import type { ClientBase } from 'pg'
import { hasTriggers, TRIGGERS } from '../../database/postgres/access.js'
import { inTransaction, runOn } from '../../database/postgres/connection.js'
import { firstColumn, type Run } from '../../database/run.js'
import { UsageError } from '../../runtime/usage-error.js'
import { type JournalStatus, tableIsBusy } from '../state.js'
import { APPLICATION_TABLES, ARMED, CREATE_JOURNAL, createTriggers, INSTALLED, SCHEMA, TABLE_NAME } from './schema.js'

const LOCK_WAIT_MS = 200
const LOCK_ATTEMPTS = 25
const LOCK_NOT_AVAILABLE = '55P03'

/** Puts the journal on every table that lacks it. It can be run again at any time, such as after a migration. */
export async function installJournal(client: ClientBase): Promise<JournalStatus> {
  const run = runOn(client)
  const lacking = `SELECT ${TABLE_NAME} FROM ${APPLICATION_TABLES} AND NOT ${hasTriggers('c.oid')}`
  const foreign = firstColumn(await run(`${lacking} AND NOT pg_has_role(c.relowner, 'USAGE') ORDER BY 1 LIMIT 5`))
  if (foreign.length > 0) {
    throw new UsageError(
      `The journal must be installed by the owner of the tables; this role does not own ${foreign.join(', ')}`,
    )
  }
  if (!(await isInstalled(run))) await run(CREATE_JOURNAL)
  for (const table of firstColumn(await run(lacking))) await alter(run, table, createTriggers(table))
  return journalStatus(client)
}

export async function journalStatus(client: ClientBase): Promise<JournalStatus> {
  const run = runOn(client)
  const installed = await isInstalled(run)
  const tables = await run(`SELECT ${TABLE_NAME}, ${hasTriggers('c.oid')} FROM ${APPLICATION_TABLES} ORDER BY 1`)
  const uncovered = firstColumn(tables.filter(([, covered]) => covered === 'f'))
  const [[logging, entries] = []] = installed ? await run(`SELECT ${ARMED}, count(*) FROM ${SCHEMA}.entries`) : []
  const covered = tables.length - uncovered.length
  return { installed, logging: logging === 't', covered, uncovered, entries: Number(entries ?? 0) }
}

/** Takes away all that `installJournal` made. Gives false if there was nothing. */
export async function removeJournal(client: ClientBase): Promise<boolean> {
  const run = runOn(client)
  if (!(await isInstalled(run))) return false
  const tables = await run(`SELECT DISTINCT tgrelid::regclass FROM pg_trigger WHERE tgname = ANY ($1)`, [TRIGGERS])
  for (const table of firstColumn(tables)) {
    await alter(run, table, TRIGGERS.map((name) => `DROP TRIGGER IF EXISTS ${name} ON ${table}`).join('; '))
  }
  await alter(run, `${SCHEMA}.log`, `DROP SCHEMA ${SCHEMA} CASCADE`)
  return true
}

/** Deletes entries past their retention. Any role may call it, with or without a journal. */
export async function pruneJournal(client: ClientBase): Promise<void> {
  const run = runOn(client)
  if (await isInstalled(run)) await run(`SELECT ${SCHEMA}.prune()`)
}

export async function isInstalled(run: Run): Promise<boolean> {
  return firstColumn(await run(`SELECT ${INSTALLED}`))[0] === 't'
}

/** One table at a time and with short waits, so the applications never deadlock with it or queue long behind it. */
async function alter(run: Run, table: string, sql: string): Promise<void> {
  for (let attempt = 0; attempt < LOCK_ATTEMPTS; attempt++) {
    try {
      await inTransaction(run, `BEGIN; SET LOCAL lock_timeout = ${LOCK_WAIT_MS}`, () => run(sql))
      return
    } catch (error) {
      if ((error as { code?: string }).code !== LOCK_NOT_AVAILABLE) throw error
    }
  }
  throw tableIsBusy(table)
}
