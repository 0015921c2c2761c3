import { createJudge } from '../../packages/judge/judge.js'
import type { ApiPolicy } from '../../packages/judge/policy.js'
import { CONTEXT } from './responses.js'

export const MASK_KEY = Buffer.alloc(32, 1)

/** A judge with the default settings, and those of `policy`. */
export function judgeWith(policy: Partial<ApiPolicy> = {}) {
  const defaults = { rules: [], waivers: [], masking: { add: [], exempt: [] }, buildHeader: 'x-build', buildName: '' }
  return createJudge({ ...defaults, ...policy }, MASK_KEY)
}

const summary = ({ verdict, differences }) => differences.map(({ kind, at }) => `${kind} ${at}`).join('; ') || verdict

/** The differences between two responses, or else the verdict. */
export function outcomeOf(legacy, candidate, policy = {}, context = {}) {
  return summary(judgeWith(policy).compare({ legacy, candidate, context: { ...CONTEXT, ...context } }))
}

/** The same, once both responses have been masked. */
export function maskedOutcomeOf(legacy, candidate, policy = {}) {
  const judge = judgeWith(policy)
  const [ours, theirs] = [legacy, candidate].map((side) => judge.keep((masker) => masker.observation(side)))
  const pair = { legacy: ours.kept, candidate: theirs.kept, context: CONTEXT }
  return summary(judge.compareKept(pair, [ours.masked, theirs.masked]))
}
