import type { SeenChanges } from '../database/net-changes.js'
import type { DatabasePosition, Prediction } from '../model/writes/prediction.js'
import type { Unfollowed } from '../model/writes/row-change.js'
import type { LegacyWindow, Writer } from './attribution.js'
import type { LoggedWrites } from './logged.js'

/** How far the server's count of writes has moved, apart from the rehearsal's own. */
export interface Counted {
  during: number
  /** From the rehearsal's end until now. Legacy's writes are among them. */
  since: number
}

/** One read-only snapshot of the shared database. */
export interface ConsistentView {
  database: string
  now: number
  /** Those that have committed, of the rehearsal's transaction and the ones that were under way when it began. */
  committed(position: DatabasePosition): Promise<string[]>
  /** The full name of a table that a statement names. */
  nameOf(spelled: string): Promise<string | undefined>
  /** Runs the prediction's SELECTs again, to see what has become of the rows that the candidate would have written. */
  reselect(prediction: Prediction, position: DatabasePosition): Promise<SeenChanges>
  /** Undefined if it is known in another way that only legacy has written. */
  count(position: DatabasePosition, counter: string): Promise<Counted | undefined>
  /** Whether the journal that the rehearsal switched on still works and has lost nothing, and this role may read it. */
  journalState(position: DatabasePosition): Promise<'readable' | 'unreadable' | 'gone'>
  /** The writers in the journal whose changes the rehearsal did not see, until at least `extraMs` after the window. */
  writers(position: DatabasePosition, window: LegacyWindow, extraMs: number): Promise<Writer[]>
  /** Their writes, leaving out the tables named in `except`. */
  writes(writers: Writer[], except: string[]): Promise<LoggedWrites>
  /** What the journal may have missed between the rehearsal and now. */
  uncovered(position: DatabasePosition): Promise<Unfollowed[]>
  /** The plain columns of each index or constraint by which one row of a table can rule another out. */
  uniqueKeys(table: string): Promise<string[][]>
  /** The stored code that using these names can run, unless the rehearsal has followed it already. */
  codeOf(names: string[]): Promise<(string | null)[]>
}
