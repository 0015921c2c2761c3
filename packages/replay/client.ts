import type { Dispatcher } from 'undici'
import { headerText, isBodiless, joinChunks } from '../http/message.js'
import { abort, type Connections, connectionsTo } from '../http/pool.js'
import type { Observation } from '../model/traffic/exchange.js'
import type { Origin } from '../model/traffic/origin.js'

/** Twice the most that a gateway captures. */
const MAX_ANSWER_BYTES = 32 * 2 ** 20

export interface OutgoingRequest {
  method: string
  path: string
  headers: string[]
  body: Buffer
}

export interface Answer extends Observation {
  latencyMs: number
}

export type Failure = 'unreachable' | 'timeout' | 'too-large'

/** Past `bytes`, an answer is read on only once `more` resolves. That wait is not the system's time. */
export interface Allowance {
  bytes: number
  more(): Promise<void>
}

export interface Client {
  system: Origin
  /** Sends a request once and reads all of its answer. A redirect is an answer, and is not followed. */
  ask(request: OutgoingRequest, allowance?: Allowance): Promise<Answer | Failure>
  close(): Promise<void>
}

/** `timeoutMs` bounds the whole exchange, so an answer that drips cannot outlast it. */
export function createClient(
  system: Origin,
  timeoutMs: number,
  connections: Connections = connectionsTo(system),
): Client {
  return {
    system,
    ask: (request, allowance) =>
      new Promise((resolve) => connections.send(request, new Collector(request.method, timeoutMs, resolve, allowance))),
    close: connections.close,
  }
}

class Collector implements Dispatcher.DispatchHandler {
  private started = performance.now()
  private timer: NodeJS.Timeout
  private readonly chunks: Buffer[] = []
  private controller: Dispatcher.DispatchController | undefined
  private headers: string[] = []
  private status = 0
  private length = 0
  private failed = false
  private ended = false

  constructor(
    private readonly method: string,
    private readonly timeoutMs: number,
    private readonly resolve: (result: Answer | Failure) => void,
    private allowance?: Allowance,
  ) {
    this.timer = setTimeout(() => this.fail('timeout'), timeoutMs)
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.controller = controller
    if (this.failed) abort(controller)
  }

  onResponseStart({ rawHeaders }: Dispatcher.DispatchController, status: number): void {
    this.status = status
    this.headers = headerText(rawHeaders)
    if (isBodiless(this.method, status)) this.onResponseEnd()
  }

  onResponseData(controller: Dispatcher.DispatchController, chunk: Buffer): void {
    this.length += chunk.length
    if (this.length > MAX_ANSWER_BYTES) this.fail('too-large')
    else this.chunks.push(chunk)
    if (!this.allowance || this.length <= this.allowance.bytes) return
    controller.pause()
    void this.waitFor(this.allowance)
  }

  private async waitFor({ more }: Allowance): Promise<void> {
    const spentMs = performance.now() - this.started
    this.allowance = undefined
    clearTimeout(this.timer)
    await more()
    if (this.ended) return
    this.started = performance.now() - spentMs
    this.timer = setTimeout(() => this.fail('timeout'), this.timeoutMs - spentMs)
    this.controller?.resume()
  }

  onResponseEnd(): void {
    this.ended = true
    clearTimeout(this.timer)
    const { status, headers, chunks, started } = this
    this.resolve({ status, headers, body: joinChunks(chunks), latencyMs: performance.now() - started })
  }

  onResponseError(): void {
    this.ended = true
    clearTimeout(this.timer)
    this.resolve('unreachable')
  }

  private fail(failure: Failure): void {
    this.failed = true
    this.resolve(failure)
    abort(this.controller)
  }
}
