import { z } from 'zod'
import { headerNameSchema } from '../traffic/headers.js'

export const sampleBySchema = z.union(
  [z.strictObject({ header: headerNameSchema }), z.strictObject({ cookie: z.string().min(1) })],
  'must be { header: NAME } or { cookie: NAME }',
)
export type SampleBy = z.infer<typeof sampleBySchema>
