import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http'
import { hasBody, isBodiless, isEndless, joinChunks, NO_BYTES } from '../http/message.js'
import type { Observation } from '../model/traffic/exchange.js'
import type { HeaderList } from '../model/traffic/headers.js'
import type { SkipReason } from '../model/verdicts/verdict.js'

/** A request is held back for no longer than this while its body arrives. */
export const BODY_WAIT_MS = 1000

export interface TapLimits {
  /** For each body. */
  captureBytes: number
  /** No writer ever reuses a buffer that it has written, so none needs copying. */
  stableChunks?: boolean
  reserve(bytes: number): boolean
  release(bytes: number): void
}

/** Exactly one of these is called, once. */
export interface TapListener {
  captured(requestBody: Buffer, response: Observation, latencyMs: number): void
  /** `requestBody` is given if all of it had arrived. */
  missed(reason: SkipReason, requestBody: Buffer | undefined): void
}

const TAP = Symbol('tap')
type Tapped<T> = T & { [TAP]: Tap }

interface Side {
  chunks: Buffer[]
  length: number
}

/**
 * Copies the bytes of one request and its response as they pass, without consuming, delaying or changing them.
 * The listener hears of the exchange only after its last byte has gone to the socket.
 *
 * The methods put on `req` and `res` are shared, not closures: V8 allocates a function that is assigned to a property
 * in the old generation, from where it would keep every exchange alive until the next full collection.
 */
export class Tap {
  private started = performance.now()
  private readonly request: Side = { chunks: [], length: 0 }
  private readonly response: Side = { chunks: [], length: 0 }
  private readonly original: Pick<ServerResponse, 'writeHead' | 'write' | 'end'> & Pick<IncomingMessage, 'push'>
  private requestEnded: boolean
  private givenHeaders: unknown
  private headers: HeaderList | undefined
  private ending = false
  private done = false
  private holding = false
  private bodyOver: (() => void) | undefined

  constructor(
    private readonly req: IncomingMessage,
    private readonly res: ServerResponse,
    private readonly limits: TapLimits,
    private readonly listener: TapListener,
  ) {
    this.original = { writeHead: res.writeHead, write: res.write, end: res.end, push: req.push }
    this.requestEnded = !hasBody(req)
    if (!this.requestEnded) this.tapRequest()
    ;(res as Tapped<ServerResponse>)[TAP] = this
    res.writeHead = writeHead
    res.write = write
    res.end = end
    res.on('close', close)
    if (res.destroyed) this.finish('aborted')
  }

  /** Ends the capture; with a reason, gives up on it. */
  finish(reason?: SkipReason): void {
    if (this.done) return
    this.done = true
    this.bodyOver?.()
    const { request, response, listener, headers = [] } = this
    this.limits.release(request.length + response.length)
    const requestBody = this.requestEnded ? joinChunks(request.chunks) : undefined
    const status = this.res.statusCode
    const body = reason || isBodiless(this.req.method, status) ? NO_BYTES : joinChunks(response.chunks)
    request.chunks.length = response.chunks.length = 0
    if (reason || !requestBody) listener.missed(reason ?? 'aborted', requestBody)
    else listener.captured(requestBody, { status, headers, body }, performance.now() - this.started)
  }

  /**
   * Lets the request's body arrive unread, for up to `waitMs`, and runs `work` with it, or with undefined if it could
   * not be had. The request stays whole for its real reader, even if the client leaves meanwhile.
   */
  async hold(waitMs: number, work: (body: Buffer | undefined) => Promise<void>): Promise<void> {
    const { req } = this
    if (Number(req.headers['content-length']) > this.limits.captureBytes) this.finish('too-large')
    if (!this.requestEnded && !this.done) {
      const timer = setTimeout(() => this.bodyOver?.(), waitMs)
      await new Promise<void>((resolve) => {
        this.bodyOver = resolve
        req.read(0)
      })
      clearTimeout(timer)
      this.bodyOver = undefined
    }
    if (this.done || !this.requestEnded) return work(undefined)
    const { destroy } = req
    this.holding = true
    req.destroy = () => req
    await work(joinChunks(this.request.chunks))
    req.destroy = destroy
    this.holding = false
    this.started = performance.now()
    if (this.res.destroyed) this.closed()
  }

  /** Leaves the request and the response as they were found, so that they can be tapped again. */
  detach(): void {
    const { push, ...methods } = this.original
    this.finish('aborted')
    this.req.push = push
    Object.assign(this.res, methods).off('close', close)
  }

