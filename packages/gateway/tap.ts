import { isBodiless, isEndless, joinChunks, NO_BYTES } from '../http/message.js'
import type { ChunkedObservation } from '../model/traffic/exchange.js'
import { type HeaderList, headerValue } from '../model/traffic/headers.js'
import type { SkipReason } from '../model/verdicts/verdict.js'
import type { Call, CallTap } from './call.js'

/** A request is held back for no longer than this while its body arrives. */
const BODY_WAIT_MS = 1000

export interface TapLimits {
  /** For each body. */
  captureBytes: number
  reserve(bytes: number): boolean
  release(bytes: number): void
}

/** Exactly one of these is called, once. */
export interface TapListener {
  captured(requestBody: Buffer, response: ChunkedObservation, latencyMs: number): void
  /** `requestBody` is given if all of it had arrived, and `status` if the answer had begun. */
  missed(reason: SkipReason, requestBody: Buffer | undefined, status: number | undefined): void
}

interface Side {
  chunks: Buffer[]
  length: number
}

/**
 * Collects the bodies of one request and its response, within limits, as its call shows them. The listener hears of the
 * exchange only after its last byte has gone to the socket.
 */
export class Tap implements CallTap {
  isDone = false
  private started = performance.now()
  private readonly request: Side = { chunks: [], length: 0 }
  private readonly response: Side = { chunks: [], length: 0 }
  private requestEnded: boolean
  private status: number | undefined
  private headers: HeaderList | undefined
  private holding = false
  private bodyOver: (() => void) | undefined

  constructor(
    private readonly call: Call,
    private readonly limits: TapLimits,
    private readonly listener: TapListener,
  ) {
    this.requestEnded = !call.hasBody
    call.attach(this)
    if (call.isGone()) this.finish('aborted')
  }

  get awaitsBody(): boolean {
    return this.bodyOver !== undefined && !this.isDone
  }

  requestData(chunk: Buffer): void {
    this.keep(this.request, chunk)
  }

  requestEnd(): void {
    this.requestEnded = true
    this.bodyOver?.()
  }

  responseHead(status: number, headers: HeaderList): void {
    this.status = status
    this.headers = headers
    if (isEndless(headers)) this.finish('stream')
  }

  responseData(chunk: Buffer): void {
    this.keep(this.response, chunk)
  }

  clientLeft(): void {
    if (!this.holding) this.finish('aborted')
  }

  finish(reason?: SkipReason): void {
    if (this.isDone) return
    this.isDone = true
    this.bodyOver?.()
    const { request, response, listener, status, headers } = this
    this.limits.release(request.length + response.length)
    const requestBody = this.requestEnded ? joinChunks(request.chunks) : undefined
    if (reason || !requestBody || !status || !headers) listener.missed(reason ?? 'aborted', requestBody, status)
    else {
      const body = isBodiless(this.call.method, status) ? NO_BYTES : response.chunks
      listener.captured(requestBody, { status, headers, body }, performance.now() - this.started)
    }
    request.chunks = []
    response.chunks = []
  }

  /** Holds the request while its body arrives, then while `work` runs with it, or with undefined if it cannot be had. */
  async hold(work: (body: Buffer | undefined) => Promise<void>): Promise<void> {
    const { call } = this
    if (Number(headerValue(call.headers, 'content-length')) > this.limits.captureBytes) this.finish('too-large')
    if (this.isDone) return work(undefined)
    const release = call.hold()
    await this.bodyArrived()
    this.holding = this.requestEnded && !this.isDone
    await work(this.holding ? joinChunks(this.request.chunks) : undefined)
    release()
    this.holding = false
    this.started = performance.now()
    if (call.isGone()) this.clientLeft()
  }

  private async bodyArrived(): Promise<void> {
    if (this.requestEnded || this.isDone) return
    const timer = setTimeout(() => this.bodyOver?.(), BODY_WAIT_MS)
    await new Promise<void>((resolve) => {
      this.bodyOver = resolve
    })
    clearTimeout(timer)
    this.bodyOver = undefined
  }

  private keep(side: Side, chunk: Buffer): void {
    if (this.isDone) return
    if (side.length + chunk.length > this.limits.captureBytes) this.finish('too-large')
    else if (!this.limits.reserve(chunk.length)) this.finish('overload')
    else {
      side.length += chunk.length
      side.chunks.push(chunk)
    }
  }
}

/** A request's whole body, which stays there for its real reader; undefined if it is too large or too slow. */
export async function peekBody(call: Call, limits: TapLimits): Promise<Buffer | undefined> {
  const tap = new Tap(call, limits, { captured() {}, missed() {} })
  let body: Buffer | undefined
  await tap.hold(async (arrived) => {
    body = arrived
  })
  tap.finish('aborted')
  return body
}
