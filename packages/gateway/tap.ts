import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http'
import { isBodiless, joinChunks, NO_BYTES } from '../http/message.js'
import type { Observation } from '../model/exchange.js'
import { type HeaderList, headerValue } from '../model/headers.js'
import type { SkipReason } from '../model/verdict.js'

const ENDLESS = /^(text\/event-stream|multipart\/x-mixed-replace|application\/grpc)/i

export interface TapLimits {
  /** For each body. */
  captureBytes: number
  reserve(bytes: number): boolean
  release(bytes: number): void
}

/** Exactly one of these is called, once. */
export interface TapListener {
  captured(requestBody: Buffer, response: Observation, latencyMs: number): void
  /** `requestBody` is given if all of it had arrived. */
  missed(reason: SkipReason, requestBody: Buffer | undefined): void
}

export function hasBody({ headers, httpVersionMajor, method }: IncomingMessage): boolean {
  const length = headers['content-length']
  if (length !== undefined) return length !== '0'
  return headers['transfer-encoding'] !== undefined || (httpVersionMajor > 1 && method !== 'GET' && method !== 'HEAD')
}

/**
 * Copies the bytes of one request and its response as they pass, without consuming, delaying or changing them.
 * The listener hears of the exchange only after its last byte has gone to the socket.
 * Gives a function that gives up on the capture.
 */
export function tap(
  req: IncomingMessage,
  res: ServerResponse,
  limits: TapLimits,
  listener: TapListener,
): (reason: SkipReason) => void {
  const started = performance.now()
  const request = { chunks: [] as Buffer[], length: 0 }
  const response = { chunks: [] as Buffer[], length: 0 }
  let requestEnded = !hasBody(req)
  let givenHeaders: unknown
  let headers: HeaderList | undefined
  let ending = false
  let done = false

  function finish(reason?: SkipReason): void {
    if (done) return
    done = true
    limits.release(request.length + response.length)
    const requestBody = requestEnded ? joinChunks(request.chunks) : undefined
    const status = res.statusCode
    const body = reason || isBodiless(req.method, status) ? NO_BYTES : joinChunks(response.chunks)
    request.chunks = response.chunks = []
    if (reason || !requestBody) listener.missed(reason ?? 'aborted', requestBody)
    else listener.captured(requestBody, { status, headers: headers ?? [], body }, performance.now() - started)
  }

  function keep(side: typeof request, chunk: unknown, encoding: unknown, copy: boolean): void {
    if (done || !(typeof chunk === 'string' || chunk instanceof Uint8Array)) return
    const charset = typeof encoding === 'string' ? (encoding as BufferEncoding) : undefined
    const length = Buffer.byteLength(chunk, charset)
    if (side.length + length > limits.captureBytes) finish('too-large')
    else if (!limits.reserve(length)) finish('overload')
    else {
      side.length += length
      if (typeof chunk === 'string') side.chunks.push(Buffer.from(chunk, charset))
      else side.chunks.push(copy || !Buffer.isBuffer(chunk) ? Buffer.from(chunk) : chunk)
    }
  }

  function keepResponse(chunk: unknown, encoding: unknown, last: boolean): void {
    if (!headers) {
      headers = sentHeaders(res, givenHeaders)
      if (ENDLESS.test(headerValue(headers, 'content-type') ?? '')) finish('stream')
    }
    // A writer may reuse its buffer before the response ends.
    keep(response, chunk, encoding, !last)
  }

  if (!requestEnded) {
    if (req.readableDidRead) finish('aborted')
    else if (req.readableLength > 0) {
      const early = req.read()
      req.unshift(early)
      keep(request, early, req.readableEncoding, true)
    }
    requestEnded = req.complete && !done
    const push = req.push
    req.push = (chunk, encoding) => {
      if (chunk === null) requestEnded = true
      else keep(request, chunk, encoding, true)
      return push.call(req, chunk, encoding)
    }
  }

  const { writeHead, write, end } = res
  res.writeHead = (...args: unknown[]) => {
    givenHeaders = args[2] ?? args[1]
    return Reflect.apply(writeHead, res, args)
  }
  res.write = (...args: unknown[]) => {
    const result = Reflect.apply(write, res, args)
    // Over HTTP/2, `end` passes its chunk through `write`.
    if (!ending) keepResponse(args[0], args[1], false)
    return result
  }
  res.end = (...args: unknown[]) => {
    ending = true
    const result = Reflect.apply(end, res, args)
    keepResponse(args[0], args[1], true)
    finish()
    return result
  }
  res.on('close', () => finish('aborted'))
  return finish
}

/** Node merges the headers given to `writeHead` into those set before, but if none were set it keeps no record. */
function sentHeaders(res: ServerResponse, given: unknown): HeaderList {
  const wereSet = res.getHeaderNames().length > 0
  if (!wereSet && Array.isArray(given) && given.every((item) => typeof item === 'string')) return given
  const source = wereSet || !given || typeof given !== 'object' ? res.getHeaders() : (given as OutgoingHttpHeaders)
  const flat: unknown[] = Array.isArray(source) && !Array.isArray(source[0]) ? source : pairsOf(source).flat()
  const headers: string[] = []
  for (let i = 0; i < flat.length; i += 2) {
    const name = String(flat[i])
    const value = flat[i + 1]
    if (name.startsWith(':') || value === undefined) continue
    if (Array.isArray(value)) for (const each of value) headers.push(name, String(each))
    else headers.push(name, String(value))
  }
  return headers
}

function pairsOf(source: object): unknown[][] {
  return Array.isArray(source) ? source : Object.entries(source)
}
