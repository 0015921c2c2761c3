import type { Origin } from '../../model/origin.js'
import type { Keys } from '../../secret/keys.js'
import { libraryStage } from './library-stage.js'
import type { Stage } from './stage.js'

export const DEFAULT_REHEARSAL_MS = 2000
export const DEFAULT_TURN_MS = 250

/** What a gateway that is started for rehearsals is told. Plain data, so that it can go to a thread. */
export interface RehearsalOptions {
  candidate: Origin
  /** The most that a rehearsal may take. */
  timeoutMs?: number
  /** The most that a write waits for its turn. */
  turnMs?: number
}

export interface Rehearsals {
  stage: Stage
  /** The instance that only rehearses, if there is one. A write that it served would be lost. */
  rehearsalOnly?: Origin
  timeoutMs: number
  turnMs: number
}

export function rehearsalsOf(options: RehearsalOptions, keys: Keys): Rehearsals {
  const { candidate, timeoutMs = DEFAULT_REHEARSAL_MS, turnMs = DEFAULT_TURN_MS } = options
  return { stage: libraryStage(candidate, keys, timeoutMs), timeoutMs, turnMs }
}
