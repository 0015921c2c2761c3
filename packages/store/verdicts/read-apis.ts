import { z } from 'zod'
import { rollbackCauseSchema } from '../../model/settings/cutover.js'
import { apiSettingsSchema, whenSchema } from '../../model/settings/settings.js'
import { settingsOf } from '../../model/settings/snapshot.js'
import { type Histogram, quantile } from '../../model/verdicts/latency.js'
import { type Counts, countsSchema, VERDICTS, zeroCounts } from '../../model/verdicts/verdict.js'
import { criteriaSchema, readinessSchema, standingSchema } from '../../report/readiness.js'
import { stageOf, stageSchema } from '../../report/stage.js'
import { type ApiRow, listedApiOf, offBecause, readGlobal, settingsRevision } from '../settings/settings.js'
import type { Sql } from '../sql.js'
import { assessRow, STANDINGS, type StandingRow } from './read-readiness.js'
import type { Span } from './record-counts.js'

const quantilesSchema = z.object({ p50: z.number().nullable(), p99: z.number().nullable() })

export const figuresSchema = z.object({
  counts: countsSchema,
  reasons: z.record(z.string(), z.int()).describe('How many verdicts had each reason, such as ratio or after-retry'),
  latencyMs: z.object({ legacy: quantilesSchema, candidate: quantilesSchema }),
})

export const apiViewSchema = figuresSchema.extend({
  id: z.string(),
  name: z.string(),
  source: z.enum(['file', 'operator', 'discovered']),
  when: whenSchema.optional(),
  settings: apiSettingsSchema.describe('In force, with defaults filled in'),
  offBecause: z.string().optional().describe('Why Understudy itself keeps the API off, in a sentence'),
  overridden: z.array(z.string()).describe('The settings that were changed through this API'),
  revision: z.string().describe('Send it as If-Match, and a change is refused if another came first'),
  criteria: criteriaSchema.describe('What it takes to be ready, with what is inherited filled in'),
  ownCriteria: criteriaSchema.partial(),
  countingSince: z.iso
    .datetime()
    .nullable()
    .describe('When a change of settings or a fix last made readiness start again'),
  standing: standingSchema,
  readiness: readinessSchema,
  stage: stageSchema,
  rolledBack: z
    .object({ at: z.iso.datetime(), cause: rollbackCauseSchema, detail: z.string().optional(), share: z.number() })
    .nullable(),
})
export type ApiView = z.infer<typeof apiViewSchema>

export const periodSchema = figuresSchema.extend({ start: z.iso.datetime() })
export const buildSchema = z.object({
  build: z.string(),
  firstSeen: z.iso.datetime(),
  lastSeen: z.iso.datetime(),
  counts: countsSchema,
})

export type CountsRow = Partial<
  Counts & { reasons: Record<string, number>; legacy_ms: Histogram; candidate_ms: Histogram }
>

/** Every API, or only the one with `id`, with its counts of all time. */
export async function readApis(sql: Sql, verifyDiscovered: boolean, id?: string): Promise<ApiView[]> {
  const { global, criteria } = await readGlobal(sql)
  const rows = await sql<
    ApiRow & CountsRow & StandingRow & { counting_since: string | null; rolled_back: ApiView['rolledBack'] }
  >(
    `select * from apis left join counts on span = 'all' and api_id = id left join ${STANDINGS} using (id)
     ${id === undefined ? '' : 'where id = $1'} order by name`,
    id === undefined ? [] : [id],
  )
  return rows.map((row) => {
    const settings = settingsOf({ global, verifyDiscovered }, listedApiOf(row))
    const assessment = assessRow(row, settings, { global, criteria })
    const { share } = settings.cutover
    return {
      id: row.id,
      name: row.name,
      source: row.source,
      when: row.selector ?? undefined,
      settings,
      offBecause: offBecause(row),
      overridden: Object.keys(row.overrides),
      revision: settingsRevision(row),
      ownCriteria: row.criteria,
      countingSince: row.counting_since,
      ...assessment,
      ...figuresOf(row),
      stage: stageOf({ share, verified: settings.verify, rolledBack: !!row.rolled_back, ...assessment }),
      rolledBack: row.rolled_back,
    }
  })
}

/** The newest `limit` periods in which an API had traffic, oldest first. */
export async function readPeriods(
  sql: Sql,
  id: string,
  span: Span,
  limit: number,
): Promise<z.infer<typeof periodSchema>[]> {
  const rows = await sql<CountsRow & { start: string }>(
    'select * from counts where span = $1 and api_id = $2 order by start desc limit $3',
    [span, id, limit],
  )
  return rows.reverse().map((row) => ({ start: row.start, ...figuresOf(row) }))
}

/** The builds that answered an API, newest first. */
export async function readBuilds(sql: Sql, id: string): Promise<z.infer<typeof buildSchema>[]> {
  const rows = await sql<z.infer<typeof buildSchema>>(
    `select build, first_seen as "firstSeen", last_seen as "lastSeen", verdicts as counts from builds
     where api_id = $1 order by last_seen desc limit 100`,
    [id],
  )
  return rows.map((row) => ({ ...row, counts: { ...zeroCounts(), ...row.counts } }))
}

/** A row of counts in the admin API's form, with latency quantiles. */
export function figuresOf(row: CountsRow): z.infer<typeof figuresSchema> {
  const counts = zeroCounts()
  for (const verdict of VERDICTS) counts[verdict] = row[verdict] ?? 0
  const quantiles = (histogram: Histogram): z.infer<typeof quantilesSchema> => ({
    p50: quantile(histogram, 0.5),
    p99: quantile(histogram, 0.99),
  })
  const latencyMs = { legacy: quantiles(row.legacy_ms ?? {}), candidate: quantiles(row.candidate_ms ?? {}) }
  return { counts, reasons: row.reasons ?? {}, latencyMs }
}
