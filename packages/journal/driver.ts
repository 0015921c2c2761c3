import type { Prediction } from '../model/writes/prediction.js'
import type { LegacyWindow } from './attribution.js'
import type { LegacyWrites } from './legacy.js'
import type { DatabaseSurvey, JournalStatus } from './state.js'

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
