import type { Coordination } from '../../coordination/coordination.js'
import { forBroadcast, SETTINGS_TOPIC, type Snapshot } from '../../model/settings/snapshot.js'
import { type Log, outageLog } from '../../runtime/log.js'
import type { Store } from '../store.js'
import { readSnapshot } from './settings.js'

const POLL_MS = 2000

export interface RelayOptions {
  store: Store
  coordination: Coordination
  log: Log
  /** Whether a GET or HEAD that nobody declared is verified at once. */
  verifyDiscovered: boolean
}

export interface Relay {
  verifyDiscovered: boolean
  /** Calls `listener` with the settings and each newer version, from the store or from a broadcast. */
  watch(listener: (snapshot: Snapshot) => void): void
  /** Broadcasts the stored settings now. Gives whether that worked; if not, the next poll does it. */
  refresh(): Promise<boolean>
  /** Whether the store answered when it was last asked. */
  storeReady(): boolean
  close(): Promise<void>
}

/** Polls the store and broadcasts its settings. It repeats the broadcast, because a restarted Redis forgets it. */
export function relaySettings({ store, coordination, log, verifyDiscovered }: RelayOptions): Relay {
  const listeners: ((snapshot: Snapshot) => void)[] = []
  let latest: Snapshot | undefined
  const outage = outageLog(log, 'Reading the settings from the store')
  let polling: Promise<unknown> | undefined

  function learn(snapshot: Snapshot | undefined): void {
    if (!snapshot || (latest && snapshot.version <= latest.version)) return
    latest = snapshot
    for (const listener of listeners) listener(snapshot)
  }

  async function refresh(): Promise<boolean> {
    try {
      const stored = await store.transaction((sql) => readSnapshot(sql, verifyDiscovered, latest?.version))
      learn(stored && forBroadcast(stored))
      outage.recovered()
    } catch (error) {
      outage.failed(error)
    }
    if (!latest) return false
    return coordination.broadcast(SETTINGS_TOPIC, latest).then(
      () => !outage.failing(),
      () => false,
    )
  }

  function poll(): void {
    polling ??= refresh().finally(() => {
      polling = undefined
    })
  }

  coordination.watch<Snapshot>(SETTINGS_TOPIC, learn)
  const timer = setInterval(poll, POLL_MS)
  poll()
  return {
    verifyDiscovered,
    refresh,
    watch(listener) {
      listeners.push(listener)
      if (latest) listener(latest)
    },
    storeReady: () => latest !== undefined && !outage.failing(),
    async close() {
      clearInterval(timer)
      await polling
    },
  }
}
