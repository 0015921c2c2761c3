import { z } from 'zod'
import type { RowChange, TableFacts, Unfollowed } from './row-change.js'

/** Milliseconds since the epoch. */
export interface Span {
  from: number
  to: number
}

/** A SELECT that the rehearsal's DML was turned into. It reads the rows of one table that the DML may have touched. */
export interface PredictedSelect {
  table: string
  sql: string
  params: string[]
  /** What it gave without the rehearsal's changes, in the database's own row notation. */
  before: string[]
  /** Where legacy may have inserted rows under other keys, and digests of the keys that were there already. */
  wider?: { where: string; known: string[] }
}

/** Where a rehearsal stands in the history of its database. All times are by the database's clock. */
export interface DatabasePosition {
  database: string
  /** The state that the rehearsal saw, and its transaction, in the database's own notation. */
  snapshot: string
  transaction: string
  /** Transactions that were already writing when the rehearsal began, so that the journal may have missed them. */
  underWay: string[]
  run: Span
  /** Until when the journal logs. Absent if none is installed. */
  journalUntil?: number
  /** The server's count of writes at the rehearsal's end, in the database's own notation. It stands in for a journal. */
  counter?: string
  /** How far the rehearsal's own writes would have moved that count. */
  ownWrites?: number
}

/** The rows of a table in which each of these columns has one of these values. The table goes by its bare name. */
export interface TableRead {
  table: string
  where: [column: string, values: string[]][]
}

/** What a rehearsal may have read. Tables, views and routines are named in lower case and without their schema. */
export interface Reads {
  /** What its statements read, or looked for in vain. */
  rows: TableRead[]
  /** The tables, views and routines that its statements name. */
  names: string[]
  /** On PostgreSQL, the tables that its locks show it to have read, in whichever way. */
  locked?: string[]
}

/** Writes that the database proxy saw being committed during the rehearsal, by others than itself. */
export interface Strays {
  /** The tables that their DML names, as SQL spells them. */
  tables: string[]
}

/** Stands for the tables of a statement that names none, such as the call of a routine. */
export const ANY_TABLE = '*'

/** What the candidate would have written. It holds real values: seal it, and never log it. */
export interface Prediction {
  changes: RowChange[]
  /** Facts about each table in `changes` and `selects`. */
  tables: TableFacts[]
  /** One for each written table that the journal does not cover. */
  selects: PredictedSelect[]
  /** The candidate's DML without its parameters. It may hold literal values. */
  statements: string[]
  unfollowed: Unfollowed[]
  strays: Strays
  /** The bare names of the tables whose changes may be another request's, or may come only after the rehearsal. */
  uncertain?: string[]
  /** If absent, it may have read anything. */
  reads?: Reads
  /** Absent if the candidate has never connected to a database. */
  position?: DatabasePosition
}

/** Whether the rehearsal ran without the journal, or wrote a table that the journal does not cover. */
export function lacksJournal({ selects, position }: Prediction): boolean {
  return selects.length > 0 || (position !== undefined && position.journalUntil === undefined)
}

export const outboundCallSchema = z.object({
  method: z.string(),
  url: z.string(),
  outcome: z.enum(['blocked', 'canned', 'allowed']),
  /** The start of the body, as text. Absent for a call that was let through. */
  body: z.string().optional(),
})
export type OutboundCall = z.infer<typeof outboundCallSchema>

/** Why a rehearsal gave no prediction. A closed list, so it can be logged and used as a metric label. */
export type StopReason =
  | 'deadline'
  | 'rival' // another writer changed or held a row that the rehearsal needed
  | 'too-large'
  | 'unsafe-statement' // it could end the transaction or outlive it
  | 'unsafe-database' // the database can write where a rollback does not reach
  | 'procedure-commits'
  | 'unsupported' // a cursor object, COPY, or transactions that cannot share one connection
  | 'second-database'
  | 'network-write'
  | 'uncontained' // a thread, a program or a file
  | 'serving' // the instance serves clients
  | 'handler-failed'
  | 'database-failed'
  | 'committed' // all rehearsals must halt

export interface Stop {
  reason: StopReason
  /** Names a kind of statement, a host or an error code, and never a captured value. */
  detail: string
}
