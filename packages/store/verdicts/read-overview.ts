import { z } from 'zod'
import type { ApiSettings } from '../../model/settings/settings.js'
import { settingsOf } from '../../model/settings/snapshot.js'
import { VERDICTS, verdictSchema, zeroCounts } from '../../model/verdicts/verdict.js'
import { type Readiness, readinessSchema } from '../../report/readiness.js'
import { stageOf, stageSchema } from '../../report/stage.js'
import { type ApiRow, listedApiOf, offBecause, readGlobal, settingsRevision } from '../settings/settings.js'
import type { Sql } from '../sql.js'
import { apiViewSchema, figuresOf, figuresSchema } from './read-apis.js'
import { assessRow, STANDINGS, type StandingRow } from './read-readiness.js'
import { add, SPAN_MS, TALLIES, type Tally } from './record-counts.js'

const RANGES = {
  hour: { span: 'minute', steps: 60 },
  day: { span: 'hour', steps: 24 },
  month: { span: 'day', steps: 30 },
} as const
const rangeSchema = z.enum(['hour', 'day', 'month'])
export type Range = z.infer<typeof rangeSchema>

const stateSchema = readinessSchema.shape.state
const URGENCY: Record<Readiness['state'], number> = { failing: 0, unproven: 1, collecting: 2, ready: 3, untested: 4 }

export const overviewFilterSchema = z.object({
  range: rangeSchema.default('hour'),
  search: z.string().max(1000).default('').describe('Part of a name'),
  state: stateSchema.optional(),
  order: z.enum(['urgency', 'name']).default('urgency'),
  limit: z.coerce.number().int().min(1).max(200).default(50),
  offset: z.coerce.number().int().min(0).default(0),
})

const timelineSchema = figuresSchema.extend({
  steps: z.array(z.partialRecord(verdictSchema, z.int())).describe('The counts of each step, without the zeros'),
})
export type Timeline = z.infer<typeof timelineSchema>

export const overviewSchema = z.object({
  start: z.iso.datetime().describe('Of the first step'),
  stepMs: z.int(),
  totals: timelineSchema,
  states: z.record(stateSchema, z.int()).describe('How many APIs are in each state, whatever the filter'),
  stages: z.record(stageSchema, z.int()).describe('The same for the stages of the migration'),
  total: z.int().describe('How many APIs pass the filter'),
  apis: z.array(
    apiViewSchema.pick({ id: true, name: true, source: true, revision: true, readiness: true, stage: true }).extend({
      mode: z.enum(['off', 'read', 'write']),
      offBecause: z.string().optional(),
      verify: z.boolean(),
      ratio: z.number(),
      share: z.number(),
      openFindings: z.int(),
      timeline: timelineSchema,
    }),
  ),
})
export type Overview = z.infer<typeof overviewSchema>

type Listed = Pick<ApiRow, 'id' | 'name' | 'source'> & {
  own: Pick<Partial<ApiSettings>, 'mode' | 'verify'>
  waivers: ApiSettings['waivers'] | null
  share: number | null
  rolled_back: boolean
}

