import type { ClientBase } from 'pg'
import { hasTriggers, TRIGGERS } from '../../database/postgres/access.js'
import { inTransaction, runOn } from '../../database/postgres/connection.js'
import { firstColumn, type Run } from '../../database/run.js'
import { UsageError } from '../../runtime/usage-error.js'
import { type JournalStatus, OUTDATED, tableIsBusy } from '../state.js'
import { type Health, healthOf } from './health.js'
import {
  APPLICATION_TABLES,
  ARMED,
  CREATE_JOURNAL,
  createTriggers,
  IS_GUARDED,
  MARKER,
  SCHEMA,
  TABLE_NAME,
} from './schema.js'

const LOCK_WAIT_MS = 200
const LOCK_ATTEMPTS = 25
const LOCK_NOT_AVAILABLE = '55P03'
const INSUFFICIENT_PRIVILEGE = '42501'
const EXPOSED = 'other roles have rights on its log, which holds the values of every table'

/** Puts the journal on every table that lacks it, and repairs or upgrades the rest. It can be run again at any time. */
export async function installJournal(client: ClientBase): Promise<JournalStatus> {
  const run = runOn(client)
  const lacking = `SELECT ${TABLE_NAME} FROM ${APPLICATION_TABLES} AND NOT ${hasTriggers('c.oid', IS_GUARDED)}`
  const foreign = firstColumn(await run(`${lacking} AND NOT pg_has_role(c.relowner, 'USAGE') ORDER BY 1 LIMIT 5`))
  if (foreign.length > 0) {
    throw new UsageError(
      `The journal must be installed by the owner of the tables; this role does not own ${foreign.join(', ')}`,
    )
  }
  const health = await healthOf(run)
  if (!health || health.fault || health.outdated || health.exposed) await create(run, health)
  for (const table of firstColumn(await run(lacking))) await alter(run, table, createTriggers(table))
  await run(`SELECT ${SCHEMA}.prune()`)
  return journalStatus(client)
}

async function create(run: Run, existing: Health | undefined): Promise<void> {
  await alter(run, `${SCHEMA}.log`, CREATE_JOURNAL).catch((error) => {
    if (!existing || error.code !== INSUFFICIENT_PRIVILEGE) throw error
    throw new UsageError(
      `This role cannot repair the journal: ${error.message}. Run the command as ${existing.owner}, or as a superuser`,
    )
  })
}

export async function journalStatus(client: ClientBase): Promise<JournalStatus> {
  const run = runOn(client)
  const health = await healthOf(run)
  const tables = await run(`SELECT ${TABLE_NAME}, ${hasTriggers('c.oid')}, ${hasTriggers('c.oid', IS_GUARDED)}
    FROM ${APPLICATION_TABLES} ORDER BY 1`)
  const uncovered = firstColumn(tables.filter(([, covered]) => covered === 'f'))
  const outdated = health?.outdated || tables.some(([, covered, guarded]) => covered !== guarded)
  const [[logging, entries] = []] =
    health && !health.fault ? await run(`SELECT ${ARMED}, count(*) FROM ${SCHEMA}.entries WHERE NOT ${MARKER}`) : []
  return {
    installed: health !== undefined,
    fault: health?.fault,
    risk: outdated ? OUTDATED : health?.exposed ? EXPOSED : undefined,
    logging: logging === 't',
    covered: tables.length - uncovered.length,
    uncovered,
    entries: Number(entries ?? 0),
  }
}

/** Takes away all that `installJournal` made. Gives false if there was nothing. */
export async function removeJournal(client: ClientBase): Promise<boolean> {
  const run = runOn(client)
  const tables = await run(`SELECT DISTINCT tgrelid::regclass FROM pg_trigger WHERE tgname = ANY ($1)`, [TRIGGERS])
  if (tables.length === 0 && !(await healthOf(run))) return false
  for (const table of firstColumn(tables)) {
    await alter(run, table, TRIGGERS.map((name) => `DROP TRIGGER IF EXISTS ${name} ON ${table}`).join('; '))
  }
  await alter(run, `${SCHEMA}.log`, `DROP SCHEMA IF EXISTS ${SCHEMA} CASCADE`)
  return true
}

/** One table at a time and with short waits, so the applications never deadlock with it or queue long behind it. */
export async function alter(run: Run, table: string, sql: string): Promise<void> {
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
