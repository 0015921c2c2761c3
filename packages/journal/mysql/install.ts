import { setTimeout as sleep } from 'node:timers/promises'
import {
  type Catalogue,
  emptySchemaCache,
  openCatalogue,
  type Schema,
  type SchemaCache,
} from '../../database/mysql/catalogue.js'
import { errnoOf } from '../../database/mysql/connection.js'
import { CLOCK, micros } from '../../database/mysql/row-text.js'
import { firstColumn, type Run } from '../../database/run.js'
import { UsageError } from '../../runtime/usage-error.js'
import { type JournalStatus, RETENTION_MS, tableIsBusy } from '../state.js'
import {
  ARMED,
  CREATE_JOURNAL,
  isCovered,
  isInstalled,
  journalTriggersOn,
  LOG,
  MANIFEST,
  SWITCH,
  triggersFor,
} from './schema.js'

const LOCK_ATTEMPTS = 5
const LOCK_PAUSE_MS = 200
const LOCK_WAIT_TIMEOUT = 1205
const DENIED = [1044, 1142, 1227, 1419]
const ENGINE_MISSING = [1286, 1290, 3161]
const PRUNED_AT_ONCE = 10_000

/** A connection of Understudy's own to the shared database. */
export interface Client {
  run: Run
  database: string
  cache: SchemaCache
}

export function catalogueOf({ run, cache, database }: Client): Promise<Catalogue> {
  return openCatalogue(run, cache, database)
}

async function currentSchema(client: Client): Promise<Schema> {
  return (await catalogueOf({ ...client, cache: emptySchemaCache() })).schema()
}

/** Puts the journal on every table that lacks it. It can be run again at any time, such as after a migration. */
export async function installJournal(client: Client): Promise<JournalStatus> {
  const { run } = client
  const { tables } = await currentSchema(client)
  // A trigger keeps the mode that it was made in. In a strict one, a value that cannot be printed would fail the write.
  await run("SET sql_mode = 'NO_ENGINE_SUBSTITUTION'")
  for (const sql of CREATE_JOURNAL) await alter(run, LOG, sql)
  for (const table of [...tables.values()].filter((each) => !isCovered(each))) {
    for (const { name } of journalTriggersOn(table)) await alter(run, table.facts.name, `DROP TRIGGER ${name}`)
    for (const { sql } of triggersFor(table)) await alter(run, table.facts.name, sql)
  }
  const names = [...tables.values()].flatMap(triggersFor).map(({ name }) => `('${name}')`)
  await run('START TRANSACTION')
  await run(`DELETE FROM ${MANIFEST}`)
  if (names.length > 0) await run(`INSERT INTO ${MANIFEST} VALUES ${names.join()}`)
  await run('COMMIT')
  return journalStatus(client)
}

export async function journalStatus(client: Client): Promise<JournalStatus> {
  const schema = await currentSchema(client)
  const installed = isInstalled(schema)
  const uncovered = [...schema.tables.values()].flatMap((table) => (isCovered(table) ? [] : [table.facts.name])).sort()
  const [[logging, entries] = []] = installed ? await client.run(`SELECT ${ARMED}, COUNT(*) FROM ${LOG}`) : []
  const covered = schema.tables.size - uncovered.length
  return { installed, logging: logging === '1', covered, uncovered, entries: Number(entries ?? 0) }
}

/** Takes away all that `installJournal` made. Gives false if there was nothing. */
export async function removeJournal(client: Client): Promise<boolean> {
  const { run } = client
  const { tables, journal } = await currentSchema(client)
  const triggers = [...tables.values()].flatMap((table) =>
    journalTriggersOn(table).map(({ name }) => ({ table, name })),
  )
  if (journal.size + triggers.length === 0) return false
  // Without the tables, a trigger that this user cannot see would make every write fail.
  const listed = journal.has(MANIFEST) ? firstColumn(await run(`SELECT name FROM ${MANIFEST}`)) : []
  for (const { table, name } of triggers) await alter(run, table.facts.name, `DROP TRIGGER ${name}`)
  const seen = new Set(triggers.map(({ name }) => name))
  for (const name of listed.filter((each) => !seen.has(each)))
    await alter(run, 'a table', `DROP TRIGGER IF EXISTS ${name}`)
  await alter(run, LOG, `DROP TABLE IF EXISTS ${LOG}, ${SWITCH}, ${MANIFEST}`)
  return true
}

/** Deletes entries past their retention, if there is a journal. */
export async function pruneJournal(client: Client): Promise<void> {
  const { run } = client
  if (!isInstalled(await (await catalogueOf(client)).schema())) return
  const cutoff = `${CLOCK} - ${micros(RETENTION_MS)}`
  while ((await run(`SELECT 1 FROM ${LOG} WHERE at < ${cutoff} LIMIT 1`)).length > 0) {
    // At this level it locks no gap in which an application might want to log.
    await run('SET TRANSACTION ISOLATION LEVEL READ COMMITTED')
    await run(`DELETE FROM ${LOG} WHERE at < ${cutoff} ORDER BY at, id LIMIT ${PRUNED_AT_ONCE}`)
  }
  // All or nothing: a hole in a MyISAM table would make appending wait for its readers.
  const [unused] = firstColumn(await run(`SELECT MAX(armed_until) < ${cutoff} FROM ${SWITCH}`))
  if (unused === '1') await run(`DELETE LOW_PRIORITY FROM ${SWITCH}`)
}

/** A lock is waited for in steps of a second, the least that the server allows, so the applications get their turns. */
async function alter(run: Run, table: string, sql: string): Promise<void> {
  for (let attempt = 0; attempt < LOCK_ATTEMPTS; attempt++) {
    try {
      await run(sql)
      return
    } catch (error) {
      const errno = errnoOf(error) ?? 0
      const { message } = error as Error
      if (DENIED.includes(errno)) {
        throw new UsageError(`The journal needs a user who may create and drop tables and triggers: ${message}`)
      }
      if (ENGINE_MISSING.includes(errno)) throw new UsageError(`The journal needs one MyISAM table: ${message}`)
      if (errno !== LOCK_WAIT_TIMEOUT) throw error
      await sleep(LOCK_PAUSE_MS)
    }
  }
  throw tableIsBusy(table)
}
