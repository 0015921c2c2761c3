import { randomUUID } from 'node:crypto'
import {
  type Catalogue,
  openCatalogue,
  type Schema,
  type SchemaCache,
  type Table,
} from '../../database/mysql/catalogue.js'
import { errnoOf } from '../../database/mysql/connection.js'
import { CLOCK, micros } from '../../database/mysql/row-text.js'
import type { Run } from '../../database/run.js'
import { countWrites, type WriteCounts } from '../../journal/mysql/counter.js'
import { latestEntries, type Snapshot } from '../../journal/mysql/legacy.js'
import { isUnreadable } from '../../journal/mysql/reselect.js'
import { EDITIONS, isCovered, isInstalled, MANIFEST, PROBE, SWITCH, triggersFor } from '../../journal/mysql/schema.js'
import { MAX_ARMED_MS } from '../../journal/state.js'
import type { DatabasePosition } from '../../model/writes/prediction.js'
import { entryOf } from '../../runtime/maps.js'
import type { Limits } from '../dialect.js'
import { RehearsalStopped } from '../stopped.js'

const NEEDS_PRIVILEGE = 1227

/** The savepoint from before the rehearsal's first statement. */
export const START = 'understudy_start'

/**
 * An XA transaction refuses whatever would commit it implicitly, and only its id can end it. Should it end all the
 * same, the session is read-only.
 */
export function beginUncommittable(xid: string): string[] {
  return [
    'SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY',
    'SET TRANSACTION READ WRITE',
    `XA START '${xid}'`,
  ]
}

export interface Opening {
  position: DatabasePosition
  catalogue: Catalogue
  /** Taken before the snapshot, unless the journal covers every table. */
  counts?: WriteCounts
  /** Whether the journal logs this table's changes for the rehearsal to read. */
  isJournaled(table: Table): Promise<boolean>
}

/** Stops the rehearsal if the schema has something whose effect a rollback does not undo. */
export function refuseIfUnsafe({ unsafeFeature }: Schema): void {
  if (unsafeFeature)
    throw new RehearsalStopped('unsafe-database', `${unsafeFeature} can write where a rollback does not reach`)
}

/** Has the journal log until legacy is done, and begins the transaction that cannot commit. */
export async function openTransaction(run: Run, { deadline, watchMs }: Limits, cache: SchemaCache): Promise<Opening> {
  const left = (): number => Math.max(1, Math.floor(deadline - performance.now()))
  // The timeouts for locks and idling count in whole seconds. Only MariaDB runs a comment that begins with M!.
  await run(`SET autocommit = 1, innodb_lock_wait_timeout = 1, lock_wait_timeout = 1, wait_timeout = ${Math.ceil(left() / 1000)}
    /*M! , max_statement_time = ${left() / 1000} */`)
  const [[database, now, snapshotIsolation, detaches, lacksMd5] = []] = await run(`SELECT DATABASE(), ${CLOCK},
    (SELECT 0 /*M! + COUNT(*) FROM information_schema.system_variables WHERE variable_name = 'INNODB_SNAPSHOT_ISOLATION' */),
    0 /*!80029 + @@xa_detach_on_prepare */, 0 /*!90600 + 1 */`)
  if (!database) throw new RehearsalStopped('unsupported', 'the connection names no database')
  // Without it, a write would silently build on a row that a rival changed after the rehearsal's snapshot.
  if (snapshotIsolation === '1') await run('SET innodb_snapshot_isolation = ON')
  if (detaches === '1') await allowTemporaryTables(run)
  const catalogue = await openCatalogue(run, cache, database)
  const schema = await catalogue.schema()
  const reachable = new Set([schema])
  for (const each of reachable) {
    refuseIfUnsafe(each)
    for (const name of each.reaches) reachable.add(await catalogue.schema(name))
  }

  const from = Number(now) / 1000
  const until = Math.round(from) + Math.min(Math.ceil(left() + watchMs), MAX_ARMED_MS)
  // The triggers of release 0.1, which has no probe, call MD5() once they are switched on, and would fail legacy's writes.
  const isSafe = isInstalled(schema) && (lacksMd5 === '0' || (await areListed(run, [PROBE])))
  const armed = isSafe && (await mayRun(run, `INSERT IGNORE INTO ${SWITCH} VALUES (${micros(until)})`))
  const isAllCovered = armed && [...schema.tables.values()].every((table) => isCovered(table))
  const counts = isAllCovered ? undefined : await countWrites(run)
  const transaction = randomUUID()
  for (const sql of beginUncommittable(transaction)) await run(sql)
  // Returning to a savepoint from before InnoDB's first read would give up the snapshot.
  const snapshot: Snapshot = {
    truncates: catalogue.truncates,
    seen: armed ? await latestEntries(run, from) : undefined,
  }
  for (const { source } of armed ? [] : schema.tables.values())
    if (await mayRun(run, `SELECT 1 FROM ${source} LIMIT 1`)) break
  await run(`SAVEPOINT ${START}`)

  const position: DatabasePosition = {
    database,
    snapshot: JSON.stringify(snapshot),
    transaction,
    underWay: [],
    run: { from, to: from },
  }
  if (armed) position.journalUntil = until
  async function isJournaled(table: Table): Promise<boolean> {
    if (!armed || schema.tables.get(table.name) !== table) return false
    if (table.triggers.length > 0) return isCovered(table)
    for (const edition of EDITIONS) {
      const names = triggersFor(table, edition).map(({ name }) => name)
      if (await areListed(run, names)) return true
    }
    return false
  }
  const journaled = new Map<Table, Promise<boolean>>()
  return {
    position,
    catalogue,
    counts,
    isJournaled: (table) => entryOf(journaled, table, () => isJournaled(table)),
  }
}

/** MySQL allows temporary tables under XA only with a setting that an ordinary user may not change. */
async function allowTemporaryTables(run: Run): Promise<void> {
  await run('SET xa_detach_on_prepare = OFF').catch((error) => {
    if (errnoOf(error) !== NEEDS_PRIVILEGE) throw error
  })
}

async function areListed(run: Run, triggers: string[]): Promise<boolean> {
  const listed = run(`SELECT name FROM ${MANIFEST} WHERE name IN ('${triggers.join("', '")}')`)
  return (await listed.catch((error) => (isUnreadable(error) ? [] : Promise.reject(error)))).length === triggers.length
}

function mayRun(run: Run, sql: string): Promise<boolean> {
  return run(sql).then(
    () => true,
    (error) => (isUnreadable(error) ? false : Promise.reject(error)),
  )
}
