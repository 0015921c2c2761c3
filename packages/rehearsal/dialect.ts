import type { Run, TextRow } from '../database/run.js'
import type { Prediction, Stop } from '../model/writes/prediction.js'

/** One statement of the application's, by what it means for a transaction. `W` is the dialect's own analysis. */
export type Statement<W = unknown> = { text: string } & (
  | { kind: 'begin' | 'characteristics'; tag: string; readOnly?: boolean }
  | { kind: 'commit' | 'rollback'; chain: boolean }
  | { kind: 'savepoint' | 'release' | 'rollback-to'; name: string }
  | { kind: 'refused'; stop: Stop }
  /** `read` changes nothing, `setting` only the session, and `write` may change anything. */
  | { kind: 'read' | 'setting' | 'write'; analysis: W }
)

/** How an adapter or the proxy sends one application statement on the rehearsal's connection. `R` is its result. */
export interface StatementRunner<R> {
  /**
   * Sends `sql`, as a single statement, with the application's parameters. With `hidden`, the rehearsal has added the
   * last column: the runner takes it out of the result and gives it separately. With `only`, the result keeps no rows.
   */
  send(sql: string, hidden?: 'last' | 'only'): Promise<{ result: R; rowCount: number; hidden: string[] }>
  /** Runs a query whose parameters are those of the application's at these positions. */
  probe(sql: string, positions: number[]): Promise<TextRow[]>
  /** The texts that the application's parameter at this position may stand for, or undefined if they are not known. */
  parameter(position: number): string[] | undefined
  /** The result of a statement that was not sent, from its command tag. */
  answer(tag: string): R
}

export interface StatementOptions {
  /** The statement is a transaction by itself, so what is checked at a commit is checked now. */
  commits: boolean
  readOnly: boolean
}

/** The one real transaction of a rehearsal. It cannot commit; the application's transactions are savepoints in it. */
export interface RehearsalTransaction<W> {
  /** Runs a statement and captures its changes. If it fails, it is undone and the transaction stays usable. */
  runStatement<R>(text: string, analysis: W, runner: StatementRunner<R>, options: StatementOptions): Promise<R>
  savepoint(id: number): Promise<void>
  release(id: number): Promise<void>
  rollbackTo(id: number): Promise<void>
  /** Fails as a commit would. */
  checkCommit(): Promise<void>
  /** Undoes the settings that were to last for one transaction of the application's. */
  endTransaction(): Promise<void>
  /** Reads the changes, then rolls back and cleans the connection. */
  finish(): Promise<Finished>
}

export interface Finished {
  prediction: Omit<Prediction, 'strays'>
  /** `performance.now()` at the moment that is `position.run.to` by the database's clock. */
  endedAt: number
  /** Whether the connection can serve another rehearsal. */
  reusable: boolean
}

export interface Limits {
  /** By `performance.now()`. The server itself lets go of all locks by then, even if this process is frozen. */
  deadline: number
  /** How long after the deadline the journal keeps logging, for legacy's write. */
  watchMs: number
}

export type SqlFault = 'in-failed-transaction' | 'no-transaction' | 'no-savepoint'

/** All that is particular to one kind of database. */
export interface Dialect<W> {
  /** Splits and classifies. Text that cannot be parsed throws the error that the server would give. */
  parse(text: string): Statement<W>[]
  open(run: Run, limits: Limits): Promise<RehearsalTransaction<W>>
  error(fault: SqlFault): Error
  /** An error leaves the transaction usable, and may leave part of the statement's work in it. */
  survivesErrors?: boolean
  /** Why the rehearsal cannot go on after `error`, or undefined if that is the application's to handle. */
  stopFor(error: unknown): Stop | undefined
}
