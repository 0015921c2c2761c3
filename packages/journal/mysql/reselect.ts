import type { Catalogue, Table } from '../../database/mysql/catalogue.js'
import { errnoOf } from '../../database/mysql/connection.js'
import { changesBetween, imageOf } from '../../database/mysql/row-text.js'
import type { SeenChanges } from '../../database/net-changes.js'
import { firstColumn, type Run } from '../../database/run.js'
import type { PredictedSelect, Prediction } from '../../model/writes/prediction.js'
import { MAX_CHANGED_ROWS, type RowChange } from '../../model/writes/row-change.js'

/** The most rows that are read to find changes which no key leads to. */
export const MAX_SWEPT_ROWS = 10_000
export const ROW_LIMIT = `LIMIT ${2 * MAX_CHANGED_ROWS + 1}`

/** A table or column is denied to this user, or is gone. */
export function isUnreadable(error: unknown): boolean {
  return [1054, 1142, 1143, 1146].includes(errnoOf(error) ?? 0)
}

export function selectRows({ facts, source }: Table, where: string): string {
  return `SELECT ${imageOf(facts.columns, 't')} FROM ${source} t WHERE ${where}`
}

/** SQL for a short digest of the key of the row `t`. */
export function keyDigestOf({ key }: Table): string {
  return `LEFT(SHA2(${imageOf(key, 't')}, 256), 16)`
}

/** Runs the prediction's SELECTs again, to see what legacy did to the rows that the candidate would have written. */
export async function reselect(run: Run, catalogue: Catalogue, prediction: Prediction): Promise<SeenChanges> {
  const seen: SeenChanges = { changes: [], tables: [], unfollowed: [] }
  for (const select of prediction.selects) {
    const table = await catalogue.byName(select.table)
    const predicted = prediction.tables.find(({ name }) => name === select.table)
    const inserts = insertsIn(prediction.changes.filter((change) => change.table === select.table))
    const changes =
      table?.facts.columns.length === predicted?.columns.length && table
        ? await readTable(run, table, select, inserts).catch((error) =>
            isUnreadable(error) ? undefined : Promise.reject(error),
          )
        : undefined
    if (!table || !changes) {
      seen.unfollowed.push({ kind: 'unreadable', name: select.table })
      continue
    }
    if (select.wider && select.wider.where !== 'TRUE' && insertsIn(changes) < inserts) {
      seen.unfollowed.push({ kind: 'too-large', name: select.table })
    }
    seen.changes = seen.changes.concat(changes)
    seen.tables.push(table.facts)
  }
  return seen
}

function insertsIn(changes: RowChange[]): number {
  return changes.filter(({ before }) => !before).length
}

/** Widens the search if legacy has fewer new rows than the candidate. */
async function readTable(run: Run, table: Table, select: PredictedSelect, inserts: number): Promise<RowChange[]> {
  const rows = firstColumn(await run(`${select.sql} ${ROW_LIMIT}`))
  const changes = changesBetween(table.facts, select.before, rows)
  if (!select.wider || insertsIn(changes) >= inserts) return changes
  const { where, known } = select.wider
  const unknown = `(${where}) AND ${keyDigestOf(table)} NOT IN ('${known.join("', '")}')`
  const others = firstColumn(await run(`${selectRows(table, unknown)} ${ROW_LIMIT}`))
  return changesBetween(table.facts, select.before, [...new Set([...rows, ...others])])
}
