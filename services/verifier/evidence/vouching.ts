import type { Context } from '../../../packages/compare/context.js'
import type { Judge } from '../../../packages/judge/judge.js'
import type { Pair } from '../../../packages/judge/pair.js'
import type { Observation } from '../../../packages/model/traffic/exchange.js'
import type { Difference } from '../../../packages/model/verdicts/difference.js'

/**
 * Whether legacy's later answer has what the candidate gave, wherever the first pair differed. Only then was the
 * candidate right the first time. That a fresh pair agrees shows no such thing, for a fault may come and go.
 */
export function isVouchedFor(
  { compare }: Judge,
  context: Context,
  first: Pick<Pair, 'legacy' | 'candidate'>,
  later: Observation,
): boolean {
  const again = compare({ legacy: later, candidate: first.candidate, context })
  if (again.verdict === 'match' || again.verdict === 'waived') return true
  const before = compare({ ...first, context })
  if (again.verdict !== 'mismatch' || again.truncated || before.truncated) return false
  return !before.differences.some((one) => again.differences.some((other) => overlap(one, other)))
}

function overlap(one: Difference, other: Difference): boolean {
  // A difference of status hides all others.
  if (one.kind === 'status' || other.kind === 'status') return true
  if (one.place !== other.place) return isInside(one.place, other.place) || isInside(other.place, one.place)
  return one.candidate === other.candidate && (one.candidate !== undefined || one.legacy === other.legacy)
}

function isInside(place: string, outer: string): boolean {
  return place.startsWith(`${outer}.`) || place.startsWith(`${outer}[`)
}
