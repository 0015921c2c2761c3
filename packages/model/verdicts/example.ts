import { z } from 'zod'
import { outboundCallSchema } from '../writes/prediction.js'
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
  outbound: z.array(outboundCallSchema),
  unfollowed: z.array(z.object({ kind: z.string(), name: z.string() })).describe('What could not be compared'),
  journal: z.boolean().describe("Whether the row journal showed legacy's changes"),
  inconclusive: z.string().optional().describe('The reason, if the verdict of this write was inconclusive'),
})
export type KeptWrite = z.infer<typeof keptWriteSchema>

const byToken = <T extends z.ZodType>(note: T): z.ZodOptional<z.ZodRecord<z.ZodString, T>> =>
  z.record(z.string(), note).optional()

/** What rules said of real values before those were masked. */
export const shapeNotesSchema = z.object({
  tried: z.array(z.string()).optional().describe('The shapes that were tried on each masked value'),
  fitted: byToken(z.array(z.string())).describe('For each token, the shapes that its value fitted'),
  gists: byToken(z.string()).describe('For a JWT or a password hash, a keyed hash of the part that may not vary'),
  traits: byToken(
    z.object({ notation: z.string().optional(), issuedMs: z.number().optional(), signed: z.string().optional() }),
  ).describe("A time's notation; when a JWT was issued, and a keyed hash of what it signs"),
  outlines: byToken(z.string()).describe('Keyed digests that tell how two masked values differ'),
})
export type ShapeNotes = z.infer<typeof shapeNotesSchema>

/** The edition of the masking defaults. It goes up when they change, so that what was masked earlier still judges. */
export const MASK_EDITION = 2
export const maskEditionSchema = z
  .int()
  .min(1)
  .max(MASK_EDITION, 'is of a newer version of Understudy')
  .optional()
  .describe('The edition of the masking defaults. Without one, it is the first')

const maskStampSchema = shapeNotesSchema
  .extend({ key: z.string(), add: z.array(z.string()), exempt: z.array(z.string()), edition: maskEditionSchema })
  .describe('The settings that it was masked under, a fingerprint of the key, and notes on the masked values')
export type MaskStamp = z.infer<typeof maskStampSchema>

const systemsSchema = z
  .object({ legacy: z.string().optional(), candidate: z.string().optional() })
  .describe('The host[:port] at which each system was reached')
export type Systems = z.infer<typeof systemsSchema>

export const exampleSchema = evidenceSchema.extend({
  masked: maskStampSchema,
  systems: systemsSchema.optional(),
  write: keptWriteSchema.optional(),
  at: z.iso.datetime().describe('When legacy answered'),
  delayMs: z.number().describe("From legacy's answer to the replay"),
  traceId: z.string().optional(),
  build: z.string().describe('The candidate build that answered; empty if unknown'),
  intermittent: z.boolean().describe('The candidate agreed when it was asked again'),
})
export type Example = z.infer<typeof exampleSchema>
