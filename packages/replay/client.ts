import type { Dispatcher } from 'undici'
import { headerText, isBodiless, joinChunks } from '../http/message.js'
import { type Connections, connectionsTo } from '../http/pool.js'
import type { Observation } from '../model/exchange.js'
import type { Origin } from '../model/origin.js'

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

export interface Client {
  system: Origin
  /** Sends a request once and reads all of its answer. A redirect is an answer, and is not followed. */
  ask(request: OutgoingRequest): Promise<Answer | Failure>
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
    ask: (request) =>
      new Promise((resolve) => connections.send(request, new Collector(request.method, timeoutMs, resolve))),
    close: connections.close,
  }
}

class Collector implements Dispatcher.DispatchHandler {
  private readonly started = performance.now()
  private readonly timer: NodeJS.Timeout
  private readonly chunks: Buffer[] = []
  private abort: (() => void) | undefined
  private headers: string[] = []
  private status = 0
  private length = 0
  private failed = false

  constructor(
    private readonly method: string,
    timeoutMs: number,
    private readonly resolve: (result: Answer | Failure) => void,
  ) {
    this.timer = setTimeout(() => this.fail('timeout'), timeoutMs)
  }

  onConnect(abort: () => void): void {
    this.abort = abort
    if (this.failed) abort()
  }

  onHeaders(status: number, raw: Buffer[]): boolean {
    this.status = status
    this.headers = headerText(raw)
    if (status >= 200 && isBodiless(this.method, status)) this.onComplete()
    return true
  }

  onData(chunk: Buffer): boolean {
    this.length += chunk.length
    if (this.length > MAX_ANSWER_BYTES) this.fail('too-large')
    else this.chunks.push(chunk)
    return true
  }

  onComplete(): void {
    clearTimeout(this.timer)
    const { status, headers, chunks, started } = this
    this.resolve({ status, headers, body: joinChunks(chunks), latencyMs: performance.now() - started })
  }

  onError(): void {
    clearTimeout(this.timer)
    this.resolve('unreachable')
  }

  private fail(failure: Failure): void {
    this.failed = true
    this.resolve(failure)
    this.abort?.()
  }
}
