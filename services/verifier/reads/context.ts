import type { CandidateSettings } from '../../../packages/model/settings/settings.js'
import type { Outcome } from '../../../packages/model/verdicts/outcome.js'
import type { Client } from '../../../packages/replay/client.js'
import type { Replayer } from '../../../packages/replay/permit.js'
import type { VerifierContext } from '../context.js'

/** What it takes to send a read again. */
export interface ReadContext extends VerifierContext {
  candidate: Client
  /** Asked only by a retry, and about a read that the candidate served. */
  legacy: Client | undefined
  /** How a request to legacy is addressed. */
  toLegacy: CandidateSettings
  replayOf: Replayer
  maxAgeMs: number
  /** Takes the last verdict, after any retry, on a read that the candidate served. Too many mismatches roll back. */
  judgedServed(outcome: Outcome): void
}
