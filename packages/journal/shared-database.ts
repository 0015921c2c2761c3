import pg from 'pg'
import type { Prediction } from '../model/prediction.js'
import { installJournal, type JournalStatus, journalStatus, pruneJournal, removeJournal } from './postgres/install.js'
import { type LegacyWrites, readLegacyWrites, wroteLate } from './postgres/legacy.js'
import type { LegacyWindow } from './writers.js'

/** The database that legacy and the candidate share, as Understudy's own processes use it. */
export interface SharedDatabase {
  installJournal(): Promise<JournalStatus>
  journalStatus(): Promise<JournalStatus>
  /** Gives false if there was none. */
  removeJournal(): Promise<boolean>
  pruneJournal(): Promise<void>
  readLegacyWrites(prediction: Prediction, window: LegacyWindow): Promise<LegacyWrites>
  wroteLate(prediction: Prediction, window: LegacyWindow, read: LegacyWrites, quietMs?: number): Promise<boolean>
  close(): Promise<void>
}

export const DATABASE_URL = /^postgres(ql)?:\/\//

/** Returns at once, and connects when it is first used. */
export function openSharedDatabase(url: string): SharedDatabase {
  const pool = new pg.Pool({
    connectionString: url,
    application_name: 'understudy',
    max: 4,
    connectionTimeoutMillis: 10_000,
    query_timeout: 30_000,
  })
  // A lost connection fails the next query, and is reported there.
  pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}))

  function pooled<Args extends unknown[], T>(work: (client: pg.ClientBase, ...args: Args) => Promise<T>) {
    return async (...args: Args): Promise<T> => {
      const client = await pool.connect()
      let failed = true
      try {
        const result = await work(client, ...args)
        failed = false
        return result
      } finally {
        client.release(failed)
      }
    }
  }

  return {
    installJournal: pooled(installJournal),
    journalStatus: pooled(journalStatus),
    removeJournal: pooled(removeJournal),
    pruneJournal: pooled(pruneJournal),
    readLegacyWrites: pooled(readLegacyWrites),
    wroteLate: pooled(wroteLate),
    close: () => pool.end(),
  }
}
