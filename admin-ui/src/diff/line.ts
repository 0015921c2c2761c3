import type { ExampleView } from '../../../services/admin/findings/routes.js'
import type { Two } from './pairs.js'

export type Sides = Pick<ExampleView, 'legacy' | 'candidate' | 'differences' | 'covered' | 'write'>

/** One row of a side-by-side view. `excused` is what a rule or a waiver covers, or what is never compared. */
export interface Line {
  texts: Two<string | undefined>
  depth: number
  tone: 'same' | 'changed' | 'excused'
}