/** Judges every API, and reads counts only for the page that is asked for. */
export async function readOverview(
  sql: Sql,
  verifyDiscovered: boolean,
  { range, search, state, order, limit, offset }: z.infer<typeof overviewFilterSchema>,
): Promise<Overview> {
  const { global, criteria } = await readGlobal(sql)
  // One value instead of many rows: the embedded store sends each row by itself.
  const [listed] = await sql<{ rows: (StandingRow & Listed)[] | null }>(
    `select json_agg(api) as rows from (
       select id, name, source, rolled_back is not null as rolled_back, criteria, build,
         json_strip_nulls(json_build_object(
           'mode', coalesce(overrides -> 'mode', from_file -> 'mode'),
           'verify', coalesce(overrides -> 'verify', from_file -> 'verify')
         )) as own,
         coalesce(overrides -> 'cutover', from_file -> 'cutover') -> 'share' as share,
         standing, match_bits, agreed_bits, answer_bits, superseded,
         case when standing -> 'waivers' <> '{}' then coalesce(overrides -> 'waivers', from_file -> 'waivers') end as waivers,
         case when standing is null then (select error from counts where span = 'all' and api_id = id) end as error
       from apis left join ${STANDINGS} using (id) order by name
     ) as api`,
  )
  const all = (listed?.rows ?? []).map((row) => {
    const { id, name, source, own, rolled_back: rolledBack } = row
    const declared = source !== 'discovered'
    const { mode, verify: verified } = settingsOf({ global, verifyDiscovered }, { name, declared, settings: own })
    const { readiness } = assessRow(row, { mode, waivers: row.waivers ?? [] }, { global, criteria })
    const share = row.share ?? 0
    return { id, name, readiness, share, stage: stageOf({ share, verified, rolledBack, readiness }) }
  })
  const stages = { legacy: 0, shadowing: 0, ready: 0, 'rolled-back': 0, 'cutting-over': 0, migrated: 0 }
  for (const { stage } of all) stages[stage]++
  const states = { ready: 0, collecting: 0, failing: 0, unproven: 0, untested: 0 }
  for (const { readiness } of all) states[readiness.state]++
  const wanted = search.trim().toLowerCase()
  const passing = all.filter(
    ({ name, readiness }) => name.toLowerCase().includes(wanted) && (!state || readiness.state === state),
  )
  if (order === 'urgency') passing.sort((a, b) => URGENCY[a.readiness.state] - URGENCY[b.readiness.state])
  const page = passing.slice(offset, offset + limit)
  const ids = page.map(({ id }) => id)

  const stored = await sql<ApiRow & StandingRow & { open: number }>(
    `select *, (select count(*) from findings where api_id = apis.id and state = 'open' and not noise) as open
     from apis where id = any($1)`,
    [ids],
  )
  const rows = new Map(stored.map((row) => [row.id, row]))
  const { span, steps } = RANGES[range]
  const stepMs = SPAN_MS[span]
  const start = new Date((Math.floor(Date.now() / stepMs) - steps + 1) * stepMs)
  const timelines = await sql<{ api_id: string; steps: string }>(
    ['counts', 'totals']
      .map(
        (table) => `select api_id, ('[' || string_agg(${STEP}, ',') || ']') as steps from ${table}
          where span = $1 and api_id = any($2) and start >= $3 group by api_id`,
      )
      .join(' union all '),
    [span, [...ids, ''], start],
  )
  const timelineOf = (id: string): Timeline =>
    sumSteps(JSON.parse(timelines.find(({ api_id }) => api_id === id)?.steps ?? '[]'), start.getTime(), stepMs, steps)

  return {
    start: start.toISOString(),
    stepMs,
    totals: timelineOf(''),
    states,
    stages,
    total: passing.length,
    apis: page.flatMap(({ id, name, readiness, stage, share }) => {
      const row = rows.get(id)
      if (!row) return []
      const { mode, verify, ratio } = settingsOf({ global, verifyDiscovered }, listedApiOf(row))
      const revision = settingsRevision(row)
      return {
        id,
        name,
        source: row.source,
        revision,
        readiness,
        stage,
        share,
        mode,
        offBecause: offBecause(row),
        verify,
        ratio,
        openFindings: row.open,
        timeline: timelineOf(id),
      }
    }),
  }
}

/** A row of counts as a JSON list, which spares a few thousand rows the names of their columns. */
const STEP = `concat('[[', concat_ws(',', date_part('epoch', start), ${VERDICTS}), '],', concat_ws(',', ${TALLIES}), ']')`
type Step = [[start: number, ...counts: number[]], ...tallies: Tally[]]

function sumSteps(rows: Step[], start: number, stepMs: number, length: number): Timeline {
  const steps: Timeline['steps'] = Array.from({ length }, () => ({}))
  const sum = { ...zeroCounts(), reasons: {}, legacy_ms: {}, candidate_ms: {} }
  for (const [[seconds, ...counts], ...tallies] of rows) {
    const step = steps[(seconds * 1000 - start) / stepMs]
    if (!step) continue
    for (const [nth, verdict] of VERDICTS.entries()) {
      if (counts[nth]) step[verdict] = counts[nth]
      sum[verdict] += counts[nth] ?? 0
    }
    for (const [nth, part] of TALLIES.entries()) {
      for (const [key, count] of Object.entries(tallies[nth] ?? {})) add(sum[part], key, count)
    }
  }
  return { ...figuresOf(sum), steps }
}
