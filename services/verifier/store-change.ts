import { setTimeout as sleep } from 'node:timers/promises'
import type { Relay } from '../../packages/store/settings/relay.js'
import type { Sql } from '../../packages/store/sql.js'
import type { Store } from '../../packages/store/store.js'

/** Stores a change of settings and broadcasts it. It tries until it has, or `givenUp`. */
export async function storeChange(
  { store, relay }: { store: Store; relay: Relay },
  change: (sql: Sql) => Promise<void>,
  givenUp: () => boolean,
): Promise<void> {
  do {
    try {
      await store.transaction(change)
      await relay.refresh()
      return
    } catch {
      await sleep(500)
    }
  } while (!givenUp())
}
