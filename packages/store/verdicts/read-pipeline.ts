import { z } from 'zod'
import type { SkipReason } from '../../model/verdicts/verdict.js'
import type { Sql } from '../sql.js'

const DROPS: SkipReason[] = ['overload', 'expired', 'backoff', 'no-settings']

export const pipelineSchema = z.object({
  lastRecordedAt: z.iso.datetime().nullable().describe('When a batch was last counted'),
  lastComparedAt: z.iso.datetime().nullable().describe('When an answer of the candidate was last counted'),
  lagMs: z.int().nullable().describe("From legacy's answer to the verdict in the store, at that time"),
  lastHour: z.object({
    compared: z.int(),
    errors: z.int(),
    dropped: z.record(z.string(), z.int()).describe('Requests that were to be compared and were skipped, by reason'),
  }),
  missingBatches: z.int().describe('Gaps in the numbering of batches: still on their way, unreadable or lost'),
  unreadable: z.array(
    z.object({ cause: z.string(), count: z.int(), lastSeen: z.iso.datetime(), lastPosition: z.string().nullable() }),
  ),
})
export type Pipeline = z.infer<typeof pipelineSchema>

/** Whether traffic is arriving and being compared, and what did not end in a verdict. */
export async function readPipeline(sql: Sql): Promise<Pipeline> {
  const [sources] = await sql<{ missing: number | null }>(
    `select sum(upper(counted) - (select sum(upper(part) - lower(part)) from unnest(counted) as part)) as missing
     from sources`,
  )
  const unreadable = await sql<Pipeline['unreadable'][number]>(
    'select cause, count, last_seen as "lastSeen", last_position as "lastPosition" from unreadable order by count desc',
  )
  const [beat] = await sql<{ recorded_at: string; compared_at: string | null; lag_ms: number | null }>(
    'select * from heartbeat',
  )
  const [hour] = await sql<{ compared: number | null; errors: number | null; reasons: Record<string, number> }>(
    `select sum(match + waived + partial + mismatch + inconclusive) as compared, sum(error) as errors,
       sum_tallies(reasons) as reasons
     from totals where span = 'minute' and api_id = '' and start > now() - interval '1 hour'`,
  )
  const dropped = Object.fromEntries(
    DROPS.flatMap((reason) => (hour?.reasons[reason] ? [[reason, hour.reasons[reason]]] : [])),
  )
  return {
    lastRecordedAt: beat?.recorded_at ?? null,
    lastComparedAt: beat?.compared_at ?? null,
    lagMs: beat?.lag_ms ?? null,
    lastHour: { compared: hour?.compared ?? 0, errors: hour?.errors ?? 0, dropped },
    missingBatches: sources?.missing ?? 0,
    unreadable,
  }
}
