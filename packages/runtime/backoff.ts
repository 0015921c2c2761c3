const FAILURES_TO_OPEN = 10
const FIRST_PAUSE_MS = 250
const LONGEST_PAUSE_MS = 10_000

export interface Backoff {
  /** Whether a replay may start. After a pause only one may, and its result decides for the rest. */
  allows(api: string, now: number): boolean
  report(api: string, failed: boolean, now: number): void
}

/** A circuit breaker for each API. While the candidate keeps failing, replays pause for times that double up to 10 s. */
export function createBackoff(): Backoff {
  const failing = new Map<string, { failures: number; pauseMs: number; until: number }>()
  return {
    allows(api, now) {
      const state = failing.get(api)
      if (!state || state.failures < FAILURES_TO_OPEN) return true
      if (now < state.until) return false
      state.pauseMs = Math.min(2 * state.pauseMs, LONGEST_PAUSE_MS)
      state.until = Number.POSITIVE_INFINITY
      return true
    },
    report(api, failed, now) {
      if (!failed) return void failing.delete(api)
      const state = failing.get(api) ?? { failures: 0, pauseMs: FIRST_PAUSE_MS, until: 0 }
      state.failures++
      state.until = now + state.pauseMs
      failing.set(api, state)
    },
  }
}
