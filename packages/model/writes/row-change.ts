/** Column names to values, each exactly as the database prints it (times in UTC). SQL NULL is `null`. */
export type Row = Record<string, string | null>

/** The net change of one row. An insert has no `before` and a delete no `after`; a changed key is one of each. */
export interface RowChange {
  /** With its schema, which on MySQL is left out for the connection's own. A partition's rows go by the name of the partitioned table. */
  table: string
  /** Empty in a table that has no key, where an update is a delete and an insert. */
  key: Row
  before?: Row
  after?: Row
}

export interface ColumnFacts {
  name: string
  /** The database's name of the type, such as `int8` or `jsonb`. For a domain, that of its base type. */
  type: string
  /** What the column's default makes up. */
  generated?: 'sequence' | 'uuid' | 'time'
  /** Set for dates, times and timestamps. */
  time?: true
}

export interface ForeignKey {
  columns: string[]
  table: string
  references: string[]
}

/** What it takes to pair the rows of two systems. */
export interface TableFacts {
  name: string
  /** The primary key, else a unique key that cannot be null, else empty. */
  key: string[]
  columns: ColumnFacts[]
  foreignKeys: ForeignKey[]
}

/** Something whose row changes could not be seen. Whatever lists one is not a `match`. */
export interface Unfollowed {
  kind:
    | 'table' // written by a trigger, a cascade, a routine or through a view
    | 'trigger'
    | 'cascade'
    | 'routine'
    | 'unreadable' // the role may not read all of this table
    | 'too-large' // its rows could only be found by a scan, and it is too large for one
    | 'not-journaled'
    | 'journal-lapsed' // the journal stopped logging, or was pruned, before the window could be read
    | 'database' // the candidate used no database, or another than the verifier
  name: string
}

/** The most rows that one side of a verified write may change, and the most text that they may hold. */
export const MAX_CHANGED_ROWS = 50_000
export const MAX_CHANGED_BYTES = 32 * 1024 * 1024
