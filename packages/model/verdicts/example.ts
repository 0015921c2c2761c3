import { z } from 'zod'
import { differenceSchema } from './difference.js'

const keptMessage = {
  headers: z.array(z.string()).describe('Names and values in turn'),
  body: z
    .string()
    .describe('Decompressed and decoded. A body that is not text is replaced by its size and a keyed hash'),
}

const keptRequestSchema = z.object({ method: z.string(), url: z.string(), ...keptMessage })
export type KeptRequest = z.infer<typeof keptRequestSchema>

const keptObservationSchema = z.object({ status: z.int(), ...keptMessage })
export type KeptObservation = z.infer<typeof keptObservationSchema>

/** What a comparison saw, masked. */
export const evidenceSchema = z.object({
  request: keptRequestSchema,
  legacy: keptObservationSchema,
  candidate: keptObservationSchema,
  differences: z.array(differenceSchema),
})
export type Evidence = z.infer<typeof evidenceSchema>

const keptRowSchema = z.record(z.string(), z.string().nullable()).describe('Masked values by column; null is SQL NULL')

/** What a verified write did besides answering, masked. */
const keptWriteSchema = z.object({
  rows: z
    .array(
      z.object({
        at: z.string().describe("The row's path, such as $.rows.orders[0]. The `at` of its differences starts with it"),
        table: z.string(),
        key: keptRowSchema,
        before: keptRowSchema.optional().describe('Absent for an insert'),
        legacy: keptRowSchema.nullable().optional().describe('What legacy left: null if deleted, absent if untouched'),
        candidate: keptRowSchema.nullable().optional().describe('The same for the candidate'),
      }),
    )
    .describe('Those that differ come first. Paired ids and times keep their own values, and are no difference'),
  moreRows: z.int().describe('How many further rows were compared and are not kept'),
  statements: z.array(z.string()).describe("The candidate's DML, with ? for its literals"),
  outbound: z.array(
    z.object({
      method: z.string(),
      url: z.string(),
      outcome: z.enum(['blocked', 'canned', 'allowed']),
      body: z.string().optional(),
    }),
  ),
  unfollowed: z.array(z.object({ kind: z.string(), name: z.string() })).describe('What could not be compared'),
  journal: z.boolean().describe("Whether the row journal showed legacy's changes"),
})
export type KeptWrite = z.infer<typeof keptWriteSchema>

export const exampleSchema = evidenceSchema.extend({
  masked: z
    .object({ key: z.string(), add: z.array(z.string()), exempt: z.array(z.string()) })
    .describe('The settings that it was masked under, and a fingerprint of the key'),
  write: keptWriteSchema.optional(),
  at: z.iso.datetime().describe('When legacy answered'),
  delayMs: z.number().describe("From legacy's answer to the replay"),
  traceId: z.string().optional(),
  build: z.string().describe('The candidate build that answered; empty if unknown'),
  intermittent: z.boolean().describe('The candidate agreed when it was asked again'),
})
export type Example = z.infer<typeof exampleSchema>
