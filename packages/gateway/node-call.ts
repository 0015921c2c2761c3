import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http'
import type { Socket } from 'node:net'
import { NodeDownstream } from '../http/downstream.js'
import { type HeaderList, withoutHeaders } from '../model/traffic/headers.js'
import type { Call, CallTap, HeadListener } from './call.js'

const CALL = Symbol('call')
type Watched<T> = T & { [CALL]: NodeCall }
type Original = Pick<ServerResponse, 'write' | 'end'> & Pick<IncomingMessage, 'push'>

/**
 * A request to a Node server, watched without consuming, delaying or changing its bytes.
 *
 * The methods put on `req` and `res` are shared, not closures: V8 allocates a function that is assigned to a property
 * in the old generation, from where it would keep every exchange alive until the next full collection.
 */
export class NodeCall extends NodeDownstream implements Call {
  headers: HeaderList
  private tap: CallTap | undefined
  private headListener: HeadListener | undefined
  private originalWriteHead: ServerResponse['writeHead'] | undefined
  private original: Original | undefined
  private ending = false
  /** This has read the body and put it back, which Node counts as reading it. */
  private wasPeeked = false

  constructor(
    req: IncomingMessage,
    res: ServerResponse,
    readonly route: string | undefined,
    readonly toLegacy: () => void,
  ) {
    super(req, res)
    this.headers = headersOf(req)
  }

  get target(): string {
    // Fastify's `rewriteUrl` keeps what the client sent in `originalUrl`.
    return (this.req as { originalUrl?: string }).originalUrl ?? (this.req.url as string)
  }

  get socket(): Socket {
    return this.req.socket
  }

  dropHeaders(drop: (name: string) => boolean): void {
    const { headers, rawHeaders } = this.req
    for (const name in headers) if (drop(name)) delete headers[name]
    rawHeaders.splice(0, rawHeaders.length, ...withoutHeaders(rawHeaders, drop))
    this.headers = headersOf(this.req)
  }

  onHead(listener: HeadListener): void {
    this.headListener = listener
    this.wrapWriteHead()
  }

  attach(tap: CallTap): void {
    const { req, res, hasBody } = this
    this.tap = tap
    if (!this.original) {
      this.wrapWriteHead()
      this.original = { write: res.write, end: res.end, push: req.push }
      res.write = write
      res.end = end
      res.on('close', close)
      if (hasBody) Object.assign(req, { [CALL]: this, push })
    }
    if (!hasBody) return
    if (req.readableDidRead && !this.wasPeeked) tap.finish('aborted')
    else if (req.readableLength > 0) {
      const early = req.read()
      req.unshift(early)
      this.wasPeeked = true
      tap.requestData(bytesOf(early, req.readableEncoding, true))
    }
    if (req.complete) tap.requestEnd()
  }

  hold(): () => void {
    const { req } = this
    const { destroy } = req
    req.destroy = (error) => (req.complete ? req : destroy.call(req, error))
    req.read(0)
    return () => {
      req.destroy = destroy
    }
  }

  private wrapWriteHead(): void {
    if (this.originalWriteHead) return
    const { res } = this
    this.originalWriteHead = res.writeHead
    ;(res as Watched<ServerResponse>)[CALL] = this
    res.writeHead = writeHead
  }

  wroteHead(args: unknown[]): ServerResponse {
    const { res, tap } = this
    const result = Reflect.apply(this.originalWriteHead as ServerResponse['writeHead'], res, args)
    const headers = (): HeaderList => sentHeaders(res, args[2] ?? args[1])
    this.headListener?.(res.statusCode, headers)
    tap?.responseHead(res.statusCode, headers())
    return result
  }

  pushed(chunk: unknown, encoding?: BufferEncoding): boolean {
    const tap = this.tap as CallTap
    if (chunk === null) tap.requestEnd()
    else if (!tap.isDone && isBytes(chunk)) tap.requestData(bytesOf(chunk, encoding, true))
    return (this.original as Original).push.call(this.req, chunk, encoding) || tap.awaitsBody
  }

  wrote(args: unknown[]): boolean {
    const result = Reflect.apply((this.original as Original).write, this.res, args)
    // Over HTTP/2, `end` passes its chunk through `write`.
    if (!this.ending) this.keepResponse(args[0], args[1])
    return result
  }

  ended(args: unknown[]): ServerResponse {
    this.ending = true
    const result = Reflect.apply((this.original as Original).end, this.res, args)
    this.keepResponse(args[0], args[1])
    this.tap?.finish()
    return result
  }

  closed(): void {
    this.tap?.clientLeft()
  }

  private keepResponse(chunk: unknown, encoding: unknown): void {
    const tap = this.tap as CallTap
    // A writer may reuse its buffer before the response ends.
    if (!tap.isDone && isBytes(chunk)) tap.responseData(bytesOf(chunk, encoding, !this.ending))
  }
}

function push(this: Watched<IncomingMessage>, chunk: unknown, encoding?: BufferEncoding): boolean {
  return this[CALL].pushed(chunk, encoding)
}

function writeHead(this: Watched<ServerResponse>, ...args: unknown[]): ServerResponse {
  return this[CALL].wroteHead(args)
}

function write(this: Watched<ServerResponse>, ...args: unknown[]): boolean {
  return this[CALL].wrote(args)
}

function end(this: Watched<ServerResponse>, ...args: unknown[]): ServerResponse {
  return this[CALL].ended(args)
}

function close(this: Watched<ServerResponse>): void {
  this[CALL].closed()
}

function isBytes(chunk: unknown): chunk is string | Uint8Array {
  return typeof chunk === 'string' || chunk instanceof Uint8Array
}

function bytesOf(chunk: string | Uint8Array, encoding: unknown, copy: boolean): Buffer {
  if (typeof chunk !== 'string') return copy || !Buffer.isBuffer(chunk) ? Buffer.from(chunk) : chunk
  return Buffer.from(chunk, typeof encoding === 'string' ? (encoding as BufferEncoding) : undefined)
}

/** Replays speak HTTP/1.1, which has `Host` for `:authority` and one `Cookie` line (RFC 9113 §8.2.3, §8.3.1). */
function headersOf(req: IncomingMessage): HeaderList {
  if (req.httpVersionMajor === 1) return req.rawHeaders
  const { rawHeaders, headers } = req
  const rest = withoutHeaders(rawHeaders, (name) => name.startsWith(':') || name === 'host' || name === 'cookie')
  const host = String(headers[':authority'] ?? headers.host)
  return ['host', host, ...rest, ...(headers.cookie ? ['cookie', headers.cookie] : [])]
}

/** Node merges the headers given to `writeHead` into those set before, but if none were set it keeps no record. */
function sentHeaders(res: ServerResponse, given: unknown): HeaderList {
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
