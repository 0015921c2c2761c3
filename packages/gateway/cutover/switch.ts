import type { IncomingMessage, ServerResponse } from 'node:http'
import { PassThrough } from 'node:stream'
import type { Api, Directory } from '../../apis/directory.js'
import type { RequestHead } from '../../apis/router.js'
import { isSampled } from '../../apis/sampling.js'
import type { Coordination } from '../../coordination/coordination.js'
import { Relay } from '../../http/forward.js'
import { hasBody } from '../../http/message.js'
import { connectionsTo } from '../../http/pool.js'
import type { Rollback } from '../../model/settings/cutover.js'
import { DEFAULT_MAX_ERROR_RATE, DEFAULT_MAX_LATENCY_MS } from '../../model/settings/cutover-bounds.js'
import { hasOwnCredentials } from '../../model/settings/settings.js'
import type { Origin } from '../../model/traffic/origin.js'
import { mayBeDisguisedWrite } from '../../replay/disguise.js'
import { type Addressed, addressedTo } from '../../replay/request.js'
import type { Log } from '../../runtime/log.js'
import { Attempt, type AttemptOutcome } from './attempt.js'
import { breaker } from './breaker.js'
import { publicAddress } from './public-address.js'
import { PublicRelay } from './public-relay.js'
import { sharedRollbacks } from './rollbacks.js'
import { mayBeOneInstance } from './same-instance.js'

export interface SwitchOptions {
  candidate: Origin
  rehearsalOnly: Origin | undefined
  coordination: Coordination
  directory(): Directory | undefined
  log: Log
}

/** Sends a share of clients' requests to the candidate instead of legacy. */
export interface CutoverSwitch {
  takes(api: Api, head: RequestHead, req: IncomingMessage): boolean
  /** `head` has the body of a read that has one. `decided` is called once, before the client is sent anything. */
  serve(
    api: Api,
    head: RequestHead,
    req: IncomingMessage,
    res: ServerResponse,
    decided: (outcome: AttemptOutcome) => void,
  ): void
  close(): Promise<void>
}

/** Whether a request can be sent to legacy after the candidate has had it. */
function mayFallBack(api: Api, head: RequestHead, req: IncomingMessage): boolean {
  return api.isRead && (head.body !== undefined || !hasBody(req)) && !mayBeDisguisedWrite(head)
}

export function cutoverSwitch(options: SwitchOptions): CutoverSwitch {
  const { candidate, rehearsalOnly, coordination, directory, log } = options
  const upstream = { connections: connectionsTo(candidate), rewriteHost: false, failed(): void {} }
  const rollbacks = sharedRollbacks(
    coordination,
    ({ apiId, cutoverVersion }) => directory()?.cutovers.get(apiId) === cutoverVersion,
  )
  const breakers = new Map<string, { cutoverVersion: number; report: ReturnType<typeof breaker> }>()

  let commits = rehearsalOnly === undefined
  if (rehearsalOnly) {
    void mayBeOneInstance(candidate, rehearsalOnly).then((same) => {
      commits = !same
      if (same) log.warn({}, 'The candidate is the rehearsal-only instance, so no write will be cut over to it')
    })
  }

  function reportHealth(api: Api, fault: Rollback['cause'] | undefined): void {
    const { id, cutoverVersion, settings } = api
    let watching = breakers.get(id)
    if (!watching || watching.cutoverVersion < cutoverVersion) {
      watching = { cutoverVersion, report: breaker(settings.cutover.maxErrorRate ?? DEFAULT_MAX_ERROR_RATE) }
      breakers.set(id, watching)
    }
    const cause = watching.cutoverVersion === cutoverVersion && watching.report(fault)
    if (!cause || rollbacks.has(api)) return
    rollbacks.add({ apiId: id, cutoverVersion, cause })
    log.error({ api: id, cause }, "The candidate is past an API's cutover bounds; its traffic is back on legacy")
  }

  return {
    takes(api, head, req) {
      const { cutover, candidate: addressing } = api.settings
      if (cutover.share === 0 || rollbacks.has(api) || hasOwnCredentials(addressing)) return false
      // A read whose body was too large to keep stays with legacy, since it could not fall back.
      const isFit = api.isRead ? mayFallBack(api, head, req) : commits
      return isFit && isSampled(cutover.share, cutover.stickyBy ?? null, head.headers, 'cutover')
    },
    serve(api, head, req, res, decided) {
      const { method, body } = head
      const { path, headers } = addressedTo(head, api.settings.candidate, candidate) as Addressed
      const upload = !body && hasBody(req) ? new PassThrough() : undefined
      const length = upload && req.headers['content-length']
      if (length) headers.push('content-length', length)
      const address = publicAddress(candidate, head.headers, 'encrypted' in req.socket)
      const attempt = new Attempt({
        req,
        res,
        relay: new PublicRelay(new Relay(upstream, req, res, undefined), address, method),
        isRead: api.isRead,
        upload,
        maxLatencyMs: api.settings.cutover.maxLatencyMs ?? DEFAULT_MAX_LATENCY_MS,
        decided,
        reportHealth: (fault) => reportHealth(api, fault),
      })
      upstream.connections.send({ method, path, headers, body: upload ?? body ?? null }, attempt)
    },
    close() {
      rollbacks.close()
      return upstream.connections.close()
    },
  }
}
