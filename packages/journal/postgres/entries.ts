import { netChanges, type RowVersions, type SeenChanges } from '../../database/net-changes.js'
import type { Catalogue } from '../../database/postgres/catalogue.js'
import { parseRow } from '../../database/postgres/row-text.js'
import type { TextRow } from '../../database/run.js'
import type { Row, RowChange, TableFacts } from '../../model/writes/row-change.js'
import { SCHEMA } from './schema.js'

/** Selects journal entries in the form that `changesIn` reads. A WHERE clause follows. */
export const SELECT_ENTRIES = `SELECT relation, old_row, new_row FROM ${SCHEMA}.entries`

/** The net changes in journal entries, leaving out the tables named in `except`. */
export async function changesIn(entries: TextRow[], catalogue: Catalogue, except: string[]): Promise<SeenChanges> {
  const versions = new Map<string, RowVersions>()
  const unreadable = new Set<string>()
  for (const [oid, oldText, newText] of entries) {
    const table = await catalogue.byOid(oid as string)
    const name = table?.facts.name ?? `dropped table ${oid}`
    if (except.includes(name)) continue
    const before = table && oldText ? parseRow(oldText, table.storedColumns) : undefined
    const after = table && newText ? parseRow(newText, table.storedColumns) : undefined
    if (!table || !(before || after)) {
      unreadable.add(name)
      continue
    }
    const ofTable = versions.get(name) ?? { table: table.facts, removed: [], added: [] }
    versions.set(name, ofTable)
    if (before) ofTable.removed.push(before)
    if (after) ofTable.added.push(after)
  }
  return {
    changes: [...versions.values()].flatMap(netChanges),
    tables: [...versions.values()].map(({ table }) => table),
    unfollowed: [...unreadable].map((name) => ({ kind: 'unreadable', name })),
  }
}

/** The net changes between two results of a SELECT of whole rows. */
export function changesBetween(table: TableFacts, before: string[], after: string[]): RowChange[] {
  const parse = (rows: string[]): Row[] => rows.map((text) => parseRow(text, table.columns) as Row)
  return netChanges({ table, removed: parse(before), added: parse(after) })
}
