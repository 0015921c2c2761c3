import { netChanges } from '../../database/net-changes.js'
import type { Catalogue } from '../../database/postgres/catalogue.js'
import { parseRow } from '../../database/postgres/row-text.js'
import type { TextRow } from '../../database/run.js'
import type { Row, RowChange, TableFacts } from '../../model/writes/row-change.js'
import type { LoggedWrites, RowWrite } from '../logged.js'
import { SCHEMA } from './schema.js'

/** Selects journal entries in the form that `writesIn` reads. A WHERE clause follows. */
export const SELECT_ENTRIES = `SELECT relation, old_row, new_row FROM ${SCHEMA}.entries`

/** The writes in journal entries, leaving out the tables named in `except`. */
export async function writesIn(entries: TextRow[], catalogue: Catalogue, except: string[]): Promise<LoggedWrites> {
  const rows: RowWrite[] = []
  const unreadable = new Set<string>()
  for (const [oid, oldText, newText] of entries) {
    const table = await catalogue.byOid(oid as string)
    const name = table?.facts.name ?? `dropped table ${oid}`
    if (except.includes(name)) continue
    const before = table && oldText ? parseRow(oldText, table.storedColumns) : undefined
    const after = table && newText ? parseRow(newText, table.storedColumns) : undefined
    if (table && (before || after)) rows.push({ table: table.facts, before, after })
    else unreadable.add(name)
  }
  return { rows, unfollowed: [...unreadable].map((name) => ({ kind: 'unreadable', name })) }
}

/** The net changes between two results of a SELECT of whole rows. */
export function changesBetween(table: TableFacts, before: string[], after: string[]): RowChange[] {
  const parse = (rows: string[]): Row[] => rows.map((text) => parseRow(text, table.columns) as Row)
  return netChanges({ table, removed: parse(before), added: parse(after) })
}
