import { type IncomingMessage, type ServerResponse, STATUS_CODES } from 'node:http'
import { type Duplex, PassThrough, pipeline } from 'node:stream'
import type { Dispatcher } from 'undici'
import { isSafeMethod } from '../model/settings/api-name.js'
import { type HeaderList, headerValue } from '../model/traffic/headers.js'
import { originForm } from '../model/traffic/origin.js'
import { endToEnd, hasBody, headerText, isBodiless, isWebSocket } from './message.js'
import { type Connections, UNASKED_CONTINUE } from './pool.js'

export interface Upstream {
  connections: Connections
  /** Send the system's own `Host` instead of the client's. */
  rewriteHost: boolean
  failed(error: Error): void
}

interface Watcher {
  finish(reason: 'no-response'): void
}

const ORPHAN_MS = 60_000
const noAbortYet = (): void => {}
const isHost = (name: string): boolean => name === 'host'

/** Sends a request upstream, once, and streams the answer back. `tap` is told if no whole answer came. */
export function forward(upstream: Upstream, req: IncomingMessage, res: ServerResponse, tap: Watcher | undefined): void {
  upstream.connections.send(
    {
      method: req.method as string,
      path: originForm(req.url as string),
      headers: endToEnd(req.rawHeaders, upstream.rewriteHost ? isHost : undefined),
      // undici destroys the body of a failed request, and with `req` would go the client's socket.
      body: hasBody(req) ? req.pipe(new PassThrough()) : null,
      upgrade: isWebSocket(req) ? 'websocket' : null,
    },
    new Relay(upstream, req, res, tap),
  )
}

/** A class, so that a request costs one object rather than six closures. */
export class Relay implements Dispatcher.DispatchHandler {
  private remaining = Number.NaN
  private wroteBody = false
  private abort = noAbortYet
  private orphaned: NodeJS.Timeout | undefined
  private resume: (() => void) | undefined

  constructor(
    private readonly upstream: Upstream,
    private readonly req: IncomingMessage,
    private readonly res: ServerResponse,
    private readonly tap: Watcher | undefined,
  ) {}

  onConnect(abort: () => void): void {
    this.abort = abort
    if (this.res.destroyed) this.clientLeft()
    else this.res.on('close', () => this.res.writableEnded || this.clientLeft())
  }

  /** Without a proxy, a write that was sent in full would be legacy's to finish, so it is not cut off. */
  private clientLeft(): void {
    const { req, res, abort } = this
    const isWhole = req.complete && (req.readableEnded || !req.destroyed || !hasBody(req))
    if (isWhole && !res.headersSent && !isSafeMethod(req.method as string))
      this.orphaned = setTimeout(abort, ORPHAN_MS).unref()
    else abort()
  }

  onHeaders(status: number, raw: (Buffer | string)[], resume: () => void, statusText: string): boolean {
    const { req, res } = this
    const headers = endToEnd(headerText(raw))
    if (status < 200) {
      if (status !== UNASKED_CONTINUE && req.httpVersion === '1.1') res.socket?.write(head(status, headers), 'latin1')
      return true
    }
    if (this.orphaned) {
      clearTimeout(this.orphaned)
      this.abort()
      return false
    }
    this.resume = resume
    this.remaining = Number(headerValue(headers, 'content-length'))
    res.sendDate = false
    // HTTP/2 has no status text.
    if (req.httpVersionMajor > 1) res.writeHead(status, headers)
    else res.writeHead(status, statusText, lengthLast(headers))
    if (isBodiless(req.method, status)) this.end()
    // A stream's client is waiting for the headers, and the first event may be far off.
    else if (Number.isNaN(this.remaining))
      process.nextTick(() => this.wroteBody || res.writableEnded || res.flushHeaders())
    return true
  }

  onData(chunk: Buffer): boolean {
    this.wroteBody = true
    this.remaining -= chunk.length
    if (this.remaining === 0) this.end(chunk)
    else if (!this.res.write(chunk)) {
      this.res.once('drain', this.resume as () => void)
      return false
    }
    return true
  }

  onComplete(raw: string[] | null): void {
    const trailers = headerText(raw)
    if (trailers.length > 0) this.res.addTrailers(pairs(trailers))
    this.end()
  }

  onUpgrade(status: number, raw: Buffer[] | string[] | null, tunnel: Duplex): void {
    const client = this.req.socket
    client.write(head(status, headerText(raw)), 'latin1')
    pipeline(client, tunnel, client, () => tunnel.destroy())
  }

  onError(error: Error): void {
    const { res } = this
    if (res.writableEnded || res.destroyed) return
    this.tap?.finish('no-response')
    const malformed = (error as NodeJS.ErrnoException).code === 'UND_ERR_INVALID_ARG'
    if (!malformed) this.upstream.failed(error)
    // Part of an answer must not pass for all of it.
    if (res.headersSent) res.destroy()
    else {
      const status = malformed ? 400 : 502
      res.writeHead(status, STATUS_CODES[status], { 'content-type': 'text/plain' })
      this.end(Buffer.from(`${STATUS_CODES[status]}\n`))
    }
  }

  private end(chunk?: Buffer): void {
    if (this.res.writableEnded) return
    this.res.end(chunk)
    if (!this.req.complete) this.req.unpipe().resume()
  }
}

function pairs(headers: HeaderList): [string, string][] {
  return headers.flatMap((name, i): [string, string][] => (i % 2 ? [] : [[name, headers[i + 1] as string]]))
}

function head(status: number, headers: HeaderList): string {
  const lines = pairs(headers).map(([name, value]) => `${name}: ${value}\r\n`)
  return `HTTP/1.1 ${status} ${STATUS_CODES[status] ?? ''}\r\n${lines.join('')}\r\n`
}

/** Node garbles the bytes of a `Content-Disposition` that follows `Content-Length`, as in a non-ASCII file name. */
function lengthLast(headers: string[]): string[] {
  if (headerValue(headers, 'content-disposition') === undefined) return headers
  const isLength = ([name]: [string, string]): number => Number(name.toLowerCase() === 'content-length')
  return pairs(headers)
    .sort((a, b) => isLength(a) - isLength(b))
    .flat()
}
