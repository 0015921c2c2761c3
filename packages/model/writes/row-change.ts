import { z } from 'zod'

/** Column names to values, each exactly as the database prints it (times in UTC). SQL NULL is `null`. */
export const rowSchema = z.record(z.string(), z.string().nullable())
export type Row = z.infer<typeof rowSchema>

/** The net change of one row. An insert has no `before` and a delete no `after`; a changed key is one of each. */
export interface RowChange {
  /** With its schema, which on MySQL is left out for the connection's own. A partition's rows go by the name of the partitioned table. */
  table: string
  /** Empty in a table that has no key, where an update is a delete and an insert. */
  key: Row
  before?: Row
  after?: Row
}

const columnFactsSchema = z.object({
  name: z.string(),
  /** The database's name of the type, such as `int8` or `jsonb`. For a domain, that of its base type. */
  type: z.string(),
  /** What the column's default makes up. */
  generated: z.enum(['sequence', 'uuid', 'time']).optional(),
  /** Set for dates, times and timestamps. */
  time: z.literal(true).optional(),
})
export type ColumnFacts = z.infer<typeof columnFactsSchema>

/** What it takes to pair the rows of two systems. */
export const tableFactsSchema = z.object({
  name: z.string(),
  /** The primary key, else a unique key that cannot be null, else empty. */
  key: z.array(z.string()),
  columns: z.array(columnFactsSchema),
  foreignKeys: z.array(z.object({ columns: z.array(z.string()), table: z.string(), references: z.array(z.string()) })),
})
export type TableFacts = z.infer<typeof tableFactsSchema>

/** Something whose row changes could not be seen. Whatever lists one is not a `match`. */
export interface Unfollowed {
  kind:
    | 'table' // written by a trigger, a cascade, a routine or through a view
    | 'trigger'
    | 'cascade'
    | 'routine'
    | 'unreadable' // the role may not read all of this table
    | 'too-large' // its rows could only be found by a scan, and it is too large for one
    | 'deferred' // the candidate writes this table between rehearsals, as from a timer
    | 'not-journaled'
    | 'journal-lapsed' // the journal stopped logging, or was pruned, before the window could be read
    | 'database' // the candidate used no database, or another than the verifier
  name: string
}

/** The most rows that one side of a verified write may change, and the most text that they may hold. */
export const MAX_CHANGED_ROWS = 50_000
export const MAX_CHANGED_BYTES = 32 * 1024 * 1024
