import { createServer, type IncomingMessage, type ServerResponse } from 'node:http'
import { connect } from 'node:net'
import { buffer } from 'node:stream/consumers'
import { listen } from '../../packages/http/listen.js'

export interface Seen {
  method: string
  url: string
  headers: IncomingMessage['headers']
  rawHeaders: string[]
  body: Buffer
}

/** Answers by itself and gives nothing, or gives a value to be sent as JSON. */
export type Handler = (request: Seen, res: ServerResponse) => unknown

/** A stand-in for legacy or the candidate that remembers what it was asked. */
export async function startSystem(handler: Handler = () => ({ ok: true })) {
  const server = createServer({ maxHeaderSize: 128 * 1024 }, async (req, res) => {
    const body = await buffer(req).catch(() => undefined)
    if (!body) return
    const request = { method: req.method, url: req.url, headers: req.headers, rawHeaders: req.rawHeaders, body } as Seen
    system.seen.push(request)
    const value = await system.handler(request, res)
    if (value === undefined || value === res || res.headersSent) return
    res.setHeader('content-type', 'application/json').end(JSON.stringify(value))
  })
  const system = {
    server,
    handler,
    seen: [] as Seen[],
    url: await listen(server, { host: '127.0.0.1', port: 0 }, 'port'),
    /** The requests whose URL starts with `prefix`. */
    asked: (prefix: string) => system.seen.filter(({ url }) => url.startsWith(prefix)),
    close: () => server.close().closeAllConnections(),
  }
  return system
}
export type System = Awaited<ReturnType<typeof startSystem>>

/** Writes bytes to a server, and gives all that it answers until it closes the connection. */
export async function sendRaw(url: string, request: string) {
  const socket = connect(Number(new URL(url).port), '127.0.0.1')
  socket.write(request, 'latin1')
  return (await buffer(socket)).toString('latin1')
}

/** Makes `total` calls, `width` at a time. */
export async function inParallel(total: number, width: number, call: (n: number) => Promise<unknown>) {
  let next = 0
  await Promise.all(
    Array.from({ length: width }, async () => {
      while (next < total) await call(next++)
    }),
  )
}
