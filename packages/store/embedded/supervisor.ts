import { existsSync, statSync } from 'node:fs'
import { readdir, rename, rm } from 'node:fs/promises'
import { join } from 'node:path'
import pLimit from 'p-limit'
import { causeOf, type Log, outageLog } from '../../runtime/log.js'
import type { Thread } from '../../runtime/thread.js'
import { UsageError } from '../../runtime/usage-error.js'
import { openStore, type Store } from '../store.js'
import { diskReserve, isDiskFull } from './reserve.js'
import { copySettings, mayHaveChangedSettings, restoreSettings, type SettingsCopy } from './settings-copy.js'
import { startEmbeddedPostgres } from './start.js'

const CHECK_MS = 1000
/** Lets whatever is deleting or moving the folder finish. */
const SHORTEST_PAUSE_MS = 2000
/** Starting a server takes a core for a second or more, so one that keeps failing is started less and less often. */
const LONGEST_PAUSE_MS = 30_000
/** A server whose transactions have all failed for this long is taken to hang, or to have lost its socket. */
const HUNG_MS = 300_000
const NEW_STORE_BYTES = 28 * 2 ** 20

/** The folder that holds the store, which only one process may use at a time. */
export interface LockedFolder {
  path: string
  isLocked(): boolean
  /** Takes the lock if this process does not have it, making the folder if need be. */
  lock(): Promise<void>
}

export interface EmbeddedStore extends Store {
  isUp(): boolean
  /** Call it when the process begins to stop. It frees the reserve, so that what waits is recorded even on a full disk. */
  beginClosing(): Promise<void>
}

interface Server {
  thread: Thread
  store: Store
  /** Tells its files from any that take their place. */
  files: string | undefined
}

/**
 * Runs the embedded store, and starts it again whenever it fails or loses its folder. Transactions are refused
 * meanwhile. A store that has to be made anew is given the settings of the one before it.
 */
export async function superviseEmbeddedStore(folder: LockedFolder, log: Log): Promise<EmbeddedStore> {
  const storeFolder = join(folder.path, 'store')
  const reserve = diskReserve(join(folder.path, 'reserve'))
  const outage = outageLog(log, 'The embedded store', { folder: folder.path })
  const oneAtATime = pLimit(1)
  let server: Server | undefined
  let stopped: Promise<unknown> | undefined
  let settings: SettingsCopy | undefined
  let failingSince: number | undefined
  let lastCause = ''
  let startedAt = 0
  let pauseMs = 0
  let nextStartAt = 0
  let closing = false

  function fail(error: unknown): void {
    const cause = causeOf(error)
    const isKnown = cause === lastCause || (isDiskFull(cause) && isDiskFull(lastCause))
    if (outage.failing() && !isKnown) log.error({ cause }, 'The embedded store cannot be started yet')
    outage.failed(error)
    lastCause = cause
    if (!server) return
    // Even a clean close would write to files that may now be someone else's.
    stopped = Promise.allSettled([server.thread.kill(), server.store.close()])
    server = undefined
    nextStartAt = Math.max(nextStartAt, Date.now() + SHORTEST_PAUSE_MS)
  }

  async function start(): Promise<void> {
    pauseMs = Date.now() - startedAt > 2 * LONGEST_PAUSE_MS ? 0 : Math.min(2 * pauseMs + CHECK_MS, LONGEST_PAUSE_MS)
    startedAt = Date.now()
    nextStartAt = startedAt + pauseMs
    await reserve.release()
    await clearLeftovers(storeFolder, log)
    // PGlite does not say why it could not make a store.
    if (!identify(storeFolder)) await reserve.checkRoom(NEW_STORE_BYTES)
    let failure: Error | undefined
    const thread = await startEmbeddedPostgres(storeFolder, {
      vacuum: true,
      onFailure(error) {
        failure = error
        if (server?.thread === thread) fail(error)
      },
    })
    const store = openStore({ url: thread.url, maxConnections: 1 })
    const files = identify(storeFolder)
    try {
      const lost = settings
      if (lost && (await store.transaction((sql) => restoreSettings(sql, lost)))) {
        log.warn({}, 'The store was made anew or replaced. The settings stay in force, but earlier verdicts are lost')
      }
      settings = await store.transaction(copySettings)
      if (!closing) await reserve.hold()
      if (failure) throw failure
    } catch (error) {
      await Promise.allSettled([thread.kill(), store.close()])
      throw failure ?? error
    }
    server = { thread, store, files }
    failingSince = undefined
    outage.recovered()
  }

  async function check(): Promise<void> {
    if (server) {
      if (identify(storeFolder) !== server.files) throw new Error('its files were removed or replaced')
      if (!folder.isLocked()) throw new Error('its lock was removed or taken, or cannot be renewed')
      if (Date.now() - (failingSince ?? Date.now()) > HUNG_MS) throw new Error('it has stopped answering')
    } else if (closing || Date.now() > nextStartAt) {
      await stopped
      await folder.lock()
      await reserve.checkRoom()
      await start()
    }
  }

  await folder
    .lock()
    .then(start)
    .catch((error) => {
      if (error instanceof UsageError && !isDiskFull(error.message)) throw error
      // Clients can be served without a store, and room may yet be made.
      if (isDiskFull(causeOf(error))) return fail(error)
      throw new UsageError(`Cannot open the store in ${storeFolder}: ${causeOf(error)}. Mend it, or move it away.`)
    })
  const checkNow = (): Promise<void> => oneAtATime(() => check().catch(fail))
  const timer = setInterval(() => oneAtATime.activeCount === 0 && checkNow(), CHECK_MS)

  return {
    isUp: () => server !== undefined,
    async transaction(work) {
      const current = server
      if (!current || !folder.isLocked()) throw new Error('The embedded store is down')
      try {
        const [result, changed] = await current.store.transaction(async (sql) => {
          return [await work(sql), (await mayHaveChangedSettings(sql)) ? await copySettings(sql) : undefined] as const
        })
        settings = changed ?? settings
        failingSince = undefined
        return result
      } catch (error) {
        failingSince ??= Date.now()
        throw error
      }
    },
    async beginClosing() {
      closing = true
      await oneAtATime(async () => folder.isLocked() && reserve.release())
      await checkNow()
    },
    async close() {
      clearInterval(timer)
      await oneAtATime(() => stopped)
      const last = server
      server = undefined
      await last?.store.close()
      const isOurs = folder.isLocked()
      if (isOurs) await reserve.release()
      await (isOurs ? last?.thread.close() : last?.thread.kill())
    },
  }
}

function identify(storeFolder: string): string | undefined {
  try {
    const { dev, ino, mtimeMs } = statSync(join(storeFolder, 'PG_VERSION'))
    return `${dev} ${ino} ${mtimeMs}`
  } catch {
    return undefined
  }
}

/** Clears away what a crash or half a deletion has left, and would keep a server from starting. */
async function clearLeftovers(storeFolder: string, log: Log): Promise<void> {
  if (!existsSync(storeFolder)) return
  await rm(join(storeFolder, 'postmaster.pid'), { force: true })
  const names = await readdir(storeFolder)
  if (names.length === 0 || names.includes('PG_VERSION')) return
  const movedTo = `${storeFolder}.damaged-${Date.now()}`
  await rename(storeFolder, movedTo)
  log.warn({ movedTo }, 'Part of the store is missing, so the rest was moved aside')
}
