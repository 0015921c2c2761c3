import type { Value } from '../body/value.js'
import type { Difference } from '../model/verdicts/difference.js'
import { capped } from './differences.js'

/** Compares two trees as the values at a path, under a policy and a context that are already chosen. */
export type CompareAt = (legacy: Value | undefined, candidate: Value | undefined, at: string) => Comparison

/** A waiver, by its path. A broad one covered a whole body, table or status, so agreement under it proves nothing. */
export interface UsedWaiver {
  at: string
  broad: boolean
}

export interface Comparison {
  verdict: 'match' | 'waived' | 'mismatch' | 'inconclusive' | 'skipped'
  reason?: 'not-modified' | 'too-large' | 'masked-value' | 'other-secret'
  /** With the values that were compared: mask real ones before they are kept or shown. */
  differences: Difference[]
  /** Whether there were more differences than are listed. */
  truncated: boolean
  /** The waivers that accepted some difference, if any did. */
  waivers?: UsedWaiver[]
  /** The places where a rule or a tolerance could not be tried, because a value is masked. */
  undecided?: string[]
}

/** Derives the verdict from what was found. Any difference is a mismatch, and what was not compared is no match. */
export function comparisonOf(
  differences: Difference[],
  found: { truncated?: boolean; waivers?: UsedWaiver[]; undecided?: string[] } = {},
): Comparison {
  const { truncated = false, waivers = [], undecided = [] } = found
  const comparison: Comparison = { verdict: 'match', differences, truncated }
  if (waivers.length > 0)
    comparison.waivers = [...new Map(waivers.map((each) => [each.broad + each.at, each])).values()]
  if (undecided.length > 0) comparison.undecided = [...new Set(undecided)]
  if (differences.length > 0) comparison.verdict = 'mismatch'
  else if (truncated) Object.assign(comparison, { verdict: 'skipped', reason: 'too-large' })
  else if (undecided.length > 0) Object.assign(comparison, { verdict: 'inconclusive', reason: 'masked-value' })
  else if (waivers.length > 0) comparison.verdict = 'waived'
  return comparison
}

/** One comparison out of those of several parts, such as a response and each row. */
export function combined(parts: Comparison[]): Comparison {
  const all = parts.flatMap(({ differences }) => differences)
  const skipped = parts.find(({ verdict }) => verdict === 'skipped')
  if (skipped && all.length === 0) return skipped
  const differences = capped(all)
  return comparisonOf(differences, {
    truncated: differences.length < all.length || parts.some(({ truncated }) => truncated),
    waivers: parts.flatMap(({ waivers = [] }) => waivers),
    undecided: parts.flatMap(({ undecided = [] }) => undecided),
  })
}
