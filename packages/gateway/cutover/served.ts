import { whyNotAdmitted } from '../../apis/admission.js'
import type { Api, Directory } from '../../apis/directory.js'
import type { RequestHead } from '../../apis/router.js'
import type { SkipReason } from '../../model/verdicts/verdict.js'
import type { Call } from '../call.js'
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
  call: Call,
): void {
  const started = performance.now()
  cutover.serve(api, head, call, ({ outcome, build, check }) => {
    const skip = (reason: SkipReason): void => outbox.skip(api.name, reason, build)
    if (check) {
      // A refusal that legacy gives too is no failure of the candidate's.
      let legacyServed = false
      call.onHead((status, headers) => {
        legacyServed = check(status, headers)
      })
      call.onClose(() => skip(legacyServed ? 'fell-back' : 'cutover'))
      return call.toLegacy()
    }
    const wanted = outcome === 'served' && api.settings.cutover.compare && api.settings.mode === 'read'
    if (!wanted || whyNotAdmitted(directory, api, head, Date.now(), gateways())) {
      skip(REASONS[outcome])
      if (outcome === 'fell-back') call.toLegacy()
      return
    }
    void new Tap(call, limits, {
      captured(body, response) {
        const latencyMs = performance.now() - started
        outbox.add(api.name, { at: Date.now(), latencyMs, request: { ...head, body }, response, byCandidate: true })
      },
      missed: skip,
    })
  })
}
