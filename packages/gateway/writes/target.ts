import type { CapturedRequest } from '../../model/traffic/exchange.js'
import type { Origin } from '../../model/traffic/origin.js'
import type { Rehearsed } from '../../rehearsal/protocol/reply.js'
import type { FailedRehearsal } from '../../rehearsal/protocol/report.js'
import type { RehearsalTerms } from '../../rehearsal/protocol/request.js'

export interface StageTerms extends Required<RehearsalTerms> {
  /** Whether no other write has been on its way to legacy in this turn. */
  isAlone(): Promise<boolean>
  /** Requests that are harmless to send to the candidate. */
  reads(): CapturedRequest[]
}

export interface Performance {
  id: string
  reply: Rehearsed
  /** A `performance.now()` at which the rehearsal had not ended yet. */
  runningAt: number
}

/** Where writes are rehearsed. */
export interface Stage {
  candidate: Origin
  /**
   * Has the candidate rehearse `request`, which is as the candidate should see it. Once this has settled, the
   * rehearsal holds no lock. It never rejects.
   */
  rehearse(request: CapturedRequest, terms: StageTerms): Promise<Performance | FailedRehearsal>
  close(): Promise<void>
}
