import type { Limits } from '../../../packages/rehearsal/dialect.js'
import { type Analysis, isGuarded } from '../../../packages/rehearsal/postgres/classify.js'
import { postgres } from '../../../packages/rehearsal/postgres/dialect.js'
import { type Backend, type Rehearsal, startRehearsal } from '../../../packages/rehearsal/rehearsal.js'
import type { Result } from '../wire/results.js'
import type { Channel, Route } from './route.js'
import { applySettings, differing, type Settings } from './settings.js'

export type SharedBackend = Backend & Channel

/** Client settings that are not applied, since the rehearsal keeps its own time limits and isolation level. */
const NOT_APPLIED = /_timeout$|^client_connection_check_interval$|^(default_)?transaction_/

/** One rehearsal, whose connection all clients share. */
export interface SharedRehearsal {
  rehearsal: Rehearsal<SharedBackend>
  routeFor(session: object): Route
  /** How many statements clients have sent. */
  statements(): number
}

export function startSharedRehearsal(limits: Limits, connect: () => Promise<SharedBackend>): SharedRehearsal {
  const rehearsal = startRehearsal<Analysis, SharedBackend>(postgres, limits)
  let statements = 0
  let first: Settings | undefined
  const varying = new Set<string>()

  /**
   * Gives the shared connection one client's settings. Most are the same for a whole pool, and are set once. Any that
   * has had a second value is set before every statement, since a rollback to a savepoint may have changed it.
   */
  function applyClientSettings({ run }: SharedBackend, settings: Settings, local: Set<string>): void {
    for (const name of differing(first ?? settings, settings)) varying.add(name)
    const names = [...(first ? varying : settings.keys())].filter((name) => !NOT_APPLIED.test(name) && !local.has(name))
    first ??= settings
    if (names.length === 0) return
    applySettings(run, names, settings, true).catch(({ code }) =>
      rehearsal.stop({ reason: 'database-failed', detail: `a client's settings gave error ${code}` }),
    )
  }

  function routeFor(session: object): Route {
    // A session gets a new route for each transaction, so these last as long as SET LOCAL does.
    const local = new Set<string>()
    return {
      async execute(statement, settings, runner) {
        statements++
        const [result] = await rehearsal.execute(session, statement.text, connect, (backend) => {
          applyClientSettings(backend, settings, local)
          if ('analysis' in statement) {
            for (const name of statement.analysis.localSettings) local.add(name)
            for (const name of statement.analysis.sessionSettings)
              if (typeof name === 'string' && !isGuarded(name)) varying.add(name)
          }
          return runner(backend)
        })
        return result as Result
      },
      status: () => rehearsal.status(session),
      isOver: rehearsal.isOver,
      close: () => rehearsal.disconnect(session),
    }
  }

  return { rehearsal, routeFor, statements: () => statements }
}
