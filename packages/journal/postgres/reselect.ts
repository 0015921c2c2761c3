import type { SeenChanges } from '../../database/net-changes.js'
import { type Catalogue, findTable, type Table } from '../../database/postgres/catalogue.js'
import { quoteName } from '../../database/postgres/row-text.js'
import { firstColumn, type Run } from '../../database/run.js'
import type { DatabasePosition, PredictedSelect, Prediction } from '../../model/writes/prediction.js'
import { MAX_CHANGED_ROWS, type RowChange } from '../../model/writes/row-change.js'
import { changesBetween } from './entries.js'

/** Whether the row version `alias` was written after the transaction with this id began to write. */
export function writtenSince(alias: string, transaction: string): string {
  return `pg_catalog.age(${alias}.xmin) BETWEEN 0 AND pg_catalog.age('${BigInt(transaction) % 2n ** 32n}'::xid)`
}

/** Runs the prediction's SELECTs again, to see what has become of the rows that the candidate would have written. */
export async function reselect(
  run: Run,
  catalogue: Catalogue,
  prediction: Prediction,
  position: DatabasePosition,
): Promise<SeenChanges> {
  const seen: SeenChanges = { changes: [], tables: [], unfollowed: [] }
  for (const select of prediction.selects) {
    const table = await findTable(run, catalogue, select.table)
    const predicted = prediction.tables.find(({ name }) => name === select.table)
    if (!table?.readable || table.facts.columns.length !== predicted?.columns.length) {
      seen.unfollowed.push({ kind: 'unreadable', name: select.table })
      continue
    }
    const inserts = prediction.changes.filter(({ table, before }) => table === select.table && !before)
    const { changes, found } = await readTable(run, table, select, inserts, position.transaction)
    if (!found) seen.unfollowed.push({ kind: 'too-large', name: select.table })
    seen.changes = seen.changes.concat(changes)
    seen.tables.push(table.facts)
  }
  return seen
}

/** Widens the search step by step, until legacy has as many new rows as the candidate or there is nowhere left. */
async function readTable(
  run: Run,
  table: Table,
  select: PredictedSelect,
  inserts: RowChange[],
  transaction: string,
): Promise<{ changes: RowChange[]; found: boolean }> {
  const read = async (where?: string): Promise<RowChange[]> => {
    // The two parts give the same columns, so a row that both find is counted once.
    const others = `UNION SELECT format('%s', t.*), t.tableoid, t.ctid FROM ${table.source} t
      WHERE ${where} AND ${writtenSince('t', transaction)}`
    const rows = await run(`${select.sql} ${where ? others : ''} LIMIT ${2 * MAX_CHANGED_ROWS + 1}`, select.params)
    return changesBetween(table.facts, select.before, firstColumn(rows))
  }
  const changes = await read(pastPredictedIds(table, inserts))
  // Without a key, a row that was written again has a new address, even if the candidate's changes net to nothing.
  const enough = table.facts.key.length > 0 && changes.filter(({ before }) => !before).length >= inserts.length
  if (enough) return { changes, found: true }
  return table.scannable ? { changes: await read('true'), found: true } : { changes, found: false }
}

/** Sequences are never rewound, so legacy's ids come after the candidate's, where the key's index finds them. */
function pastPredictedIds({ facts }: Table, inserts: RowChange[]): string | undefined {
  const column = facts.columns.find(({ name, generated }) => name === facts.key[0] && generated === 'sequence')
  if (!column?.type.startsWith('int') || inserts.length === 0) return undefined
  const ids = inserts.map(({ key }) => BigInt(key[column.name] as string))
  return `t.${quoteName(column.name)} > ${ids.sort((a, b) => Number(b - a))[0]}`
}
