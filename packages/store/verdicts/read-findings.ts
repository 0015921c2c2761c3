import { z } from 'zod'
import { ruleSchema } from '../../model/settings/rule.js'
import { differenceKindSchema } from '../../model/verdicts/difference.js'
import { type Example, exampleSchema } from '../../model/verdicts/example.js'
import { EXAMPLES_PER_FINDING } from '../../model/verdicts/outcome.js'
import { causeOf } from '../../report/causes.js'
import { revisionOf } from '../settings/revision.js'
import type { Sql } from '../sql.js'

const exampleSummarySchema = exampleSchema
  .pick({ at: true, traceId: true, delayMs: true, build: true, intermittent: true })
  .extend({ id: z.string(), method: z.string(), url: z.string() })
export type ExampleSummary = z.infer<typeof exampleSummarySchema>

export const findingStateSchema = z.enum(['open', 'ruled', 'waived', 'legacy-bug', 'fixed'])
export type FindingState = z.infer<typeof findingStateSchema>

export const findingSchema = z.object({
  id: z.string(),
  apiId: z.string(),
  api: z.string(),
  kind: differenceKindSchema,
  place: z.string(),
  noise: z.boolean().describe('Legacy differs from itself here, so this does not speak against the candidate'),
  suggestion: ruleSchema.nullable(),
  rule: ruleSchema.nullable().describe('The rule that the values break'),
  count: z.int().describe('How many exchanges showed it'),
  intermittent: z.int().describe('How many of those the candidate got right when it was asked again'),
  firstSeen: z.iso.datetime(),
  lastSeen: z.iso.datetime(),
  firstBuild: z.string(),
  lastBuild: z.string(),
  causeId: z.string(),
  title: z.string().describe('That of its cause'),
  state: findingStateSchema,
  triage: z
    .object({ state: findingStateSchema, by: z.string(), at: z.iso.datetime(), note: z.string().optional() })
    .nullable()
    .describe('The last decision. If its state is not the present one, the finding has recurred since'),
  revision: z.string(),
  examples: z.array(exampleSummarySchema),
})
export type Finding = z.infer<typeof findingSchema>

export interface FindingFilter {
  id?: string
  apiId?: string
  causeId?: string
  state?: FindingState
}

const FILTER = `($1::text is null or id = $1) and ($2::text is null or api_id = $2)
  and ($3::text is null or cause_id = $3) and ($4::text is null or state = $4)`

/** Open findings first, and of those the commonest. */
export async function readFindings(
  sql: Sql,
  { id, apiId, causeId, state, limit, offset }: FindingFilter & { limit: number; offset: number },
): Promise<Finding[]> {
  const rows = await sql<Omit<Finding, 'title' | 'revision'>>(
    `select page.id, api_id as "apiId", name as api, kind, place, noise, suggestion, rule, count, intermittent,
       first_seen as "firstSeen", last_seen as "lastSeen", first_build as "firstBuild", last_build as "lastBuild",
       cause_id as "causeId", state, triage,
       array(
         select summary from finding_examples join examples on examples.id = example_id
         where finding_id = page.id order by provisional, at desc limit $7
       ) as examples
     from (
       select * from findings where ${FILTER} order by state <> 'open', noise, count desc, id limit $5 offset $6
     ) as page join apis on apis.id = api_id
     order by state <> 'open', noise, count desc, page.id`,
    [id, apiId, causeId, state, limit, offset, EXAMPLES_PER_FINDING],
  )
  return rows.map((row) => ({ ...row, title: causeOf(row).title, revision: revisionOf(row.state, row.triage) }))
}

export async function countFindings(sql: Sql, { id, apiId, causeId, state }: FindingFilter): Promise<number> {
  const values = [id, apiId, causeId, state]
  const [row] = await sql<{ count: number }>(`select count(*) from findings where ${FILTER}`, values)
  return row?.count ?? 0
}

/** One masked example, or undefined if it was replaced or pruned. */
export async function readExample(sql: Sql, id: string): Promise<Example | undefined> {
  const [row] = await sql<{ content: string }>('select content from examples where id = $1', [id])
  return row && JSON.parse(row.content)
}

export async function isExampleOf(sql: Sql, findingId: string, exampleId: string): Promise<boolean> {
  const links = await sql('select from finding_examples where finding_id = $1 and example_id = $2', [
    findingId,
    exampleId,
  ])
  return links.length > 0
}
