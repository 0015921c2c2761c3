import type { Waiver } from '../../model/settings/rule.js'
import type { Excerpt } from '../../report/causes.js'
import { audit } from '../access/audit.js'
import { restartReadiness, SETTLE_MS } from '../settings/change.js'
import type { Sql } from '../sql.js'
import type { Finding, FindingState } from './read-findings.js'

export interface Decision {
  state: FindingState
  by: string
  note?: string
  /** Also settles the open findings of this kind and place in other APIs. */
  everywhere?: boolean
}

/** Stores a triage decision. A finding that is ruled, waived or fixed reopens if a later exchange shows it. */
export async function decide(sql: Sql, finding: Finding, { everywhere = false, ...decision }: Decision): Promise<void> {
  const { state, by, note } = decision
  const now = Date.now()
  const reopensAfter = { open: null, 'legacy-bug': null, fixed: now, ruled: now + SETTLE_MS, waived: now + SETTLE_MS }[
    state
  ]
  const decided = await sql<{ id: string; api_id: string; name: string }>(
    `update findings set state = $2, triage = $3, reopens_after = $4 from apis
     where apis.id = api_id and (findings.id = $1 or ($5 and state = 'open' and kind = $6 and place = $7))
     returning findings.id, api_id, name`,
    [
      finding.id,
      state,
      { ...decision, at: new Date(now) },
      reopensAfter && new Date(reopensAfter),
      everywhere,
      finding.kind,
      finding.place,
    ],
  )
  if (state === 'fixed') {
    // If the fixed build has the old build's name, or none, the old mismatches would count against it for ever.
    const same = await sql('select from current_builds where api_id = $1 and build = $2', [
      finding.apiId,
      finding.lastBuild,
    ])
    if (same.length > 0) await restartReadiness(sql, finding.apiId, 'differed')
  }
  await audit(
    sql,
    by,
    decided.map(({ id, api_id, name }) => ({
      action: 'triage',
      target: `${name} at ${finding.place}`,
      apiId: api_id,
      before: { state: id === finding.id ? finding.state : 'open' },
      after: { state, note },
    })),
  )
}

/** The different pairs of statuses in the kept examples of a finding at `$.status`. */
export async function readStatusPairs(sql: Sql, findingId: string): Promise<NonNullable<Waiver['statuses']>[]> {
  const rows = await sql<{ glimpse: string }>('select glimpse from finding_examples where finding_id = $1', [findingId])
  const pairs = rows
    .flatMap(({ glimpse }) => (JSON.parse(glimpse) as Excerpt).pairs)
    .map(({ legacy, candidate }) => ({ legacy: Number(legacy), candidate: Number(candidate) }))
  return [...new Map(pairs.map((pair) => [`${pair.legacy} ${pair.candidate}`, pair])).values()]
}

/** The newest examples that a rule at the finding's place could bear on, its own first. */
export function readRelatedExamples(
  sql: Sql,
  finding: Finding,
  everywhere: boolean,
  limit: number,
): Promise<{ id: string; apiId: string }[]> {
  return sql(
    `select example_id as id, api_id as "apiId"
     from findings join finding_examples on finding_id = findings.id join examples on examples.id = example_id
     where api_id = $2 or ($3 and cause_id = $4)
     group by example_id, api_id order by bool_or(finding_id = $1) desc, bool_or(cause_id = $4) desc, max(at) desc
     limit $5`,
    [finding.id, finding.apiId, everywhere, finding.causeId, limit],
  )
}
