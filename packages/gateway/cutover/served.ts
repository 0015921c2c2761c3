import type { IncomingMessage, ServerResponse } from 'node:http'
import { whyNotAdmitted } from '../../apis/admission.js'
import type { Api, Directory } from '../../apis/directory.js'
import type { RequestHead } from '../../apis/router.js'
import type { SkipReason } from '../../model/verdicts/verdict.js'
import type { CaptureContext } from '../capture.js'
import { Tap } from '../tap.js'
import type { AttemptOutcome } from './attempt.js'
import type { CutoverSwitch } from './switch.js'

const REASONS: Record<AttemptOutcome, SkipReason> = {
  served: 'cutover',
  failed: 'cutover-failed',
  'fell-back': 'fell-back',
}

/** Has the candidate serve a request, and counts it once: as served, as a failure, or by comparing it with legacy. */
export function serveAndCount(
  { outbox, limits, gateways }: CaptureContext,
  cutover: CutoverSwitch,
  { directory, api, head }: { directory: Directory; api: Api; head: RequestHead },
  [req, res]: [IncomingMessage, ServerResponse],
  toLegacy: () => void,
): void {
  const started = performance.now()
  cutover.serve(api, head, req, res, (outcome) => {
    const wanted = outcome === 'served' && api.settings.cutover.compare && api.settings.mode === 'read'
    if (!wanted || whyNotAdmitted(directory, api, head, Date.now(), gateways())) {
      outbox.skip(api.name, REASONS[outcome])
      if (outcome === 'fell-back') toLegacy()
      return
    }
    void new Tap(req, res, limits, {
      captured(body, response) {
        const latencyMs = performance.now() - started
        outbox.add(api.name, { at: Date.now(), latencyMs, request: { ...head, body }, response, byCandidate: true })
      },
      missed: (reason) => outbox.skip(api.name, reason),
    })
  })
}
