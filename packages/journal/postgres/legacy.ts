import { isDeepStrictEqual } from 'node:util'
import type { ClientBase } from 'pg'
import type { Footing, Prediction } from '../../model/prediction.js'
import { MAX_CHANGED_BYTES, MAX_CHANGED_ROWS, type Unfollowed } from '../../model/row-change.js'
import { firstColumn, type Run, runForJson } from '../run.js'
import { attribute, LATE_MS, type LegacyWindow, type Writer } from '../writers.js'
import { openCatalogue } from './catalogue.js'
import { inTransaction, runOn } from './connection.js'
import { changesIn, SELECT_ENTRIES, type SeenChanges } from './entries.js'
import { isInstalled } from './install.js'
import { reselect, writtenSince } from './reselect.js'
import { CLOCK, PIN_PRINT_SETTINGS } from './row-text.js'
import { APPLICATION_TABLES, hasTriggers, RETENTION_MS, SCHEMA, TABLE_NAME } from './schema.js'

const BEGIN = `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; ${PIN_PRINT_SETTINGS};
  SET LOCAL statement_timeout = '10s'; SET LOCAL jit = off`

/** What legacy left. It holds real values: mask what is kept, and never log it. */
export interface LegacyWrites extends SeenChanges {
  /** True if all of both sides' changes were seen. Otherwise the best verdict is `partial`. */
  complete: boolean
  /** Legacy wrote more than can be compared, and `changes` are not to be used. */
  tooLarge: boolean
  /** The transactions that `changes` come from. Empty without the journal. */
  writers: Writer[]
  /** Others that committed between the rehearsal's start and the window's end. Only the journal shows them. */
  rivals: Writer[]
  /** The candidate itself committed. All rehearsals must halt. */
  candidateCommitted: boolean
}

/** Reads legacy's net row changes. Call it once the window has ended, on a connection that is in no transaction. */
export async function readLegacyWrites(
  client: ClientBase,
  prediction: Prediction,
  window: LegacyWindow,
): Promise<LegacyWrites> {
  const run = runOn(client)
  const { footing } = prediction
  const writes: LegacyWrites = {
    changes: [],
    tables: [],
    unfollowed: [],
    writers: [],
    rivals: [],
    complete: false,
    tooLarge: false,
    candidateCommitted: false,
  }
  return inTransaction(run, BEGIN, async () => {
    const [[database, now] = []] = await run(`SELECT current_database(), ${CLOCK}`)
    if (!footing || footing.database !== database) {
      return { ...writes, unfollowed: [{ kind: 'database', name: footing?.database ?? 'none' }] }
    }
    const committed = await committedAmong(run, [footing.transaction, ...footing.underWay])
    writes.candidateCommitted = committed.includes(footing.transaction)
    const catalogue = openCatalogue(run)
    const strayed = await Promise.all(prediction.strays.tables.map(catalogue.byName))
    const add = ({ changes, tables, unfollowed }: SeenChanges): void => {
      writes.changes = writes.changes.concat(changes)
      writes.tables.push(...tables)
      writes.unfollowed.push(...unfollowed)
      // A write for no request, during the rehearsal, to a table that this request writes: it was the rehearsal's.
      const written = [...tables, ...prediction.tables].map(({ name }) => name)
      writes.candidateCommitted ||= strayed.some((table) => table && written.includes(table.facts.name))
    }
    add(await reselect(run, catalogue, prediction, footing))
    writes.tooLarge = writes.changes.length > MAX_CHANGED_ROWS
    if (footing.journalUntil === undefined || !(await isInstalled(run))) {
      // Rows that the rehearsal took from a journal which is gone since have no SELECT to find them again.
      if (footing.journalUntil) writes.unfollowed.push({ kind: 'journal-lapsed', name: SCHEMA })
      return writes
    }

    const all = await writersSince(run, footing)
    const { legacy, rivals, escaped } = attribute(all, prediction, footing, window)
    const unlogged = committed.filter((id) => id !== footing.transaction && !all.some((w) => w.transaction === id))
    writes.writers = legacy
    writes.rivals = [...rivals, ...unlogged.map((transaction) => unknownWriter(transaction, footing))]
    writes.candidateCommitted ||= escaped
    const total = (size: 'rows' | 'bytes'): number => legacy.reduce((sum, writer) => sum + writer[size], 0)
    writes.tooLarge ||= total('rows') > MAX_CHANGED_ROWS || total('bytes') > MAX_CHANGED_BYTES
    if (writes.tooLarge) return writes

    const entries = await run(`${SELECT_ENTRIES} WHERE xid = ANY ($1)`, [legacy.map((w) => w.transaction)])
    add(
      await changesIn(
        entries,
        catalogue,
        prediction.selects.map(({ table }) => table),
      ),
    )
    writes.unfollowed.push(...(await uncovered(run, footing)))
    if (footing.run.to + window.ms > footing.journalUntil || Number(now) - footing.run.from > RETENTION_MS) {
      writes.unfollowed.push({ kind: 'journal-lapsed', name: SCHEMA })
    }
    const gaps = [writes.unfollowed, prediction.unfollowed, prediction.selects]
    return { ...writes, complete: gaps.every(({ length }) => length === 0) }
  })
}