  private tapRequest(): void {
    const { req } = this
    if (req.readableDidRead) this.finish('aborted')
    else if (req.readableLength > 0) {
      const early = req.read()
      req.unshift(early)
      this.keep(this.request, early, req.readableEncoding, true)
    }
    this.requestEnded = req.complete
    ;(req as Tapped<IncomingMessage>)[TAP] = this
    req.push = push
  }

  private keep(side: Side, chunk: unknown, encoding: unknown, copy: boolean): void {
    if (this.done || !(typeof chunk === 'string' || chunk instanceof Uint8Array)) return
    const charset = typeof encoding === 'string' ? (encoding as BufferEncoding) : undefined
    const length = Buffer.byteLength(chunk, charset)
    if (side.length + length > this.limits.captureBytes) this.finish('too-large')
    else if (!this.limits.reserve(length)) this.finish('overload')
    else {
      side.length += length
      if (typeof chunk === 'string') side.chunks.push(Buffer.from(chunk, charset))
      else side.chunks.push(copy || !Buffer.isBuffer(chunk) ? Buffer.from(chunk) : chunk)
    }
  }

  private keepResponse(chunk: unknown, encoding: unknown): void {
    if (!this.headers) {
      this.headers = sentHeaders(this.res, this.givenHeaders)
      if (isEndless(this.headers)) this.finish('stream')
    }
    // A writer may reuse its buffer before the response ends.
    this.keep(this.response, chunk, encoding, !this.ending && !this.limits.stableChunks)
  }

  pushed(chunk: unknown, encoding?: BufferEncoding): boolean {
    if (chunk === null) {
      this.requestEnded = true
      this.bodyOver?.()
    } else this.keep(this.request, chunk, encoding, true)
    // While the body is awaited nobody reads it, so back-pressure would stall it.
    return this.original.push.call(this.req, chunk, encoding) || (this.bodyOver !== undefined && !this.done)
  }

  closed(): void {
    if (!this.holding) this.finish('aborted')
  }

  wroteHead(args: unknown[]): ServerResponse {
    this.givenHeaders = args[2] ?? args[1]
    return Reflect.apply(this.original.writeHead, this.res, args)
  }

  wrote(args: unknown[]): boolean {
    const result = Reflect.apply(this.original.write, this.res, args)
    // Over HTTP/2, `end` passes its chunk through `write`.
    if (!this.ending) this.keepResponse(args[0], args[1])
    return result
  }

  ended(args: unknown[]): ServerResponse {
    this.ending = true
    const result = Reflect.apply(this.original.end, this.res, args)
    this.keepResponse(args[0], args[1])
    this.finish()
    return result
  }
}

function push(this: Tapped<IncomingMessage>, chunk: unknown, encoding?: BufferEncoding): boolean {
  return this[TAP].pushed(chunk, encoding)
}

function writeHead(this: Tapped<ServerResponse>, ...args: unknown[]): ServerResponse {
  return this[TAP].wroteHead(args)
}

function write(this: Tapped<ServerResponse>, ...args: unknown[]): boolean {
  return this[TAP].wrote(args)
}

function end(this: Tapped<ServerResponse>, ...args: unknown[]): ServerResponse {
  return this[TAP].ended(args)
}

function close(this: Tapped<ServerResponse>): void {
  this[TAP].closed()
}

/** Node merges the headers given to `writeHead` into those set before, but if none were set it keeps no record. */
export function sentHeaders(res: ServerResponse, given: unknown): HeaderList {
  const wereSet = res.getHeaderNames().length > 0
  if (!wereSet && Array.isArray(given) && given.every((item) => typeof item === 'string')) return given
  const source = wereSet || !given || typeof given !== 'object' ? res.getHeaders() : (given as OutgoingHttpHeaders)
  const headers: string[] = []
  if (!Array.isArray(source)) for (const name in source) addHeader(headers, name, source[name])
  else if (Array.isArray(source[0])) for (const [name, value] of source) addHeader(headers, name, value)
  else for (let i = 0; i < source.length; i += 2) addHeader(headers, source[i], source[i + 1])
  return headers
}

function addHeader(headers: string[], name: string, value: unknown): void {
  if (Array.isArray(value)) for (const each of value) headers.push(name, String(each))
  else if (value !== undefined && !name.startsWith(':')) headers.push(name, String(value))
}

/** A request's whole body, which stays there for its real reader; undefined if it is too large or too slow. */
export async function peekBody(
  req: IncomingMessage,
  res: ServerResponse,
  limits: TapLimits,
): Promise<Buffer | undefined> {
  const tap = new Tap(req, res, limits, { captured() {}, missed() {} })
  let body: Buffer | undefined
  await tap.hold(BODY_WAIT_MS, async (arrived) => {
    body = arrived
  })
  tap.detach()
  return body
}
