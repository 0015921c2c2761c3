import { z } from 'zod'
import type { Sql } from './store.js'

export const pipelineSchema = z.object({
  lastRecordedAt: z.iso.datetime().nullable().describe('When a batch was last counted'),
  missingBatches: z.int().describe('Gaps in the numbering of batches: still on their way, unreadable or lost'),
  unreadable: z.array(
    z.object({ cause: z.string(), count: z.int(), lastSeen: z.iso.datetime(), lastPosition: z.string().nullable() }),
  ),
})
export type Pipeline = z.infer<typeof pipelineSchema>

/** What did not end in a verdict. */
export async function readPipeline(sql: Sql): Promise<Pipeline> {
  const [sources] = await sql<{ last: Date | null; missing: number | null }>(
    `select max(last_seen) as last,
       sum(upper(counted) - (select sum(upper(part) - lower(part)) from unnest(counted) as part)) as missing
     from sources`,
  )
  const unreadable = await sql<{ cause: string; count: number; lastSeen: Date; lastPosition: string | null }>(
    'select cause, count, last_seen as "lastSeen", last_position as "lastPosition" from unreadable order by count desc',
  )
  return {
    lastRecordedAt: sources?.last?.toISOString() ?? null,
    missingBatches: sources?.missing ?? 0,
    unreadable: unreadable.map((row) => ({ ...row, lastSeen: row.lastSeen.toISOString() })),
  }
}
