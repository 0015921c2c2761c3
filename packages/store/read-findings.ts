import { z } from 'zod'
import { differenceKindSchema } from '../model/difference.js'
import { type Example, exampleSchema } from '../model/example.js'
import { EXAMPLES_PER_FINDING } from '../model/outcome.js'
import { ruleSchema } from '../model/rule.js'
import type { Sql } from './store.js'

const exampleSummarySchema = exampleSchema
  .pick({ at: true, traceId: true, delayMs: true, build: true, intermittent: true })
  .extend({ id: z.string(), method: z.string(), url: z.string() })
export type ExampleSummary = z.infer<typeof exampleSummarySchema>

export const findingSchema = z.object({
  id: z.string(),
  apiId: z.string(),
  api: z.string(),
  kind: differenceKindSchema,
  place: z.string(),
  noise: z.boolean().describe('Legacy differs from itself here, so this does not speak against the candidate'),
  suggestion: ruleSchema.nullable(),
  count: z.int().describe('How many exchanges showed it'),
  intermittent: z.int().describe('How many of those the candidate got right when it was asked again'),
  firstSeen: z.iso.datetime(),
  lastSeen: z.iso.datetime(),
  firstBuild: z.string(),
  lastBuild: z.string(),
  examples: z.array(exampleSummarySchema),
})
export type Finding = z.infer<typeof findingSchema>

export interface FindingFilter {
  id?: string
  apiId?: string
  limit: number
  offset: number
}

/** The commonest first. */
export async function readFindings(sql: Sql, { id, apiId, limit, offset }: FindingFilter): Promise<Finding[]> {
  const rows = await sql<Omit<Finding, 'firstSeen' | 'lastSeen'> & { firstSeen: Date; lastSeen: Date }>(
    `select page.id, api_id as "apiId", name as api, kind, place, noise, suggestion, count, intermittent,
       first_seen as "firstSeen", last_seen as "lastSeen", first_build as "firstBuild", last_build as "lastBuild",
       array(
         select summary from finding_examples join examples on examples.id = example_id
         where finding_id = page.id order by provisional, at desc limit $5
       ) as examples
     from (
       select * from findings where ($1::text is null or id = $1) and ($2::text is null or api_id = $2)
       order by noise, count desc, id limit $3 offset $4
     ) as page join apis on apis.id = api_id
     order by noise, count desc, page.id`,
    [id, apiId, limit, offset, EXAMPLES_PER_FINDING],
  )
  return rows.map((row) => ({ ...row, firstSeen: row.firstSeen.toISOString(), lastSeen: row.lastSeen.toISOString() }))
}

export async function countFindings(sql: Sql, apiId: string | undefined): Promise<number> {
  const [row] = await sql<{ count: number }>('select count(*) from findings where $1::text is null or api_id = $1', [
    apiId,
  ])
  return row?.count ?? 0
}

export async function readExample(sql: Sql, id: string): Promise<Example | undefined> {
  const [row] = await sql<{ content: string }>('select content from examples where id = $1', [id])
  return row && JSON.parse(row.content)
}
