import type { Catalogue } from '../../database/postgres/catalogue.js'
import { CLOCK, PIN_PRINT_SETTINGS, quoteName } from '../../database/postgres/row-text.js'
import { firstColumn, type Run, type TextRow } from '../../database/run.js'
import { netChangesOf } from '../../journal/logged.js'
import type { Counter } from '../../journal/postgres/counter.js'
import { changesBetween, SELECT_ENTRIES, writesIn } from '../../journal/postgres/entries.js'
import { SCHEMA } from '../../journal/postgres/schema.js'
import type { DatabasePosition, Reads } from '../../model/writes/prediction.js'
import { MAX_CHANGED_BYTES, MAX_CHANGED_ROWS, type Unfollowed } from '../../model/writes/row-change.js'
import type { Finished } from '../dialect.js'
import { RehearsalStopped } from '../stopped.js'
import { type Capture, tooManyRows } from './capture.js'
import { OWN_NAME } from './classify.js'

/** The savepoint from before the rehearsal's first statement. */
export const START = `${OWN_NAME}start`

const OWN_ENTRIES = `${SELECT_ENTRIES} WHERE xid = $1 LIMIT ${MAX_CHANGED_ROWS + 1}`

/** Whatever wrote a table, it had to lock it. */
const WRITTEN_TABLES = `SELECT DISTINCT relation FROM pg_lock_status() l
  WHERE pid = pg_backend_pid() AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock')
    AND (SELECT relkind = 'r' AND relnamespace::regnamespace::text NOT IN ('pg_catalog', '${SCHEMA}')
      FROM pg_class WHERE oid = l.relation)`

/** A view, a routine or a trigger had to lock what it read as well. */
const READ_TABLES = `SELECT DISTINCT (SELECT lower(relname) FROM pg_class
    WHERE oid = coalesce(pg_partition_root(l.relation)::oid, l.relation) AND relkind IN ('r', 'p')
      AND relnamespace::regnamespace::text NOT IN ('pg_catalog', '${SCHEMA}'))
  FROM pg_lock_status() l WHERE pid = pg_backend_pid() AND mode = 'AccessShareLock'`

const WRITING_ROUTINES = `SELECT DISTINCT proname FROM pg_proc WHERE proname = ANY ($1) AND provolatile = 'v'
  AND prolang NOT IN (SELECT oid FROM pg_language WHERE lanname IN ('internal', 'c'))`

// Session locks, prepared statements and currval() all survive a rollback.
const AFTER_ROLLBACK = `SELECT ${CLOCK}, pg_xact_status($1), pg_advisory_unlock_all(),
  EXISTS (SELECT FROM pg_prepared_statement() WHERE from_sql), pg_current_snapshot(), pg_backend_pid()`

interface Seen {
  catalogue: Catalogue
  capture: Capture
  routines: string[]
  statements: string[]
  reads: Reads
  connections?: string
}

/** Reads what the rehearsal changed and rolls it back, in one round trip. `limit` is SQL that sets its timeouts. */
export async function predict(run: Run, limit: string, position: DatabasePosition, seen: Seen): Promise<Finished> {
  const { catalogue, capture, routines, statements, reads, connections } = seen
  const journaling = position.journalUntil !== undefined
  const located = capture.selects()
  const pin = located.length > 0 ? PIN_PRINT_SETTINGS : ''
  // The application may have written under a role that it has left since, and the rollback leaves it in any case.
  const images = (): Promise<TextRow[][]> =>
    Promise.all(
      located.map(async ({ table, select }, i) => {
        const switched = table.role !== located[i - 1]?.table.role && run(`SET LOCAL ROLE ${quoteName(table.role)}`)
        return (await Promise.all([switched, run(select.sql, select.params)]))[1]
      }),
    )
  const [, written, locked, entries, after, , before, , [[now, status, , prepared, snapshot, backend] = []]] =
    await Promise.all([
      run(`${limit}; SET CONSTRAINTS ALL IMMEDIATE; ${pin}`),
      run(WRITTEN_TABLES, [], `${OWN_NAME}written`),
      run(READ_TABLES, [], `${OWN_NAME}read`),
      journaling ? run(OWN_ENTRIES, [position.transaction], `${OWN_NAME}entries`) : [],
      images(),
      pin && run(`ROLLBACK TO ${START}; ${limit}; ${pin}`),
      images(),
      run('ROLLBACK; DISCARD SEQUENCES'),
      run(AFTER_ROLLBACK, [position.transaction], `${OWN_NAME}aftermath`),
    ])
  const endedAt = performance.now()
  if (status === 'committed') throw new RehearsalStopped('committed', "the rehearsal's transaction was committed")
  const bytes = [entries, ...after, ...before].flat(2).reduce((sum, text) => sum + (text?.length ?? 0), 0)
  if (entries.length > MAX_CHANGED_ROWS || bytes > MAX_CHANGED_BYTES) throw tooManyRows()

  const selects = located.map(({ select }, i) => ({ ...select, before: firstColumn(before[i] ?? []) }))
  const selected = selects.map(({ table }) => table)
  const journaled = netChangesOf(await writesIn(entries, catalogue, selected))
  const changes = journaled.changes.concat(
    ...located.map(({ table }, i) =>
      changesBetween(table.facts, selects[i]?.before ?? [], firstColumn(after[i] ?? [])),
    ),
  )
  if (changes.length > MAX_CHANGED_ROWS) throw tooManyRows()

  const unfollowed: Unfollowed[] = [...capture.unfollowed, ...journaled.unfollowed]
  let hasUnjournaled = located.length > 0
  for (const oid of firstColumn(written)) {
    const table = await catalogue.byOid(oid)
    if (!table || (journaling && table.journaled)) continue
    hasUnjournaled = true
    const { name } = table.facts
    if (!selected.includes(name) && !unfollowed.some((each) => each.name === name))
      unfollowed.push({ kind: 'table', name })
  }
  if (hasUnjournaled && routines.length > 0) {
    for (const name of firstColumn(await run(WRITING_ROUTINES, [routines]))) unfollowed.push({ kind: 'routine', name })
  }

  const counter: Counter = { snapshot: snapshot as string, backend: Number(backend), connections }
  const prediction: Finished['prediction'] = {
    changes,
    tables: [...journaled.tables, ...located.map(({ table }) => table.facts)],
    selects,
    statements,
    reads: { ...reads, locked: firstColumn(locked).filter(Boolean) },
    unfollowed: [...new Map(unfollowed.map((each) => [`${each.kind} ${each.name}`, each])).values()],
    position: { ...position, counter: JSON.stringify(counter), run: { from: position.run.from, to: Number(now) } },
  }
  return { prediction, endedAt, reusable: prepared === 'f' }
}
