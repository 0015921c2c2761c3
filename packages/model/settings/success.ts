import { z } from 'zod'
import { pathUnder } from './rule.js'

const STATUS_HINT = 'must be a status such as 200, or a list of them'
const VALUE_HINT = 'must be a text, a number, true, false or null, or a list of them'

const statusSchema = z.union(
  [z.int().min(200, STATUS_HINT).max(599, STATUS_HINT), z.string().regex(/^[2-5]\d\d$/, STATUS_HINT)],
  STATUS_HINT,
)
const valueSchema = z.union([z.string().max(1000), z.number(), z.boolean(), z.null()], VALUE_HINT)

/** Which of legacy's answers are successes. `status` replaces the default test of the status, and `at` that of the body. */
export const successSchema = z
  .strictObject({
    status: z.union([statusSchema, z.array(statusSchema).min(1).max(100)], STATUS_HINT).optional(),
    at: pathUnder(['body', 'headers']).optional().describe('Where the result code is, such as $.body.resultCode'),
    equals: z
      .union([valueSchema, z.array(valueSchema).min(1).max(100)], VALUE_HINT)
      .optional()
      .describe('The result codes that mean success. Null stands for no value too'),
  })
  .superRefine(({ status, at, equals }, context) => {
    const refuse = (path: string[], message: string): void => context.addIssue({ code: 'custom', path, message })
    if (at !== undefined && equals === undefined) refuse(['equals'], 'must give the value that means success')
    else if (at === undefined && equals !== undefined)
      refuse(['at'], 'must say where the value is, such as $.body.code')
    else if (at === undefined && status === undefined)
      refuse([], 'must have status, or at and equals; null is the default')
  })
export type Success = z.infer<typeof successSchema>
