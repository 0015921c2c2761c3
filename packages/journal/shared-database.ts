import type { Driver, Operations } from './driver.js'

/** The database that legacy and the candidate share, as Understudy's own processes use it. */
export type SharedDatabase = Operations & { close(): Promise<void> }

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
    clearJournal: pooled((all) => all.clearJournal),
    readLegacyWrites: pooled((all) => all.readLegacyWrites),
    readLaterWrites: pooled((all) => all.readLaterWrites),
    // A driver that could not be loaded has told its first user why.
    close: async () => (await loading?.catch(() => undefined))?.close(),
  }
}
