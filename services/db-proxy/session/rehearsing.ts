import type { Limits } from '../../../packages/rehearsal/dialect.js'
import { isGuarded, type Work } from '../../../packages/rehearsal/postgres/classify.js'
import { postgres } from '../../../packages/rehearsal/postgres/dialect.js'
import { type Backend as Held, type Rehearsal, startRehearsal } from '../../../packages/rehearsal/rehearsal.js'
import type { Result } from '../wire/results.js'
import type { Link, Venue } from './route.js'
import { applySettings, differing, type Settings } from './settings.js'

export type SharedBackend = Held & Link

/** The rehearsal keeps its own time limits and isolation level. */
const NOT_TAKEN_OVER = /_timeout$|^client_connection_check_interval$|^(default_)?transaction_/

/** One rehearsal, with all the clients that have a part in it. */
export interface Rehearsing {
  rehearsal: Rehearsal<SharedBackend>
  seat(session: object): Venue
  /** How many statements clients have sent. */
  statements(): number
}

export function startRehearsing(limits: Limits, connect: () => Promise<SharedBackend>): Rehearsing {
  const rehearsal = startRehearsal<Work, SharedBackend>(postgres, limits)
  let statements = 0
  let first: Settings | undefined
  const varying = new Set<string>()

  /**
   * Gives the shared connection one client's settings. Most are the same for a whole pool, and are set once. Any that
   * has had a second value is set before every statement, since a rollback to a savepoint may have changed it.
   */
  function takeOver({ run }: SharedBackend, settings: Settings, local: Set<string>): void {
    for (const name of differing(first ?? settings, settings)) varying.add(name)
    const names = [...(first ? varying : settings.keys())].filter(
      (name) => !NOT_TAKEN_OVER.test(name) && !local.has(name),
    )
    first ??= settings
    if (names.length === 0) return
    applySettings(run, names, settings, true).catch(({ code }) =>
      rehearsal.stop({ reason: 'database-failed', detail: `a client's settings gave error ${code}` }),
    )
  }

  function seat(session: object): Venue {
    // A client takes its seat anew for each transaction.
    const local = new Set<string>()
    return {
      async execute(statement, settings, call) {
        statements++
        const [result] = await rehearsal.execute(session, statement.text, connect, (backend) => {
          takeOver(backend, settings, local)
          if ('work' in statement) {
            for (const name of statement.work.localSettings) local.add(name)
            for (const name of statement.work.sessionSettings)
              if (typeof name === 'string' && !isGuarded(name)) varying.add(name)
          }
          return call(backend)
        })
        return result as Result
      },
      status: () => rehearsal.status(session),
      isOver: rehearsal.isOver,
      leave: () => rehearsal.disconnect(session),
    }
  }

  return { rehearsal, seat, statements: () => statements }
}
