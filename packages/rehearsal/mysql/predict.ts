import { type Catalogue, columnsNamed, type Table } from '../../database/mysql/catalogue.js'
import { CLOCK, changesBetween, micros, PIN_SESSION, quoteName } from '../../database/mysql/row-text.js'
import { firstColumn, type Run } from '../../database/run.js'
import { netChangesOf } from '../../journal/logged.js'
import { countsSince } from '../../journal/mysql/counter.js'
import { SELECT_ENTRIES, writesIn } from '../../journal/mysql/entries.js'
import { isUnreadable, keyDigestOf, MAX_SWEPT_ROWS, ROW_LIMIT, selectRows } from '../../journal/mysql/reselect.js'
import type { PredictedSelect, Reads } from '../../model/writes/prediction.js'
import { MAX_CHANGED_BYTES, MAX_CHANGED_ROWS, type RowChange, type Unfollowed } from '../../model/writes/row-change.js'
import type { Finished } from '../dialect.js'
import { tooManyRows } from '../postgres/capture.js'
import { RehearsalStopped } from '../stopped.js'
import { among, type Capture, type Located } from './capture.js'
import { type Opening, START } from './opening.js'
import { withStoredCode } from './reads.js'

const NOT_ROLLED_BACK = '1196'

interface Seen {
  capture: Capture
  calls: string[]
  statements: string[]
  reads: Reads
}

/** Reads what the rehearsal changed, and rolls it back. */
export async function predict(run: Run, opening: Opening, seen: Seen): Promise<Finished> {
  const { capture, calls, statements, reads } = seen
  const { position, catalogue, isJournaled } = opening
  const schema = await catalogue.schema()
  const journaling = position.journalUntil !== undefined
  const unfollowed: Unfollowed[] = [...capture.unfollowed]
  await run(PIN_SESSION)
  const own = `at >= ${micros(position.run.from)} AND connection = CONNECTION_ID() ORDER BY at, id ${ROW_LIMIT}`
  const entries = journaling ? await run(`${SELECT_ENTRIES} WHERE ${own}`) : []
  const written = await readWritten(run, capture, unfollowed)
  await undo(run)

  const selects: PredictedSelect[] = []
  let changes: RowChange[] = []
  let bytes = entries.flat().reduce((sum, text) => sum + (text?.length ?? 0), 0)
  for (const { table, located, where, after } of written) {
    const sql = selectRows(table, where)
    const before = firstColumn(await run(`${sql} ${ROW_LIMIT}`))
    const found = changesBetween(table.facts, before, after)
    const inserts = found.filter((change) => !change.before)
    const select: PredictedSelect = { table: table.facts.name, sql, params: [], before }
    if (inserts.length > 0 && where !== 'TRUE' && located.above === undefined)
      select.wider = await widen(run, catalogue, capture, table, inserts)
    selects.push(select)
    changes = changes.concat(found)
    bytes += [...before, ...after].reduce((sum, text) => sum + text.length, 0)
  }
  await run(`XA END '${position.transaction}'`)
  await run(`XA ROLLBACK '${position.transaction}'`)
  const counted = opening.counts && (await countsSince(run, opening.counts))
  const [[now] = []] = await run(`SELECT ${CLOCK}, RELEASE_ALL_LOCKS()`)
  const endedAt = performance.now()

  const logged = new Set<Table>()
  for (const name of new Set(firstColumn(entries))) {
    const table = schema.tables.get(name)
    if (table && !capture.located.has(table) && (await isJournaled(table))) logged.add(table)
  }
  const journaled = netChangesOf(writesIn(entries, schema, (table) => logged.has(table)))
  changes = changes.concat(journaled.changes)
  if (entries.length > 2 * MAX_CHANGED_ROWS || changes.length > MAX_CHANGED_ROWS || bytes > MAX_CHANGED_BYTES)
    throw tooManyRows()
  if (!journaling || selects.length > 0) {
    for (const name of calls) if (schema.routines.has(name)) unfollowed.push({ kind: 'routine', name })
  }
  const prediction: Finished['prediction'] = {
    changes,
    tables: [...journaled.tables, ...written.map(({ table }) => table.facts)],
    selects,
    statements,
    reads: await withStoredCode(reads, schema),
    unfollowed: [
      ...new Map([...unfollowed, ...journaled.unfollowed].map((each) => [`${each.kind} ${each.name}`, each])).values(),
    ],
    position: { ...position, ...counted, run: { from: position.run.from, to: Number(now) / 1000 } },
  }
  return { prediction, endedAt, reusable: true }
}

interface Written {
  table: Table
  located: Located
  where: string
  after: string[]
}

async function readWritten(run: Run, capture: Capture, unfollowed: Unfollowed[]): Promise<Written[]> {
  const written: Written[] = []
  for (const [table, located] of capture.located) {
    const { name } = table.facts
    const { keys, above, swept } = located
    const conditions = [among(table.key, [...keys]).sql]
    if (table.autoIncrement && above) conditions.push(`t.${quoteName(table.autoIncrement.name)} > ${above}`)
    const where = swept ? 'TRUE' : conditions.join(' OR ')
    try {
      if (swept && !(await areFew(run, table, where))) unfollowed.push({ kind: 'too-large', name })
      else {
        const after = firstColumn(await run(`${selectRows(table, where)} ${ROW_LIMIT}`))
        written.push({ table, located, where, after })
      }
    } catch (error) {
      if (!isUnreadable(error)) throw error
      unfollowed.push({ kind: 'unreadable', name })
    }
  }
  return written
}

async function areFew(run: Run, { source }: Table, where: string): Promise<boolean> {
  return (await run(`SELECT 1 FROM ${source} t WHERE ${where} LIMIT ${MAX_SWEPT_ROWS}, 1`)).length === 0
}

/** A trigger or routine can reach a table of another database that no rollback restores. The server then warns. */
async function undo(run: Run): Promise<void> {
  await run(`ROLLBACK TO ${START}`)
  if (!(await run('SHOW WARNINGS')).some(([, code]) => code === NOT_ROLLED_BACK)) return
  // Temporary tables draw the same warning.
  const created = await run(
    "SHOW SESSION STATUS WHERE variable_name IN ('Com_create_table', 'Com_create_temporary_table')",
  )
  if (created.every(([, count]) => count === '0'))
    throw new RehearsalStopped('committed', 'a table without transactions was written')
}

/** Legacy's new rows may have other keys. They are looked for in all of a small table, or else by a foreign key. */
async function widen(
  run: Run,
  catalogue: Catalogue,
  capture: Capture,
  table: Table,
  inserts: RowChange[],
): Promise<PredictedSelect['wider']> {
  const places = ['TRUE']
  for (const { columns, table: parentName, references } of table.facts.foreignKeys) {
    const parent = await catalogue.byName(parentName)
    const above = parent?.autoIncrement?.name === references[0] && parent && capture.located.get(parent)?.above
    const tuples = inserts.map(({ after }) => JSON.stringify(columns.map((name) => after?.[name])))
    const same = among(columnsNamed(table.facts, columns), [...new Set(tuples)]).sql
    places.push(above ? `${same} OR t.${quoteName(columns[0] as string)} > ${above}` : same)
  }
  const few: string[] = []
  for (const place of places) if (few[0] !== 'TRUE' && (await areFew(run, table, place))) few.push(place)
  const where = few.join(' OR ') || 'FALSE'
  return { where, known: firstColumn(await run(`SELECT ${keyDigestOf(table)} FROM ${table.source} t WHERE ${where}`)) }
}
