import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Writable } from 'node:stream'
import { type HeaderList, headerValue } from '../model/traffic/headers.js'
import { hasBody, headerPairs } from './message.js'

/** The client's side of one request: where its body comes from, and where an answer is written. */
export interface Downstream {
  readonly method: string
  readonly hasBody: boolean
  /** Whether all of the request has arrived, and none of it was lost. */
  isWhole(): boolean
  /** Whether the client can no longer be answered. */
  isGone(): boolean
  /** Calls `listener` once, when the answer has ended or never will. If that is so already, it calls at once. */
  onClose(listener: (isAnswered: boolean) => void): void
  pipeBody(to: Writable): void
  /** `headers` has none that are hop-by-hop. */
  writeHead(status: number, statusText: string, headers: HeaderList): void
  /** If it gives false, `drained` is called when the client can take more. */
  write(chunk: Buffer, drained: () => void): boolean
  end(chunk?: Buffer, trailers?: HeaderList): void
  /** Breaks the connection, so that part of an answer cannot pass for all of it. */
  destroy(): void
}

/** A request to one of Node's servers. */
export class NodeDownstream implements Downstream {
  private wroteBody = false

  constructor(
    protected readonly req: IncomingMessage,
    protected readonly res: ServerResponse,
  ) {}

  get method(): string {
    return this.req.method as string
  }

  get hasBody(): boolean {
    return hasBody(this.req)
  }

  isWhole(): boolean {
    const { req } = this
    return req.complete && (req.readableEnded || !req.destroyed || !this.hasBody)
  }

  isGone(): boolean {
    return this.res.destroyed
  }

  onClose(listener: (isAnswered: boolean) => void): void {
    const { res } = this
    if (res.destroyed) listener(res.writableEnded)
    else res.once('close', () => listener(res.writableEnded))
  }

  pipeBody(to: Writable): void {
    this.req.pipe(to)
  }

  writeHead(status: number, statusText: string, headers: HeaderList): void {
    const { res } = this
    res.sendDate = false
    // HTTP/2 has no status text.
    if (this.req.httpVersionMajor > 1) res.writeHead(status, [...headers])
    else res.writeHead(status, statusText, lengthLast(headers))
    // A stream's client is waiting for the headers, and the first event may be far off.
    if (headerValue(headers, 'content-length') === undefined)
      process.nextTick(() => this.wroteBody || res.writableEnded || res.flushHeaders())
  }

  write(chunk: Buffer, drained: () => void): boolean {
    this.wroteBody = true
    if (this.res.write(chunk)) return true
    this.res.once('drain', drained)
    return false
  }

  end(chunk?: Buffer, trailers: HeaderList = []): void {
    if (trailers.length > 0) this.res.addTrailers(headerPairs(trailers))
    this.res.end(chunk)
    if (!this.req.complete) this.req.unpipe().resume()
  }

  destroy(): void {
    this.res.destroy()
  }
}

/** Node garbles the bytes of a `Content-Disposition` that follows `Content-Length`, as in a non-ASCII file name. */
function lengthLast(headers: HeaderList): string[] {
  if (headerValue(headers, 'content-disposition') === undefined) return [...headers]
  const isLength = ([name]: [string, string]): number => Number(name.toLowerCase() === 'content-length')
  return headerPairs(headers)
    .sort((a, b) => isLength(a) - isLength(b))
    .flat()
}
