import { z } from 'zod'
import { exactRuleSchema, WAIVER_KINDS } from '../settings/rule.js'

/**
 * `unfollowed` is no difference, but something of a write's that could not be compared. `disturbed` is a difference of
 * any kind that another writer accounts for. The findings of both are marked as noise.
 */
export const differenceKindSchema = z.enum(['status', ...WAIVER_KINDS, 'unfollowed', 'disturbed'])
export type DifferenceKind = z.infer<typeof differenceKindSchema>

export const differenceSchema = z.object({
  kind: differenceKindSchema,
  at: z.string().describe('Where exactly, such as $.body.orders[3].fee, $.body line 12 or $.body byte 40'),
  place: z.string().describe('The same with indexes and id-like keys folded, such as $.body.orders[*].fee'),
  legacy: z.string().optional().describe("Legacy's value as JSON text; absent if it has none"),
  candidate: z.string().optional().describe("The candidate's value as JSON text; absent if it has none"),
  contrast: z.string().optional().describe('How two masked values differ, such as "only the letter case differs"'),
  suggestion: exactRuleSchema.optional().describe('A rule under which the two values would be equal'),
  rule: exactRuleSchema.optional().describe('The rule that the two values break'),
})
export type Difference = z.infer<typeof differenceSchema>
