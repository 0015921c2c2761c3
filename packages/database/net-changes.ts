import type { Row, RowChange, TableFacts, Unfollowed } from '../model/writes/row-change.js'

/** Row versions of one table that ceased to exist, and that came to exist, in any order. */
export interface RowVersions {
  table: TableFacts
  removed: Row[]
  added: Row[]
}

export interface SeenChanges {
  changes: RowChange[]
  tables: TableFacts[]
  unfollowed: Unfollowed[]
}

/** Cancels each version that was both added and removed, then pairs what is left by key. */
export function netChanges({ table, removed, added }: RowVersions): RowChange[] {
  const names = table.columns.map(({ name }) => name)
  const balance = new Map<string, { row: Row; count: number }>()
  const tally = (rows: Row[], step: number): void => {
    for (const row of rows) {
      const text = valuesOf(row, names)
      const entry = balance.get(text)
      if (entry) entry.count += step
      else balance.set(text, { row, count: step })
    }
  }
  tally(removed, -1)
  tally(added, 1)

  const changes: RowChange[] = []
  const unpaired = new Map<string, RowChange>()
  for (const { row, count } of balance.values()) {
    const side = count < 0 ? 'before' : 'after'
    const id = valuesOf(row, table.key)
    for (let left = Math.abs(count); left > 0; left--) {
      const other = unpaired.get(id)
      if (other && !other[side]) {
        other[side] = row
        unpaired.delete(id)
        continue
      }
      const key = Object.fromEntries(table.key.map((name) => [name, row[name] ?? null]))
      const change = { table: table.name, key, [side]: row }
      changes.push(change)
      if (table.key.length > 0) unpaired.set(id, change)
    }
  }
  return changes
}

function valuesOf(row: Row, names: string[]): string {
  return JSON.stringify(names.map((name) => row[name]))
}
