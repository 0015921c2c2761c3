import { netChanges, type RowVersions, type SeenChanges } from '../database/net-changes.js'
import type { Row, TableFacts, Unfollowed } from '../model/writes/row-change.js'

/** One insert, update or delete of one row. */
export interface RowWrite {
  table: TableFacts
  before?: Row
  after?: Row
}

/** Journal entries as rows, and the tables whose entries could not be read. */
export interface LoggedWrites {
  rows: RowWrite[]
  unfollowed: Unfollowed[]
}

export function netChangesOf({ rows, unfollowed }: LoggedWrites): SeenChanges {
  const versions = new Map<string, RowVersions>()
  for (const { table, before, after } of rows) {
    const ofTable = versions.get(table.name) ?? { table, removed: [], added: [] }
    versions.set(table.name, ofTable)
    if (before) ofTable.removed.push(before)
    if (after) ofTable.added.push(after)
  }
  const all = [...versions.values()]
  return { changes: all.flatMap(netChanges), tables: all.map(({ table }) => table), unfollowed }
}
