import type { Outcome } from '../../../packages/model/verdicts/outcome.js'
import type { Reason } from '../../../packages/model/verdicts/verdict.js'

/** The skips that come of a backlog, which a slow candidate causes just as heavy traffic or an outage of Kafka does. */
const BACKLOG: ReadonlySet<Reason | undefined> = new Set<Reason>(['overload', 'expired', 'no-turn'])
/** A candidate is slow if on average it takes this many times as long as legacy, and this much more. */
const SLOW_FACTOR = 2
const SLOW_MARGIN_MS = 250
const AVERAGED_OVER = 20

/**
 * Gives the function that sees every outcome. It follows how slow the candidate has lately been on each API, and
 * excuses the skips of a backlog unless it is slow there.
 */
export function backlogExcuser(timeoutMs: number): (outcome: Outcome) => Outcome {
  const excessMs = new Map<string, number>()
  return (outcome) => {
    const { api, reason, answer } = outcome
    const average = excessMs.get(api.id) ?? 0
    if (BACKLOG.has(reason)) return { ...outcome, excused: average <= SLOW_MARGIN_MS }
    // Recorded traffic may not say how long legacy took.
    if (reason === 'timeout' || answer?.legacyMs !== undefined) {
      const excess = answer ? answer.candidateMs - SLOW_FACTOR * (answer.legacyMs ?? 0) : timeoutMs
      excessMs.set(api.id, average + (excess - average) / AVERAGED_OVER)
    }
    return outcome
  }
}
