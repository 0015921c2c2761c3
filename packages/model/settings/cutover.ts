import { z } from 'zod'
import { sampleBySchema } from './sample-by.js'
import { shareSchema } from './share.js'

export const cutoverSchema = z.strictObject({
  share: shareSchema().describe('The share of requests that the candidate serves'),
  stickyBy: sampleBySchema.nullish(),
  compare: z.boolean().optional().describe('Replay the reads that the candidate served to legacy, and compare them'),
  maxErrorRate: shareSchema(0.001).optional(),
  maxLatencyMs: z.int().min(1).max(600_000).optional(),
  override: z
    .string()
    .trim()
    .min(1)
    .max(1000)
    .optional()
    .describe('Why the share is raised although the API is not ready'),
})
export type Cutover = z.infer<typeof cutoverSchema>

export const ROLLBACKS_TOPIC = 'rollbacks'

export const rollbackCauseSchema = z.enum(['errors', 'latency', 'refusals', 'mismatches'])

/** A gateway or a verifier has taken an API's traffic back to legacy. */
export interface Rollback {
  apiId: string
  /** The `cutoverVersion` of the API. The rollback lapses when its cutover is next changed. */
  cutoverVersion: number
  cause: z.infer<typeof rollbackCauseSchema>
  /** The figures behind it, in sentences that hold nothing from traffic. */
  detail?: string
}

/** Broadcast, so that every gateway follows at once even if the admin service or the store is away. */
export interface Rollbacks {
  version: number
  rollbacks: Rollback[]
}
