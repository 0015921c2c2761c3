import { type Criteria, type Readiness, readinessOf, type Standing } from '../../report/readiness.js'
import type { SettingsRow } from '../settings/settings.js'

/** The width of `builds.matched`. Linear counting in it is within 5% up to some 8,000 requests, and stops at 15,600. */
export const SKETCH_BITS = 2048

/** Each API's standing: the verdicts of its current build that count toward readiness. Join it to `apis` by `id`. */
export const STANDINGS = `(
  select api_id as id, build, standing, bit_count(matched) as match_bits,
    bit_count(coalesce(matched | partly_matched, matched, partly_matched)) as agreed_bits
  from current_builds
) as standings`

export interface StandingRow extends SettingsRow {
  build: string | null
  standing: Partial<Standing> | null
  match_bits: number | null
  agreed_bits: number | null
  /** The API's errors of all time. */
  error?: number | null
}

/** Judges an API's readiness on its current build, under its own criteria and the `inherited` ones. */
export function assess(
  row: StandingRow,
  inherited: Criteria,
): { criteria: Criteria; standing: Standing; readiness: Readiness } {
  const criteria = { ...inherited, ...row.criteria }
  const tally = row.standing ?? { error: row.error ?? 0 }
  const { match = 0, partial = 0, unsuccessful = 0, mismatch = 0, waived = 0, inconclusive = 0, error = 0 } = tally
  const bits = Math.min((criteria.acceptPartial ? row.agreed_bits : row.match_bits) ?? 0, SKETCH_BITS - 1)
  const estimate = Math.round(-SKETCH_BITS * Math.log(1 - bits / SKETCH_BITS))
  const distinct = Math.abs(Math.min(estimate, match + (criteria.acceptPartial ? partial : 0)))
  const standing = {
    build: row.build ?? '',
    match,
    partial,
    unsuccessful,
    mismatch,
    waived,
    inconclusive,
    error,
    distinct,
  }
  return { criteria, standing, readiness: readinessOf(standing, criteria) }
}
