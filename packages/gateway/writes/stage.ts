import type { CapturedRequest } from '../../model/exchange.js'
import type { Origin } from '../../model/origin.js'
import type { Failure } from '../../replay/client.js'
import type { RehearsalReply } from '../../secret/rehearsal-reply.js'
import type { RehearsalTerms } from '../../secret/rehearsal-request.js'

/** Where writes are rehearsed. */
export interface Stage {
  candidate: Origin
  /**
   * Has the candidate rehearse `request`, which is as the candidate should see it. Once this has settled, the
   * rehearsal holds no lock. It never rejects.
   */
  rehearse(
    request: CapturedRequest,
    terms: Required<RehearsalTerms>,
  ): Promise<{ id: string; reply: RehearsalReply } | Failure>
  close(): Promise<void>
}
