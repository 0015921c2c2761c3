import { setTimeout as sleep } from 'node:timers/promises'
import {
  type Catalogue,
  emptySchemaCache,
  openCatalogue,
  type Schema,
  type SchemaCache,
} from '../../database/mysql/catalogue.js'
import { errnoOf } from '../../database/mysql/connection.js'
import { firstColumn, type Run } from '../../database/run.js'
import { UsageError } from '../../runtime/usage-error.js'
import { type JournalStatus, OUTDATED, tableIsBusy } from '../state.js'
import { faultOf, isOutdated } from './health.js'
import {
  ARMED,
  CREATE_JOURNAL,
  CREATE_PROBE,
  isCovered,
  isCurrent,
  journalTriggersOn,
  LOG,
  MANIFEST,
  PROBE,
  SWITCH,
  triggersFor,
} from './schema.js'

const LOCK_ATTEMPTS = 5
const LOCK_PAUSE_MS = 200
const LOCK_WAIT_TIMEOUT = 1205
const DENIED = [1044, 1142, 1227, 1419]
const ENGINE_MISSING = [1286, 1290, 3161]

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

/** Puts the journal on every table that lacks it, and repairs or upgrades the rest. It can be run again at any time. */
export async function installJournal(client: Client): Promise<JournalStatus> {
  const { run } = client
  // A trigger keeps the mode that it was made in. In a strict one, a value that cannot be printed would fail the write.
  await run("SET sql_mode = 'NO_ENGINE_SUBSTITUTION'")
  let schema = await currentSchema(client)
  if (hasTraces(schema) && !(await canBeExtended(run, schema))) {
    await removeJournal(client)
    schema = await currentSchema(client)
  }
  for (const sql of CREATE_JOURNAL) await alter(run, LOG, sql)
  if (!schema.journal.has(MANIFEST)) await alter(run, MANIFEST, CREATE_PROBE)
  await run(`INSERT IGNORE INTO ${MANIFEST} VALUES ('${PROBE}')`)
  const tables = [...schema.tables.values()]
  const lacking = tables.filter((table) => !isCurrent(table))
  // All are dropped first, since a table that was renamed has the names that its successor needs.
  for (const table of lacking) {
    for (const { name } of journalTriggersOn(table)) await alter(run, table.facts.name, `DROP TRIGGER ${name}`)
  }
  for (const table of lacking) for (const { sql } of triggersFor(table)) await alter(run, table.facts.name, sql)
  const names = tables.flatMap((table) => triggersFor(table)).map(({ name }) => `('${name}')`)
  await run('START TRANSACTION')
  await run(`DELETE FROM ${MANIFEST} WHERE name <> '${PROBE}'`)
  if (names.length > 0) await run(`INSERT INTO ${MANIFEST} VALUES ${names.join()}`)
  await run('COMMIT')
  return journalStatus(client)
}

function hasTraces({ journal, tables }: Schema): boolean {
  return journal.size > 0 || [...tables.values()].some((table) => journalTriggersOn(table).length > 0)
}

/** Whether the journal works, is this release's, and runs as the user whom new triggers would run as. */
async function canBeExtended(run: Run, schema: Schema): Promise<boolean> {
  const [user] = firstColumn(await run('SELECT CURRENT_USER()'))
  const isOwn = schema.journal.get(MANIFEST)?.some(({ name, definer }) => name === PROBE && definer === user)
  return isOwn === true && [...schema.tables.values()].some(isCurrent) && !(await faultOf(run, schema))
}

export async function journalStatus(client: Client): Promise<JournalStatus> {
  const schema = await currentSchema(client)
  const installed = hasTraces(schema)
  const fault = installed ? await faultOf(client.run, schema) : undefined
  const uncovered = [...schema.tables.values()].flatMap((table) => (isCovered(table) ? [] : [table.facts.name])).sort()
  const [[logging, entries] = []] = installed && !fault ? await client.run(`SELECT ${ARMED}, COUNT(*) FROM ${LOG}`) : []
  return {
    installed,
    fault,
    risk: isOutdated(schema) ? OUTDATED : undefined,
    logging: logging === '1',
    covered: schema.tables.size - uncovered.length,
    uncovered,
    entries: Number(entries ?? 0),
  }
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

/** A lock is waited for in steps of a second, the least that the server allows, so the applications get their turns. */
export async function alter(run: Run, table: string, sql: string): Promise<void> {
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
