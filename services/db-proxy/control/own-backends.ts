import type { Run } from '../../../packages/database/run.js'
import type { SharedBackend } from '../session/shared-rehearsal.js'
import { type Backend, openBackend } from '../wire/backend.js'

/** The connections that the proxy keeps for its own work. Each is opened when it is needed, and again if it is lost. */
export interface OwnBackends {
  /** Looks at the database from outside the rehearsal. */
  monitor(): Promise<Run>
  forRehearsal(): Promise<SharedBackend>
  close(): Promise<void>
}

export function ownBackends(database: string): OwnBackends {
  let monitor: Backend | undefined
  let spare: Backend | undefined
  return {
    async monitor() {
      if (!monitor?.isOpen()) {
        const opened = await openBackend(database)
        void monitor?.close()
        monitor = opened
      }
      return monitor.run
    },
    async forRehearsal() {
      const kept = spare
      spare = undefined
      const backend = kept?.isOpen() ? kept : await openBackend(database)
      return {
        ...backend,
        async release(reusable) {
          if (reusable && !spare) spare = backend
          else await backend.close()
        },
      }
    },
    async close() {
      await Promise.all([monitor?.close(), spare?.close()])
    },
  }
}
