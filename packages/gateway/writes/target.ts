import type { CapturedRequest } from '../../model/traffic/exchange.js'
import type { Origin } from '../../model/traffic/origin.js'
import type { Rehearsed } from '../../rehearsal/protocol/reply.js'
import type { FailedRehearsal } from '../../rehearsal/protocol/report.js'
import type { RehearsalBudget } from '../../rehearsal/protocol/request.js'

export interface RehearseOptions extends Required<RehearsalBudget> {
  /** Whether no other write has been on its way to legacy since the lock was taken. */
  isAlone(): Promise<boolean>
  /** Requests that are harmless to send to the candidate. */
  reads(): CapturedRequest[]
}

export interface RehearsalResult {
  id: string
  reply: Rehearsed
  /** A `performance.now()` at which the rehearsal had not ended yet. */
  runningAt: number
}

/** Where writes are rehearsed: a candidate with the library, or an instance behind the database proxy. */
export interface RehearsalTarget {
  candidate: Origin
  /** Does slow work ahead of the first write. Called whenever a read has passed. */
  prepare?(reads: RehearseOptions['reads']): void
  /**
   * Has the candidate rehearse `request`, which is as the candidate should see it. Once this has settled, the
   * rehearsal holds no lock. It never rejects.
   */
  rehearse(request: CapturedRequest, options: RehearseOptions): Promise<RehearsalResult | FailedRehearsal>
  close(): Promise<void>
}
