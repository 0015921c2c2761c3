import { createJudge } from '../../packages/judge/judge.js'
import type { ApiPolicy } from '../../packages/judge/policy.js'

export const MASK_KEY = Buffer.alloc(32, 1)

/** A judge with the default settings, and those of `policy`. */
export function judgeWith(policy: Partial<ApiPolicy> = {}) {
  const defaults = { rules: [], waivers: [], masking: { add: [], exempt: [] }, buildHeader: 'x-build', buildName: '' }
  return createJudge({ ...defaults, ...policy }, MASK_KEY)
}
