import { z } from 'zod'
import { differenceSchema } from './difference.js'

const keptMessage = {
  headers: z.array(z.string()).describe('Names and values in turn'),
  body: z
    .string()
    .describe('Decompressed and decoded. A body that is not text is replaced by its size and a keyed hash'),
}

export const keptRequestSchema = z.object({ method: z.string(), url: z.string(), ...keptMessage })
export type KeptRequest = z.infer<typeof keptRequestSchema>

export const keptObservationSchema = z.object({ status: z.int(), ...keptMessage })
export type KeptObservation = z.infer<typeof keptObservationSchema>

/** What a comparison saw, masked. */
export const evidenceSchema = z.object({
  request: keptRequestSchema,
  legacy: keptObservationSchema,
  candidate: keptObservationSchema,
  differences: z.array(differenceSchema),
})
export type Evidence = z.infer<typeof evidenceSchema>

export const exampleSchema = evidenceSchema.extend({
  at: z.iso.datetime().describe('When legacy answered'),
  delayMs: z.number().describe("From legacy's answer to the replay"),
  traceId: z.string().optional(),
  build: z.string().describe('The candidate build that answered; empty if unknown'),
  intermittent: z.boolean().describe('The candidate agreed when it was asked again'),
})
export type Example = z.infer<typeof exampleSchema>
