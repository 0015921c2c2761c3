import { PassThrough } from 'node:stream'
import type { Api, Directory } from '../../apis/directory.js'
import type { RequestHead } from '../../apis/router.js'
import { isSampled } from '../../apis/sampling.js'
import { Relay } from '../../http/forward.js'
import { buildHeaderOf, buildIn } from '../../judge/policy.js'
import { DEFAULT_MAX_LATENCY_MS } from '../../model/settings/cutover-bounds.js'
import { hasOwnCredentials } from '../../model/settings/settings.js'
import { type HeaderList, headerValue } from '../../model/traffic/headers.js'
import type { Origin } from '../../model/traffic/origin.js'
import { type Refusal, refusalOf } from '../../model/traffic/refusals.js'
import { CUTOVER_HEADER, REFUSAL_HEADER, REHEARSING } from '../../rehearsal/protocol/reply.js'
import { whyMayWrite } from '../../replay/permit.js'
import { type Addressed, addressedTo } from '../../replay/request.js'
import type { Call } from '../call.js'
import { Attempt, type AttemptOutcome } from './attempt.js'
import { clientOf } from './client.js'
import { candidateConnections } from './connections.js'
import type { LegacyAnswers } from './legacy-answers.js'
import { cutoverMonitor, type MonitorOptions } from './monitor.js'
import { publicAddress } from './public-address.js'
import { PublicRelay } from './public-relay.js'
import { mayBeOneInstance } from './same-instance.js'

export interface SwitchOptions extends MonitorOptions {
  candidate: Origin
  rehearsalOnly: Origin | undefined
  legacy: LegacyAnswers
  loopbackSource?: boolean
}

/** What becomes of a request that was sent to the candidate. */
export interface Decision {
  outcome: AttemptOutcome
  /** The candidate's build, if it answered. */
  build?: string
  /** Set if a read falls back because the candidate refused it. Takes legacy's answer, and gives whether that differs. */
  check?(status: number, headers: () => HeaderList): boolean
}

/** Sends a share of clients' requests to the candidate instead of legacy. */
export interface CutoverSwitch {
  takes(api: Api, head: RequestHead, call: Call): boolean
  /** `head` has the body, if that was read ahead. `decided` is called once, before the client is sent anything. */
  serve(api: Api, head: RequestHead, call: Call, decided: (decision: Decision) => void): void
  close(): Promise<void>
}

/** Whether a request can be sent to legacy after the candidate has had it. */
function mayFallBack(directory: Directory, api: Api, head: RequestHead, call: Call): boolean {
  return api.isRead && (head.body !== undefined || !call.hasBody) && !whyMayWrite(directory, api, head)
}

export function cutoverSwitch(options: SwitchOptions): CutoverSwitch {
  const { candidate, rehearsalOnly, legacy, directory, log } = options
  const connections = candidateConnections(candidate, options)
  const monitor = cutoverMonitor(options)

  let commits = rehearsalOnly === undefined
  if (rehearsalOnly) {
    void mayBeOneInstance(candidate, rehearsalOnly).then((same) => {
      commits = !same
      if (same) log.warn({}, 'The candidate is the rehearsal-only instance, so no write will be cut over to it')
    })
  }

  let hasWarned = false
  /** An instance with the write library says so itself, and so also from behind a load balancer. */
  function isTurnedAway(status: number, headers: HeaderList): boolean {
    if (status !== 503 || headerValue(headers, REFUSAL_HEADER) !== REHEARSING) return false
    if (!hasWarned) log.warn({}, 'The candidate rehearses, so it serves no clients. Start a second instance for that')
    hasWarned = true
    return true
  }

  /** A write that is refused too often rolls back. A read is first put to legacy, for which this gives the check. */
  function noteAnswer(api: Api, call: Call, refusal: Refusal | undefined): Decision['check'] {
    const watch = monitor.watch(api)
    const served = { refusal, at: Date.now(), client: api.isRead ? [] : clientOf(call, api.settings.cutover) }
    const detail = watch?.refusals.report(served, legacy.of(api))
    if (!watch || !detail) return undefined
    if (!api.isRead) return void watch.rollBack('refusals', detail)
    if (!watch.refusals.wantsCheck()) return undefined
    return (status, headers) => {
      const legacyServed = status < 500 && refusalOf(status, headers) !== refusal
      if (watch.refusals.checked(legacyServed)) watch.rollBack('refusals', detail)
      return legacyServed
    }
  }

  return {
    takes(api, head, call) {
      const { cutover, candidate: addressing } = api.settings
      if (cutover.share === 0 || monitor.isRolledBack(api) || hasOwnCredentials(addressing)) return false
      // A read whose body was too large to keep stays with legacy, since it could not fall back.
      const isFit = api.isRead ? mayFallBack(directory() as Directory, api, head, call) : commits
      return isFit && isSampled(cutover.share, cutover.stickyBy ?? null, head.headers, 'cutover')
    },
    serve(api, head, call, decided) {
      const { method, body } = head
      const { path, headers } = addressedTo(head, api.settings.candidate, candidate) as Addressed
      const upload = !body && call.hasBody ? new PassThrough() : undefined
      const length = upload && headerValue(head.headers, 'content-length')
      if (length) headers.push('content-length', length)
      headers.push(CUTOVER_HEADER, '1')
      const address = publicAddress(candidate, head.headers, 'encrypted' in call.socket)
      const seen: Omit<Decision, 'outcome'> = {}
      const attempt = new Attempt({
        client: call,
        relay: new PublicRelay(new Relay(call), address, method),
        isRead: api.isRead,
        upload,
        maxLatencyMs: api.settings.cutover.maxLatencyMs ?? DEFAULT_MAX_LATENCY_MS,
        isTurnedAway,
        answered(status, answer) {
          const { global } = directory() as Directory
          const named = buildIn(answer, buildHeaderOf(global))
          // A 5xx that names no build may come from a proxy in front of the candidate.
          seen.build = status < 500 ? (named ?? global.build.name ?? '') : named
          if (status < 500)
            seen.check = noteAnswer(
              api,
              call,
              refusalOf(status, () => answer),
            )
          return seen.check === undefined
        },
        decided: (outcome) => decided({ outcome, ...seen }),
        reportHealth: (fault) => monitor.watch(api)?.report(fault),
      })
      connections.of(call).send({ method, path, headers, body: upload ?? body ?? null }, attempt)
    },
    async close() {
      monitor.close()
      await connections.close()
    },
  }
}
