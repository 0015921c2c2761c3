import { z } from 'zod'
import { durationSchema } from './duration.js'

export const pathSchema = z.string().regex(/^\$/, 'must be a JSONPath, such as $.body.requestId')

export const ruleSchema = z.discriminatedUnion('as', [
  z.strictObject({ at: pathSchema, as: z.literal('uuid') }),
  z.strictObject({ at: pathSchema, as: z.literal('timestamp'), within: durationSchema.optional() }),
  z.strictObject({ at: pathSchema, as: z.literal('pattern'), pattern: z.string() }),
  z.strictObject({ at: pathSchema, as: z.literal('unordered'), key: z.string().optional() }),
  z.strictObject({ at: pathSchema, as: z.literal('json') }),
])
export type Rule = z.infer<typeof ruleSchema>

export const waiverSchema = z.strictObject({
  at: pathSchema,
  reason: z.string().min(1),
  by: z.string().min(1),
  expires: z.string().optional(),
  tolerance: z.number().positive().optional(),
  nullAsAbsent: z.boolean().optional(),
})
export type Waiver = z.infer<typeof waiverSchema>

export const maskingSchema = z.strictObject({
  add: z.array(pathSchema).default([]),
  exempt: z.array(pathSchema).default([]),
})
export type Masking = z.infer<typeof maskingSchema>
