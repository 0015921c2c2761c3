import { z } from 'zod'
import type { User } from '../../packages/store/access/tokens.js'
import { refusal } from './routes.js'

/** The part of a request that every change needs. */
export interface ChangeRequest {
  user: User
  headers: z.infer<typeof conditionalHeaders>
}

export const conditionalHeaders = z.looseObject({
  'if-match': z.string().optional().describe('The revision that the change was made from'),
})

/** Refuses a change that was made from another revision than the present one. Without If-Match, the later one wins. */
export function checkRevision({ 'if-match': expected }: z.infer<typeof conditionalHeaders>, revision: string): void {
  if (expected === undefined || expected === '*' || expected.replaceAll('"', '') === revision) return
  throw refusal(412, 'Someone else changed this after you read it. Read it again, and repeat your change.')
}

export const inForceSchema = z.object({
  broadcast: z
    .boolean()
    .describe('False if Redis was away: the change is stored, and reaches gateways when it is back'),
})
