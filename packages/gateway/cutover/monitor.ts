import type { Api, Directory } from '../../apis/directory.js'
import type { Coordination } from '../../coordination/coordination.js'
import type { Rollback } from '../../model/settings/cutover.js'
import { DEFAULT_MAX_ERROR_RATE } from '../../model/settings/cutover-bounds.js'
import type { Log } from '../../runtime/log.js'
import { breaker } from './breaker.js'
import { type RefusalWatch, refusalWatch } from './refusals.js'
import { sharedRollbacks } from './rollbacks.js'

export interface MonitorOptions {
  coordination: Coordination
  directory(): Directory | undefined
  log: Log
}

/** What one process has seen of one cutover of an API. */
export interface Watch {
  /** Takes each request, with its fault if it had one, and rolls back when there are too many. */
  report(fault?: Rollback['cause']): void
  refusals: RefusalWatch
  rollBack(cause: Rollback['cause'], detail?: string): void
}

/** Decides on rollbacks. Gateways tell it how the candidate serves, and verifiers how its answers compare. */
export interface CutoverMonitor {
  /** Undefined if the API's cutover has changed since `api` was read, or is never to roll back. */
  watch(api: Api): Watch | undefined
  isRolledBack(api: Api): boolean
  close(): void
}

export function cutoverMonitor({ coordination, directory, log }: MonitorOptions): CutoverMonitor {
  const rollbacks = sharedRollbacks(
    coordination,
    ({ apiId, cutoverVersion }) => directory()?.cutovers.get(apiId) === cutoverVersion,
  )
  const watches = new Map<string, Watch & Pick<Api, 'cutoverVersion' | 'isRead'>>()

  function start(api: Api, maxRate: number): Watch {
    const { id, cutoverVersion, isRead } = api
    const trips = breaker(maxRate)
    function rollBack(cause: Rollback['cause'], detail?: string): void {
      if (rollbacks.has(api)) return
      rollbacks.add({ apiId: id, cutoverVersion, cause, detail })
      log.error(
        { api: id, cause, detail },
        "The candidate is past an API's cutover bounds; its traffic is back on legacy",
      )
    }
    function report(fault?: Rollback['cause']): void {
      const cause = trips(fault)
      if (cause) rollBack(cause)
    }
    const watch = { cutoverVersion, isRead, report, rollBack, refusals: refusalWatch(maxRate, isRead) }
    watches.set(id, watch)
    return watch
  }

  return {
    watch(api) {
      const { maxErrorRate = DEFAULT_MAX_ERROR_RATE } = api.settings.cutover
      const known = watches.get(api.id)
      if (maxErrorRate >= 1 || (known && known.cutoverVersion > api.cutoverVersion)) return undefined
      return known?.cutoverVersion === api.cutoverVersion && known.isRead === api.isRead
        ? known
        : start(api, maxErrorRate)
    },
    isRolledBack: rollbacks.has,
    close: rollbacks.close,
  }
}
