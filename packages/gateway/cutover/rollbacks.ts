import type { Api } from '../../apis/directory.js'
import type { Coordination } from '../../coordination/coordination.js'
import { ROLLBACKS_TOPIC, type Rollback, type Rollbacks } from '../../model/settings/cutover.js'

const REPEAT_MS = 1000

export interface SharedRollbacks {
  /** Whether some process has rolled back the API's present cutover. */
  has(api: Api): boolean
  add(rollback: Rollback): void
  close(): void
}

/** Shares rollbacks among gateways and verifiers. Each is repeated until the settings have it, which makes `isCurrent` false. */
export function sharedRollbacks(
  coordination: Coordination,
  isCurrent: (rollback: Rollback) => boolean,
): SharedRollbacks {
  const known = new Map<string, Rollback>()
  let heard: Rollbacks = { version: 0, rollbacks: [] }

  function learn(rollback: Rollback): void {
    if (rollback.cutoverVersion >= (known.get(rollback.apiId)?.cutoverVersion ?? 0)) known.set(rollback.apiId, rollback)
  }

  function announce(): void {
    const rollbacks = [...known.values()].filter(isCurrent)
    if (rollbacks.length === 0) return
    coordination
      .broadcast(ROLLBACKS_TOPIC, { version: Math.max(heard.version + 1, Date.now()), rollbacks })
      .catch(() => {})
  }

  coordination.watch<Rollbacks>(ROLLBACKS_TOPIC, (value) => {
    heard = value
    value.rollbacks.forEach(learn)
  })
  const timer = setInterval(announce, REPEAT_MS).unref()
  return {
    has: ({ id, cutoverVersion }) => known.get(id)?.cutoverVersion === cutoverVersion,
    add(rollback) {
      learn(rollback)
      announce()
    },
    close: () => clearInterval(timer),
  }
}
