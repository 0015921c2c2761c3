import type { Span } from '../../model/writes/prediction.js'
import { timeOf } from '../shape.js'

const SLACK_MS = 5
const ZONE_STEP_MS = 15 * 60_000
const FURTHEST_ZONE_MS = 14 * 3_600_000

/** When each side had the request. */
export interface Runs {
  legacy: Span
  candidate: Span
}

/**
 * Whether two times each lie within their own side's run. With `shifted`, they may lie any one distance from it, as
 * the default `now() + interval '30 days'` does.
 */
export function areRunTimes(legacyText: string, candidateText: string, runs: Runs, shifted = false): boolean {
  const [legacy, candidate] = [legacyText, candidateText].map((text) =>
    timeOf(shifted && /^\d\d:/.test(text) ? `2000-01-01 ${text}` : text),
  )
  if (!legacy || legacy.notation !== candidate?.notation) return false
  // A time in whole seconds was cut or rounded to them.
  const slack = legacy.ms % 1000 === 0 && candidate.ms % 1000 === 0 ? 1000 : SLACK_MS
  // The shifts that would put both times within their runs.
  const least = Math.max(legacy.ms - runs.legacy.to, candidate.ms - runs.candidate.to) - slack
  const most = Math.min(legacy.ms - runs.legacy.from, candidate.ms - runs.candidate.from) + slack
  if (least > most) return false
  if (shifted) return true
  // A time without a zone may be by any zone's wall clock, as long as it is the same on both sides.
  const shift = legacy.notation.startsWith('local') ? Math.ceil(least / ZONE_STEP_MS) * ZONE_STEP_MS : 0
  return least <= shift && shift <= most && Math.abs(shift) <= FURTHEST_ZONE_MS
}
