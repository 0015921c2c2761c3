import type { Schema, Table } from '../../database/mysql/catalogue.js'
import { parseRow } from '../../database/mysql/row-text.js'
import type { TextRow } from '../../database/run.js'
import type { Row, Unfollowed } from '../../model/writes/row-change.js'
import { entryOf } from '../../runtime/maps.js'
import type { LoggedWrites, RowWrite } from '../logged.js'
import { LOG } from './schema.js'

/** Selects journal entries in the form that `writesIn` reads. A WHERE clause follows. */
export const SELECT_ENTRIES = `SELECT relation, old_row, new_row, path, CONCAT(connection, ' ', at), cause FROM ${LOG}`

interface Entry {
  relation: string
  before: string | null
  after: string | null
  /** The chain of foreign keys that reached the row, or 0 if a statement did. */
  path: number
}

/** The writes in journal entries, of the tables that `wanted` accepts. Entries must be in the log's order. */
export function writesIn(rows: TextRow[], schema: Schema, wanted: (table: Table) => boolean): LoggedWrites {
  const writes: RowWrite[] = []
  const unfollowed = new Map<string, Unfollowed>()
  for (const entry of whatHappened(rows, schema)) {
    const table = schema.tables.get(entry.relation)
    if (table && !wanted(table)) continue
    const [before, after] = [entry.before, entry.after].map((image): Row | undefined =>
      table && image ? parseRow(image, table.facts.columns) : undefined,
    )
    if (!table || !(before || after)) {
      const name = table?.facts.name ?? entry.relation
      unfollowed.set(name, { kind: table && entry.path > 0 ? 'cascade' : 'unreadable', name })
      continue
    }
    writes.push({ table: table.facts, before, after })
  }
  return { rows: writes, unfollowed: [...unfollowed.values()] }
}

/** A cascade is logged ahead of time. It counts once the entry of its cause follows, which IGNORE can prevent. */
function* whatHappened(rows: TextRow[], { hasUnsureCascades }: Schema): Generator<Entry> {
  const announced = new Map<string, Entry[]>()
  const inserts = hasUnsureCascades ? rows.filter(([, before, after]) => !before && after) : []
  const inserting = new Set(inserts.map(([relation, , , , statement]) => `${statement} ${relation}`))
  for (const [relation, before = null, after = null, path, statement, cause] of rows) {
    const entry = { relation: relation as string, before, after, path: Number(path) }
    if (!cause) {
      yield entry
      continue
    }
    const group = entryOf(announced, `${statement} ${cause}`, () => [])
    group.push(entry)
    if (entry.path > 0) continue
    announced.delete(`${statement} ${cause}`)
    const isReplaced = !after && inserting.has(`${statement} ${relation}`)
    yield* isReplaced ? group.map(withoutCascade) : merged(group)
  }
  if (hasUnsureCascades) yield* [...announced.values()].flat().map(withoutCascade)
}

/** An entry with no values is reported as a gap. */
function withoutCascade(entry: Entry): Entry {
  return entry.path > 0 ? { ...entry, before: null, after: null } : entry
}

/** Merges the paths that reach one row. Equal rows of a table without a key are told apart by their order on a path. */
function merged(group: Entry[]): Iterable<Entry> {
  const occurrences = new Map<string, number>()
  const rows = new Map<string, Entry>()
  for (const entry of group) {
    const row = `${entry.relation} ${entry.before}`
    const nth = (occurrences.get(`${entry.path} ${row}`) ?? 0) + 1
    occurrences.set(`${entry.path} ${row}`, nth)
    const other = rows.get(`${nth} ${row}`)
    if (!other) rows.set(`${nth} ${row}`, entry)
    else if (!other.after || !entry.after) other.after = null
    else {
      const [was, first, second] = [entry.before as string, other.after, entry.after].map((image) => JSON.parse(image))
      other.after = JSON.stringify(first.map((value: unknown, i: number) => (value === was[i] ? second[i] : value)))
    }
  }
  return rows.values()
}
