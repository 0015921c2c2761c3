import type { Value } from '../body/value.js'
import type { Rule } from '../model/settings/rule.js'
import type { CapturedRequest } from '../model/traffic/exchange.js'
import type { Shape } from './shape.js'

/** What a comparison knows besides the two observations. */
export interface Context {
  request: CapturedRequest
  /** When the exchange happened, in milliseconds since the epoch. Waivers and cookies expire against it. */
  at: number
  /**
   * When the candidate answered, if the exchange is a recording. Waivers and the candidate's cookies then expire against
   * this, and a timestamp may have moved on by as much as the clock has.
   */
  replayedAt?: number
  /** When a kept example is judged again: the time against which waivers expire. */
  reviewedAt?: number
  /** The `host[:port]` values that are each side's own origin. */
  legacyHosts: string[]
  candidateHosts: string[]
  /** Given if both sides are masked. */
  masked?: MaskedValues
}

/** As much of a context as two values need, when they are not responses. */
export type ValueContext = Pick<Context, 'at'> & Partial<Context>

/** The time against which waivers expire. */
export function waiverTimeOf({ at, replayedAt, reviewedAt }: ValueContext): number {
  return reviewedAt ?? replayedAt ?? at
}

/** What is known of the real values behind masked ones. */
export interface MaskedValues {
  /** The type of the real value, or undefined if `value` is not masked. */
  typeOf(value: Value): 'string' | 'number' | undefined
  /** Whether two texts stand for the same value, though they are masked as different kinds or only one is masked. */
  areOneValue(one: string, other: string): boolean
  /** Where the masked values of a text stand. */
  spansIn(text: string): [from: number, to: number][]
  /** The shape of the real value under `rule`: undefined if it did not fit, and `unknown` if the rule was not tried. */
  shapeOf(value: Value, rule: Rule): Shape | undefined | 'unknown'
  /** The same for the value of a session cookie. It is `unknown` if the notes say only that it was one. */
  sessionShapeOf(value: string): Shape | undefined | 'unknown'
  /** The same for a CSRF token or a nonce. */
  tokenShapeOf(value: string): Shape | undefined
}