/**
 * Says whether legacy went on writing after `read` was taken or the window ended. Call it `LATE_MS` after the window.
 * `quietMs` is how long after the window no other write request reached legacy; what began later is not counted.
 */
export async function wroteLate(
  client: ClientBase,
  prediction: Prediction,
  window: LegacyWindow,
  read: LegacyWrites,
  quietMs: number = LATE_MS,
): Promise<boolean> {
  const { footing } = prediction
  if (!footing || read.unfollowed.some(({ kind }) => kind === 'database')) return false
  const run = runOn(client)
  return inTransaction(run, BEGIN, async () => {
    if (footing.journalUntil !== undefined && (await isInstalled(run))) {
      const longer = { ...window, ms: window.ms + Math.min(quietMs, LATE_MS) }
      const { legacy } = attribute(await writersSince(run, footing), prediction, footing, longer)
      const known = new Set(read.writers.map(({ transaction }) => transaction))
      if (legacy.some(({ transaction }) => !known.has(transaction))) return true
    }
    // A SELECT cannot tell when a row was written, so it proves nothing once another request has come.
    if (quietMs < LATE_MS) return false
    const { changes } = await reselect(run, openCatalogue(run), prediction, footing)
    const earlier = read.changes.filter((change) => prediction.selects.some(({ table }) => table === change.table))
    const texts = (list: unknown[]): string[] => list.map((change) => JSON.stringify(change)).sort()
    return !isDeepStrictEqual(texts(changes), texts(earlier))
  })
}

async function committedAmong(run: Run, transactions: string[]): Promise<string[]> {
  const sql = "SELECT id FROM unnest($1::xid8[]) id WHERE pg_xact_status(id) = 'committed'"
  return firstColumn(await run(sql, [transactions]))
}

/** The transactions in the journal whose changes the rehearsal did not see. */
async function writersSince(run: Run, footing: Footing): Promise<Writer[]> {
  const sql = `SELECT json_agg(w ORDER BY w."from") FROM (
    SELECT xid::text AS transaction, min(role::text) AS role, min(application) AS application, min(pid) AS connection,
      min(at) AS "from", count(*) AS rows, array_agg(DISTINCT relation::regclass::text) AS tables,
      sum(coalesce(octet_length(old_row), 0) + coalesce(octet_length(new_row), 0)) AS bytes
    FROM ${SCHEMA}.entries
    WHERE xid >= pg_snapshot_xmin($1) AND NOT pg_visible_in_snapshot(xid, $1) AND at <= $2 GROUP BY xid) w`
  return (await runForJson<Writer[]>(run, sql, [footing.snapshot, footing.journalUntil])) ?? []
}

function unknownWriter(transaction: string, { run }: Footing): Writer {
  return { transaction, role: '', application: '', connection: 0, from: run.from, tables: [], rows: 0, bytes: 0 }
}

/** Tables whose triggers were not in place and enabled from the rehearsal until now. */
async function uncovered(run: Run, { transaction }: Footing): Promise<Unfollowed[]> {
  const covered = hasTriggers('c.oid', `NOT ${writtenSince('g', transaction)}`)
  const names = await run(`SELECT ${TABLE_NAME} FROM ${APPLICATION_TABLES} AND NOT ${covered} ORDER BY 1 LIMIT 100`)
  return firstColumn(names).map((name) => ({ kind: 'not-journaled', name }))
}
