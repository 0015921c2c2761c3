import type { PassThrough } from 'node:stream'
import type { Dispatcher } from 'undici'
import type { Downstream } from '../../http/downstream.js'
import type { Relaying } from '../../http/forward.js'
import { headerText, isBodiless, isEndless } from '../../http/message.js'
import { abort } from '../../http/pool.js'
import type { Rollback } from '../../model/settings/cutover.js'
import type { HeaderList } from '../../model/traffic/headers.js'

type Controller = Dispatcher.DispatchController

/** A larger answer to a read is passed on as it comes, and can no longer fall back. */
const MAX_WITHHELD_BYTES = 2 ** 20

/** `served` and `failed` both mean that the client gets what the candidate gave. */
export type AttemptOutcome = 'served' | 'failed' | 'fell-back'

export interface AttemptOptions {
  client: Downstream
  relay: Relaying
  isRead: boolean
  /** Where a write's body is to flow, once there is a connection to take it. */
  upload: PassThrough | undefined
  maxLatencyMs: number
  /** Called with the head of an answer that came in time. For a read, false has legacy answer instead. */
  answered(status: number, headers: HeaderList): boolean
  /** Whether this answer says that the candidate did not execute the request. */
  isTurnedAway(status: number, headers: HeaderList): boolean
  /** Called once, before anything is written to the client. */
  decided(outcome: AttemptOutcome): void
  /** Called once, with the candidate's fault if it had one. */
  reportHealth(fault?: Rollback['cause']): void
}

/**
 * One request to the candidate on a client's behalf. A read's answer is withheld until it is whole, so that any
 * failure can fall back to legacy. A write falls back only if no connection was made, or if it was turned away unexecuted
 * and its body is still at hand.
 */
export class Attempt implements Dispatcher.DispatchHandler {
  private readonly timer: NodeJS.Timeout
  private readonly withheld: Buffer[] = []
  private withheldBytes = 0
  private head: Parameters<Relaying['head']> | undefined
  private controller: Controller | undefined
  private outcome: AttemptOutcome | undefined
  private isReported = false

  constructor(private readonly options: AttemptOptions) {
    this.timer = setTimeout(() => this.fail('latency'), options.maxLatencyMs)
  }

  onRequestStart(controller: Controller): void {
    const { client, relay, upload } = this.options
    this.controller = controller
    if (this.outcome === 'fell-back') abort(controller)
    else {
      relay.start(controller)
      if (upload) client.pipeBody(upload)
    }
  }

  onResponseStart({ rawHeaders }: Controller, status: number, _: unknown, statusText = ''): void {
    const { client, isRead, upload, answered, isTurnedAway } = this.options
    if (this.outcome) return
    const headers = headerText(rawHeaders)
    if (isTurnedAway(status, headers) && !upload) {
      this.reportHealth('errors')
      this.fallBack()
      return
    }
    const isWanted = answered(status, headers)
    if (status >= 500) this.fail('errors')
    else if (!isWanted) this.fail(undefined)
    this.head = [status, statusText, headers]
    if (!isRead || isBodiless(client.method, status) || isEndless(headers))
      this.pass(status >= 500 ? 'failed' : 'served')
  }

  onResponseData(_: Controller, chunk: Buffer): void {
    if (this.outcome === 'fell-back') return
    if (this.outcome) this.options.relay.data(chunk)
    else {
      this.withheld.push(chunk)
      this.withheldBytes += chunk.length
      if (this.withheldBytes > MAX_WITHHELD_BYTES) this.pass('served')
    }
  }

  onResponseEnd({ rawTrailers }: Controller): void {
    this.pass('served')
    if (this.outcome !== 'fell-back') this.options.relay.end(headerText(rawTrailers))
  }

  onResponseError(_: Controller, error: Error): void {
    // A client that leaves says nothing about the candidate.
    if (this.options.client.isGone() && this.options.isRead) this.reportHealth(undefined)
    else this.fail('errors')
    this.decide('failed')
    if (this.outcome !== 'fell-back') this.options.relay.fail(error)
  }

  private fail(fault: Rollback['cause'] | undefined): void {
    this.reportHealth(fault)
    if (!this.outcome && (this.options.isRead || !this.controller)) this.fallBack()
  }

  private fallBack(): void {
    this.decide('fell-back')
    abort(this.controller)
  }

  private pass(outcome: AttemptOutcome): void {
    if (this.outcome || !this.head) return
    const { relay } = this.options
    this.reportHealth(undefined)
    this.decide(outcome)
    relay.head(...this.head)
    if (this.withheld.length > 0) relay.data(Buffer.concat(this.withheld.splice(0)))
  }

  private decide(outcome: AttemptOutcome): void {
    if (this.outcome) return
    this.outcome = outcome
    this.options.decided(outcome)
  }

  private reportHealth(fault: Rollback['cause'] | undefined): void {
    clearTimeout(this.timer)
    if (!this.isReported) this.options.reportHealth(fault)
    this.isReported = true
  }
}
