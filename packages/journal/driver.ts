import type { SeenChanges } from '../database/net-changes.js'
import type { Prediction } from '../model/writes/prediction.js'
import type { LegacyWindow, Writer } from './attribution.js'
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
  rivals: Writer[]
  /** Whether the journal shows that another writer may have changed what either side did. */
  disturbed: boolean
  /** The candidate itself committed. All rehearsals must halt. */
  candidateCommitted: boolean
}

/** What Understudy's own processes do on the shared database. */
export interface Operations {
  survey(): Promise<DatabaseSurvey>
  installJournal(): Promise<JournalStatus>
  journalStatus(): Promise<JournalStatus>
  /** Gives false if there was none. */
  removeJournal(): Promise<boolean>
  pruneJournal(): Promise<void>
  /** Reads legacy's net row changes. Call it once the window has ended. */
  readLegacyWrites(prediction: Prediction, window: LegacyWindow): Promise<LegacyWrites>
  /**
   * Says whether legacy went on writing after `read` was taken or the window ended. Call it `LATE_MS` after the window.
   * `quietMs` is how long after the window no other write request reached legacy; what began later is not counted.
   */
  wroteLate(prediction: Prediction, window: LegacyWindow, read: LegacyWrites, quietMs?: number): Promise<boolean>
}

/** All that is particular to one kind of database. `C` is its driver's connection, which is in no transaction. */
export interface Driver<C> {
  operations: { [K in keyof Operations]: (client: C, ...args: Parameters<Operations[K]>) => ReturnType<Operations[K]> }
  connect(): Promise<{ client: C; release(failed: boolean): void }>
  close(): Promise<void>
}
