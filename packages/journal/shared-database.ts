import type { Prediction } from '../model/writes/prediction.js'
import type { LegacyWrites } from './legacy.js'
import type { DatabaseSurvey, JournalStatus } from './state.js'
import type { LegacyWindow } from './writers.js'

/** The database that legacy and the candidate share, as Understudy's own processes use it. */
export interface SharedDatabase {
  survey(): Promise<DatabaseSurvey>
  installJournal(): Promise<JournalStatus>
  journalStatus(): Promise<JournalStatus>
  /** Gives false if there was none. */
  removeJournal(): Promise<boolean>
  pruneJournal(): Promise<void>
  readLegacyWrites(prediction: Prediction, window: LegacyWindow): Promise<LegacyWrites>
  wroteLate(prediction: Prediction, window: LegacyWindow, read: LegacyWrites, quietMs?: number): Promise<boolean>
  close(): Promise<void>
}

type Operations = Omit<SharedDatabase, 'close'>

/** All that is particular to one kind of database. `C` is its driver's connection. */
export interface Driver<C> {
  operations: { [K in keyof Operations]: (client: C, ...args: Parameters<Operations[K]>) => ReturnType<Operations[K]> }
  connect(): Promise<{ client: C; release(failed: boolean): void }>
  close(): Promise<void>
}

export const DATABASE_URL = /^(postgres(ql)?|mysql|mariadb):\/\//

/** Returns at once. It loads its driver and connects when it is first used. */
export function openSharedDatabase(url: string): SharedDatabase {
  return url.startsWith('postgres')
    ? lazily(async () => (await import('./postgres/driver.js')).postgresDriver(url))
    : lazily(async () => (await import('./mysql/driver.js')).mysqlDriver(url))
}

function lazily<C>(load: () => Promise<Driver<C>>): SharedDatabase {
  let loading: Promise<Driver<C>> | undefined

  function pooled<Args extends unknown[], T>(
    pick: (all: Driver<C>['operations']) => (client: C, ...args: Args) => Promise<T>,
  ) {
    return async (...args: Args): Promise<T> => {
      loading ??= load()
      const { operations, connect } = await loading
      const { client, release } = await connect()
      let failed = true
      try {
        const result = await pick(operations)(client, ...args)
        failed = false
        return result
      } finally {
        release(failed)
      }
    }
  }

  return {
    survey: pooled((all) => all.survey),
    installJournal: pooled((all) => all.installJournal),
    journalStatus: pooled((all) => all.journalStatus),
    removeJournal: pooled((all) => all.removeJournal),
    pruneJournal: pooled((all) => all.pruneJournal),
    readLegacyWrites: pooled((all) => all.readLegacyWrites),
    wroteLate: pooled((all) => all.wroteLate),
    // A driver that could not be loaded has told its first user why.
    close: async () => (await loading?.catch(() => undefined))?.close(),
  }
}
