import { whyNotAdmitted } from '../apis/admission.js'
import type { Api, Directory } from '../apis/directory.js'
import type { RequestHead } from '../apis/router.js'
import { NO_BYTES } from '../http/message.js'
import type { ChunkedObservation, Exchange, Observation } from '../model/traffic/exchange.js'
import type { SkipReason } from '../model/verdicts/verdict.js'
import { writeRehearsalReport } from '../rehearsal/protocol/report.js'
import type { Call } from './call.js'
import type { LegacyAnswers } from './cutover/legacy-answers.js'
import type { Outbox } from './outbox.js'
import { Tap, type TapLimits, type TapListener } from './tap.js'
import type { PendingWrite, WriteCoordinator } from './writes/coordinator.js'

const NO_RESPONSE: Observation = { status: 0, headers: [], body: NO_BYTES }

/** What the captures of one gateway share. */
export interface CaptureContext {
  outbox: Outbox
  limits: TapLimits
  writes: WriteCoordinator
  legacy: LegacyAnswers
  gateways(): number
  /** Writes in their settle time. */
  settling: Set<Promise<void>>
}

/** Whether to capture a request; if not, it is counted. */
export function admit(
  { outbox, gateways }: CaptureContext,
  directory: Directory,
  api: Api,
  head: RequestHead,
): boolean {
  const reason = whyNotAdmitted(directory, api, head, Date.now(), gateways())
  if (reason) outbox.skip(api.name, reason)
  return !reason
}

/** One request on its way to becoming an exchange, or a skip. */
export class Capture implements TapListener {
  private readonly tap: Tap
  private rehearsal: PendingWrite | undefined
  private counted = false

  /** `api` has admitted the request, or is undefined if only the body or the answer can tell which it is. */
  constructor(
    private readonly context: CaptureContext,
    private readonly directory: Directory,
    private api: Api | undefined,
    private readonly head: RequestHead,
    private readonly call: Call,
  ) {
    call.onHead((status, headers) => this.api && context.legacy.note(this.api, status, headers))
    this.tap = new Tap(call, context.limits, this)
  }

  captured(body: Buffer, response: ChunkedObservation, latencyMs: number): void {
    const { context, directory, head, rehearsal } = this
    const request = { method: head.method, url: head.url, headers: head.headers, body }
    const api = this.api ?? directory.settle(request, response.status, this.call.route, response)
    if (!this.api) context.legacy.note(api, response.status, () => response.headers)
    if (!this.api && !admit(context, directory, api, request)) return
    const exchange = { at: Date.now(), latencyMs, request, response }
    if (rehearsal) return void this.settle(api, exchange, rehearsal)
    context.writes.noteRead(directory, api, exchange)
    context.outbox.add(api.name, exchange)
  }

  private settle(api: Api, exchange: Exchange<ChunkedObservation>, rehearsal: PendingWrite): void {
    const { context } = this
    // The application may reuse its buffer during the settle time.
    exchange.response.body = Buffer.concat([exchange.response.body].flat())
    const settling = rehearsal.close().then((completed) => {
      context.outbox.add(api.name, { ...exchange, rehearsal: writeRehearsalReport(completed) })
      context.settling.delete(settling)
    })
    context.settling.add(settling)
  }

  missed(reason: SkipReason, body: Buffer | undefined, status = 502): void {
    this.rehearsal?.abandon()
    if (this.counted) return
    const api = this.api ?? this.directory.settle({ ...this.head, body }, status, this.call.route)
    this.context.outbox.skip(api.name, reason)
  }

  /** Holds the request back until it has been rehearsed, if it is a write that is to be verified. */
  hold(): Promise<void> {
    return this.tap.hold(async (body) => {
      if (body) await this.rehearse(body)
      else this.tap.finish('aborted')
      if (!this.rehearsal && this.api?.settings.mode !== 'read') this.context.writes.letThrough(this.api, this.call)
    })
  }

  private async rehearse(body: Buffer): Promise<void> {
    const { context, directory } = this
    const request = { ...this.head, body }
    if (!this.api) {
      this.api = directory.find(request, this.call.route)
      if (this.api && !admit(context, directory, this.api, request)) return this.drop()
    }
    const { api } = this
    if (api?.settings.mode !== 'write') return
    const result = await context.writes.rehearse(directory, api, request)
    if ('close' in result) {
      this.rehearsal = result
      return
    }
    // The exchange only carries the failure to a verifier, which counts it, so it holds none of the client's data.
    const blank = { headers: [], body: NO_BYTES }
    const exchange = { at: Date.now(), request: { ...blank, method: request.method, url: '/' }, response: NO_RESPONSE }
    context.outbox.add(api.name, { ...exchange, rehearsal: writeRehearsalReport(result) })
    this.drop()
  }

  /** Stops capturing a request that has been counted. */
  private drop(): void {
    this.counted = true
    this.tap.finish('aborted')
  }
}
