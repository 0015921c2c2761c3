import type { IncomingMessage, ServerResponse } from 'node:http'
import { whyNotAdmitted } from '../../apis/admission.js'
import type { Api, Directory } from '../../apis/directory.js'
import type { RequestHead } from '../../apis/router.js'
import type { SkipReason } from '../../model/verdicts/verdict.js'
import type { Surroundings } from '../capture.js'
import { Tap } from '../tap.js'
import type { Fate } from './attempt.js'
import type { CutoverSwitch } from './switch.js'

const REASONS: Record<Fate, SkipReason> = { served: 'cutover', failed: 'cutover-failed', 'fell-back': 'fell-back' }

/** Has the candidate serve a request, and counts it once: as served, as a failure, or by comparing it with legacy. */
export function serveAndCount(
  { outbox, limits, gateways }: Surroundings,
  cutover: CutoverSwitch,
  { directory, api, head }: { directory: Directory; api: Api; head: RequestHead },
  [req, res]: [IncomingMessage, ServerResponse],
  toLegacy: () => void,
): void {
  const started = performance.now()
  cutover.serve(api, head, req, res, (fate) => {
    const wanted = fate === 'served' && api.settings.cutover.compare && api.settings.mode === 'read'
    if (!wanted || whyNotAdmitted(directory, api, head, Date.now(), gateways())) {
      outbox.skip(api.name, REASONS[fate])
      if (fate === 'fell-back') toLegacy()
      return
    }
    void new Tap(req, res, limits, {
      captured(body, response) {
        const request = { ...head, body }
        outbox.add(api.name, {
          at: Date.now(),
          latencyMs: performance.now() - started,
          request,
          response,
          byCandidate: true,
        })
      },
      missed: (reason) => outbox.skip(api.name, reason),
    })
  })
}
