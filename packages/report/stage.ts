import { z } from 'zod'
import type { Readiness } from './readiness.js'

export const stageSchema = z.enum(['legacy', 'shadowing', 'ready', 'rolled-back', 'cutting-over', 'migrated'])
export type Stage = z.infer<typeof stageSchema>

/** How far an API has come on its way to the candidate. */
export function stageOf(api: { share: number; verified: boolean; rolledBack: boolean; readiness: Readiness }): Stage {
  if (api.share > 0) return api.share === 1 ? 'migrated' : 'cutting-over'
  if (api.rolledBack) return 'rolled-back'
  if (api.readiness.state === 'ready') return 'ready'
  return api.verified ? 'shadowing' : 'legacy'
}
