import type { ApiSettings } from '../../model/settings/settings.js'
import { modeOf } from '../../model/settings/snapshot.js'
import { type Evidence, emptyEvidence } from '../../report/evidence.js'
import { assess, type Criteria, type Readiness, type Standing } from '../../report/readiness.js'
import type { StoredGlobal } from '../settings/settings.js'

/** The evidence of each API's current build. Join it to `apis` by `id`. */
export const STANDINGS = `(
  select api_id as id, build, standing, bit_count(matched) as match_bits, bit_count(answers) as answer_bits,
    bit_count(coalesce(matched | partly_matched, matched, partly_matched)) as agreed_bits,
    build <> '' and last_seen < (
      select max(since) from (select min(first_seen) as since from builds where build <> '' group by build) as named
    ) as superseded
  from current_builds
) as standings`

export interface StandingRow {
  name: string
  criteria: Partial<Criteria>
  build: string | null
  standing: Partial<Evidence> | null
  match_bits: number | null
  agreed_bits: number | null
  answer_bits: number | null
  superseded: boolean | null
  /** The API's errors of all time. */
  error?: number | null
}

/** Judges an API's readiness on its current build, under its own criteria and waivers and those of all APIs. */
export function assessRow(
  row: StandingRow,
  { mode, waivers }: Pick<ApiSettings, 'mode' | 'waivers'>,
  inherited: Pick<StoredGlobal, 'global' | 'criteria'>,
): { criteria: Criteria; standing: Standing; readiness: Readiness } {
  const criteria = { ...inherited.criteria, ...row.criteria }
  return {
    criteria,
    ...assess({
      build: row.build ?? '',
      superseded: row.superseded ?? false,
      evidence: { ...emptyEvidence(), ...(row.standing ?? { error: row.error ?? 0 }) },
      bits: { matched: row.match_bits ?? 0, agreed: row.agreed_bits ?? 0, answers: row.answer_bits ?? 0 },
      criteria,
      waivers: [...inherited.global.waivers, ...waivers],
      isWrite:
        mode === 'write' || (mode === 'off' && modeOf({ name: row.name, declared: true, settings: {} }) !== 'read'),
      now: Date.now(),
    }),
  }
}
