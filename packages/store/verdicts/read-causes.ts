import { z } from 'zod'
import { differenceKindSchema } from '../../model/verdicts/difference.js'
import { causeOf, type Groupable, patternSchema, patternsOf } from '../../report/causes.js'
import type { Sql } from '../sql.js'

/** Patterns are read from this many of a cause's findings, the commonest. */
const FINDINGS_READ = 12
/** An earlier build that answered less often than this may merely not have met the case. */
const MIN_EARLIER_VERDICTS = 10

export const causeSchema = z.object({
  id: z.string(),
  title: z.string(),
  subject: z.string(),
  kind: differenceKindSchema,
  noise: z.boolean(),
  count: z.int().describe('The exchanges that showed it'),
  compared: z.int().describe('All the exchanges that were compared on the same APIs'),
  apiCount: z.int(),
  lastSeen: z.iso.datetime(),
  suggested: z.boolean().describe('A rule would explain it'),
  patterns: z.array(patternSchema),
  findings: z
    .array(z.object({ id: z.string(), apiId: z.string(), api: z.string(), place: z.string(), count: z.int() }))
    .describe(`The ${FINDINGS_READ} commonest`),
})
export type CauseView = z.infer<typeof causeSchema>

export interface CauseFilter {
  id?: string
  apiId?: string
  /** Whether to take the findings that are open or the others; undefined takes both. */
  open?: boolean
  limit: number
  offset: number
}

interface Group {
  id: string
  count: number
  api_ids: string[]
  last_seen: string
  suggested: boolean
  total: number
}

interface Member extends Groupable {
  id: string
  cause_id: string
  api: string
  since_build: string | null
  excerpts: string[]
  matches: string[]
}

const WANTED = `($2::boolean is null or (state = 'open') = $2) and ($5::text is null or api_id = $5)`

/** The causes that affect the most traffic first, and noise last. */
export async function readCauses(
  sql: Sql,
  { id, apiId, open, limit, offset }: CauseFilter,
): Promise<{ total: number; causes: CauseView[] }> {
  const groups = await sql<Group & { compared: number }>(
    `select *, (
       select coalesce(sum(match + waived + partial + mismatch + inconclusive), 0) from counts
       where span = 'all' and api_id = any(api_ids)
     ) as compared from (
       select cause_id as id, noise, sum(count) as count, array_agg(distinct api_id) as api_ids, max(last_seen) as last_seen,
         bool_and(suggestion is not null) as suggested, count(*) over () as total
       from findings where ($1::text is null or cause_id = $1) and ${WANTED}
       group by cause_id, noise order by noise, sum(count) desc, cause_id limit $3 offset $4
     ) as page order by noise, count desc, id`,
    [id, open, limit, offset, apiId],
  )
  const members = await sql<Member>(
    `select finding.id, cause_id, api_id as "apiId", name as api, kind, place, noise, count,
       array(select glimpse from finding_examples where finding_id = finding.id) as excerpts,
       array(select traits from samples where samples.api_id = finding.api_id) as matches,
       (
         select first.build from builds as first join builds as earlier using (api_id)
         where api_id = finding.api_id and first.build = first_build and earlier.first_seen < first.first_seen
           and (select sum(value::bigint) from jsonb_each_text(earlier.verdicts)) >= $4
         limit 1
       ) as since_build
     from unnest($1::text[]) as cause (wanted), lateral (
       select * from findings where cause_id = wanted and ${WANTED} order by count desc, id limit $3
     ) as finding join apis on apis.id = finding.api_id
     order by count desc, finding.id`,
    [groups.map((group) => group.id), open, FINDINGS_READ, MIN_EARLIER_VERDICTS, apiId],
  )
  const causes = groups.flatMap((group): CauseView[] => {
    const findings = members.filter(({ cause_id }) => cause_id === group.id)
    const [first] = findings
    if (!first) return []
    const named = causeOf(first)
    const sampled = new Set<string>()
    const clues = findings.map(({ apiId, excerpts, matches, since_build }) => ({
      excerpts: excerpts.map((excerpt) => JSON.parse(excerpt)),
      matches: sampled.size < sampled.add(apiId).size ? matches.map((traits) => JSON.parse(traits)) : [],
      sinceBuild: since_build || undefined,
    }))
    return [
      {
        ...named,
        kind: first.kind,
        noise: first.noise,
        count: group.count,
        compared: group.compared,
        apiCount: group.api_ids.length,
        lastSeen: group.last_seen,
        suggested: group.suggested,
        patterns: patternsOf(named.subject, clues),
        findings: findings.map(({ id, apiId, api, place, count }) => ({ id, apiId, api, place, count })),
      },
    ]
  })
  return { total: groups[0]?.total ?? 0, causes }
}
