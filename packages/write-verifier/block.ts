import type { Stop } from '../model/writes/prediction.js'
import { RehearsalStopped } from '../rehearsal/stopped.js'
import { intercept } from './intercept.js'
import { currentRole } from './role.js'
import type { RestrictedScope } from './scope.js'

const MAX_CAUSES = 5
const refusals = new WeakSet<object>()

/** Stops the rehearsal, or notes on the read, that something was not let out. Gives the error for the application. */
export function block(scope: RestrictedScope, stop: Stop): Error {
  if (scope.kind === 'rehearsal') return scope.rehearsal.stop(stop)
  if (scope.note !== 'write') scope.note = 'call'
  const where = currentRole() === 'rehearsing' ? 'a process that rehearses' : 'a replayed read'
  return asRefusal(new Error(`Understudy blocked this in ${where}: ${stop.detail}`))
}

/** Marks an error as one that the library caused. */
export function asRefusal<E extends object>(error: E): E {
  refusals.add(error)
  return error
}

/** A timer that does not catch its errors is sound without the library, so a refusal must not end the process. */
export function surviveRefusals(): void {
  intercept(process, 'emit', (_, args, proceed) => {
    const [event, error] = args
    if (event !== 'uncaughtException' && event !== 'unhandledRejection') return proceed(...args)
    if (isRefusal(error) || proceed(...args)) return true
    // An HTTP client makes an error of its own from the 503 of a blocked call.
    if (event === 'uncaughtException' || currentRole() !== 'rehearsing') return false
    process.emitWarning('A process that rehearses goes on after an unhandled rejection', { detail: String(error) })
    return true
  })
}

function isRefusal(error: unknown, depth = 0): boolean {
  if (!(error instanceof Error) || depth > MAX_CAUSES) return false
  return error instanceof RehearsalStopped || refusals.has(error) || isRefusal(error.cause, depth + 1)
}
