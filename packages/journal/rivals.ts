import { followCode } from '../database/stored-code.js'
import type { Prediction, TableRead } from '../model/writes/prediction.js'
import type { RowChange, TableFacts } from '../model/writes/row-change.js'
import { areTooLarge, type Writer } from './attribution.js'
import type { ConsistentView } from './consistent-view.js'
import { bareName, type Conflict, conflictIn, type Footprint, mayMatter } from './footprint.js'
import type { RowWrite } from './logged.js'

/** The part that stands for a whole footprint, where it is not known what another writer changed. */
export const ANYTHING = '*'
export const UNKNOWN_CONFLICT: Conflict = { table: ANYTHING, parts: [ANYTHING] }

/** What a write depends on, as far as its statements, its locks and both sides' changes show. */
export function footprintOf(prediction: Prediction, legacy: { changes: RowChange[]; tables: TableFacts[] }): Footprint {
  const { rows = [], names = [], locked = [] } = prediction.reads ?? {}
  const tables = new Map([...legacy.tables, ...prediction.tables].map((table) => [table.name, table]))
  return {
    reads: [...rows, ...locked.filter((table) => !names.includes(table)).map(wholeOf)],
    writes: [...prediction.changes, ...legacy.changes].map(({ table, before, after }) => ({
      table: tables.get(table) as TableFacts,
      before,
      after,
    })),
  }
}

/**
 * Finds where other writers changed the data that a write depends on. What legacy read cannot be seen. But a correct
 * candidate reads all that decides the result, so one that reads less only has more of its writes count.
 */
export async function conflictsWith(
  view: ConsistentView,
  others: Writer[],
  { reads }: Prediction,
  direct: Footprint,
): Promise<Conflict[]> {
  if (others.length === 0) return []
  if (!reads || others.some(({ tables }) => tables.length === 0)) return [UNKNOWN_CONFLICT]
  const written = new Set(direct.writes.map(({ table }) => table.name))
  const { mentioned, opaque } = await followCode([...reads.names, ...[...written].map(bareName)], view.codeOf)
  const theirTables = [...new Set(others.flatMap(({ tables }) => tables))]
  const indirect = theirTables
    .map(bareName)
    .filter((name) => mentioned.has(name) || (opaque && reads.locked?.includes(name)))
  const footprint = { ...direct, reads: [...direct.reads, ...indirect.map(wholeOf)] }

  const matters = mayMatter(footprint)
  const near = others.filter(({ tables }) => tables.some(matters))
  if (near.length === 0) return []
  const { rows, unfollowed } = areTooLarge(near)
    ? { rows: [], unfollowed: theirTables.map((name) => ({ name })) }
    : await view.writes(
        near,
        theirTables.filter((table) => !matters(table)),
      )
  const conflicts = unfollowed
    .filter(({ name }) => matters(name))
    .map(({ name }): Conflict => ({ table: bareName(name), parts: [bareName(name)] }))
  for (const [table, writes] of byTable(rows)) {
    const conflict = conflictIn(footprint, writes, written.has(table) ? await view.uniqueKeys(table) : [])
    // Only this search follows stored code, so other writes are known to use such a table just by its name.
    if (conflict && indirect.includes(bareName(table))) conflict.parts.push(bareName(table))
    if (conflict) conflicts.push(conflict)
  }
  return conflicts
}

function wholeOf(table: string): TableRead {
  return { table, where: [] }
}

function byTable(rows: RowWrite[]): Map<string, RowWrite[]> {
  const groups = new Map(rows.map(({ table }): [string, RowWrite[]] => [table.name, []]))
  for (const row of rows) groups.get(row.table.name)?.push(row)
  return groups
}
