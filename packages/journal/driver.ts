import type { SeenChanges } from '../database/net-changes.js'
import type { Prediction } from '../model/writes/prediction.js'
import type { LegacyWindow, Writer } from './attribution.js'
import type { Counted } from './consistent-view.js'
import type { Conflict } from './footprint.js'
import type { DatabaseSurvey, JournalStatus } from './state.js'

/** What legacy left. It holds real values: mask what is kept, and never log it. */
export interface LegacyWrites extends SeenChanges {
  /** True if all of both sides' changes were seen. Otherwise the best verdict is `partial`. */
  complete: boolean
  /** Legacy wrote more than can be compared, and `changes` are not to be used. */
  tooLarge: boolean
  /** The transactions that `changes` come from. Empty without the journal. */
  writers: Writer[]
  /** Others that committed between the rehearsal's start and the window's end. Only the journal shows them. */
  others: Writer[]
  /** Where those changed the data that this write depends on. */
  conflicts: Conflict[]
  /** Present if the journal does not show who wrote. */
  counted?: Counted
  /** The candidate itself committed. All rehearsals must halt. */
  candidateCommitted: boolean
}

/** What has been written since legacy's writes were read. */
export interface LaterWrites {
  /** The further transactions in the journal that would be taken for legacy's. */
  writers: Writer[]
  /** Whether rows that the journal does not cover have changed again. */
  changed: boolean
  /** The journal has failed since, so it may lack some. */
  lapsed?: boolean
  counted?: Counted
}

/** What Understudy's own processes do on the shared database. */
export interface Operations {
  survey(): Promise<DatabaseSurvey>
  installJournal(): Promise<JournalStatus>
  journalStatus(): Promise<JournalStatus>
  /** Gives false if there was none. */
  removeJournal(): Promise<boolean>
  pruneJournal(): Promise<void>
  /** Stops the logging and deletes every entry, waiting for open transactions that have some. */
  clearJournal(): Promise<void>
  /** Reads legacy's net row changes. Call it once the window has ended. */
  readLegacyWrites(prediction: Prediction, window: LegacyWindow): Promise<LegacyWrites>
  /**
   * Reads what was written after `read` was taken or the window ended. `quietMs` is how long after the window no other
   * write request reached legacy, and Infinity if none has yet. What began later is left out.
   */
  readLaterWrites(
    prediction: Prediction,
    window: LegacyWindow,
    read: LegacyWrites,
    quietMs: number,
  ): Promise<LaterWrites>
}

/** All that is particular to one kind of database. `C` is its driver's connection, which is in no transaction. */
export interface Driver<C> {
  operations: { [K in keyof Operations]: (client: C, ...args: Parameters<Operations[K]>) => ReturnType<Operations[K]> }
  connect(): Promise<{ client: C; release(failed: boolean): void }>
  close(): Promise<void>
}
