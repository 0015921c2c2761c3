import { type IncomingMessage, type ServerResponse, STATUS_CODES } from 'node:http'
import { PassThrough } from 'node:stream'
import type { Dispatcher } from 'undici'
import { isSafeMethod } from '../model/settings/api-name.js'
import { type HeaderList, headerValue } from '../model/traffic/headers.js'
import { originForm } from '../model/traffic/origin.js'
import { type Downstream, NodeDownstream } from './downstream.js'
import { endToEnd, headerText, isBodiless } from './message.js'
import { abort, type Connections } from './pool.js'

export interface Upstream {
  connections: Connections
  failed(error: Error): void
}

/** Takes an upstream system's answer, step by step. */
export interface Relaying {
  start(controller: Dispatcher.DispatchController): void
  head(status: number, statusText: string, headers: HeaderList): void
  data(chunk: Buffer): void
  end(trailers?: HeaderList): void
  fail(error: Error): void
}

const ORPHAN_MS = 60_000

/** Sends a request upstream, once, and streams the answer back. */
export function forward({ connections, failed }: Upstream, req: IncomingMessage, res: ServerResponse): void {
  const client = new NodeDownstream(req, res)
  const relay = new Relay(client, failed)
  connections.send(
    {
      method: client.method,
      path: originForm(req.url as string),
      headers: endToEnd(req.rawHeaders),
      // undici destroys the body of a failed request, and with `req` would go the client's socket.
      body: client.hasBody ? req.pipe(new PassThrough()) : null,
    },
    {
      onRequestStart: (controller) => relay.start(controller),
      onResponseStart: ({ rawHeaders }, status, _, text = '') => relay.head(status, text, headerText(rawHeaders)),
      onResponseData: (_, chunk) => relay.data(chunk),
      onResponseEnd: ({ rawTrailers }) => relay.end(headerText(rawTrailers)),
      onResponseError: (_, error) => relay.fail(error),
    },
  )
}

/** Writes an upstream system's answer to a client, or a 502 if there is none. */
export class Relay implements Relaying {
  private controller: Dispatcher.DispatchController | undefined
  private state: 'waiting' | 'answering' | 'ended' = 'waiting'
  private remaining = Number.NaN
  private orphaned: NodeJS.Timeout | undefined

  constructor(
    private readonly client: Downstream,
    private readonly failed?: Upstream['failed'],
  ) {}

  start(controller: Dispatcher.DispatchController): void {
    this.controller = controller
    this.client.onClose((isAnswered) => isAnswered || this.clientLeft())
  }

  /** Without a proxy, a write that was sent in full would be the system's to finish, so it is not cut off. */
  private clientLeft(): void {
    const { client, controller } = this
    if (client.isWhole() && this.state === 'waiting' && !isSafeMethod(client.method))
      this.orphaned = setTimeout(abort, ORPHAN_MS, controller).unref()
    else abort(controller)
  }

  head(status: number, statusText: string, sent: HeaderList): void {
    if (this.orphaned) {
      clearTimeout(this.orphaned)
      this.state = 'ended'
      abort(this.controller)
      return
    }
    const headers = endToEnd(sent)
    this.state = 'answering'
    this.remaining = Number(headerValue(headers, 'content-length'))
    this.client.writeHead(status, statusText, headers)
    if (isBodiless(this.client.method, status)) this.finish()
  }

  data(chunk: Buffer): void {
    const { controller } = this
    if (this.state === 'ended') return
    this.remaining -= chunk.length
    if (this.remaining === 0) this.finish(chunk)
    else if (!this.client.write(chunk, () => controller?.resume())) controller?.pause()
  }

  end(trailers?: HeaderList): void {
    this.finish(undefined, trailers)
  }

  fail(error: Error): void {
    const { client } = this
    if (this.state === 'ended' || client.isGone()) return
    const malformed = (error as NodeJS.ErrnoException).code === 'UND_ERR_INVALID_ARG'
    if (!malformed) this.failed?.(error)
    if (this.state === 'answering') client.destroy()
    else {
      const status = malformed ? 400 : 502
      client.writeHead(status, STATUS_CODES[status] as string, ['content-type', 'text/plain'])
      this.finish(Buffer.from(`${STATUS_CODES[status]}\n`))
    }
  }

  private finish(chunk?: Buffer, trailers?: HeaderList): void {
    if (this.state === 'ended') return
    this.state = 'ended'
    this.client.end(chunk, trailers)
  }
}
