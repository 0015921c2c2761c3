import { isIP, type Socket } from 'node:net'
import { buildConnector, type Dispatcher, Pool } from 'undici'
import type { Origin } from '../model/traffic/origin.js'

export const MAX_HEADER_BYTES = 64 * 1024
/** What an unasked `100 Continue` is reported as. */
export const UNASKED_CONTINUE = 199

export interface Connections {
  /** Sends to the one configured origin, whatever the `Host` header says. The base path is put before `path`. */
  send(
    options: Pick<Dispatcher.DispatchOptions, 'method' | 'path' | 'headers' | 'body' | 'upgrade'>,
    handler: Dispatcher.DispatchHandler,
  ): void
  close(): Promise<void>
}

/** For a caller that wants one connection at a time, kept for long, and must know which it is. */
export interface SingleConnection {
  mayConnect(): boolean
  connected(socket: Socket): void
}

/**
 * Connections with no time limit of their own: the caller, or its client, decides how long to wait. `dial` makes them
 * for a system that has no address on this machine's network.
 */
export function connectionsTo(system: Origin, single?: SingleConnection, dial?: () => Promise<Socket>): Connections {
  const connector: buildConnector.connector = dial
    ? (_, callback) =>
        dial().then(
          (socket) => callback(null, socket),
          (error) => callback(error, null),
        )
    : buildConnector({})
  // Left alone, undici takes the TLS name from `Host`, which is the client's to choose.
  const servername = isIP(system.hostname.replace(/[[\]]/g, '')) ? undefined : system.hostname
  const pool = new Pool(system.origin, {
    headersTimeout: 0,
    bodyTimeout: 0,
    maxHeaderSize: MAX_HEADER_BYTES,
    // Below the shortest common server default (gunicorn's 2 s), so that no request meets a closing connection.
    keepAliveTimeout: single ? 30_000 : 1000,
    connections: single && 1,
    connect: (options, callback) => {
      if (single && !single.mayConnect()) return callback(new Error('No new connection is wanted'), null)
      connector({ ...options, servername }, (error, socket) => {
        if (error) return callback(error, null)
        socket.once('readable', () => tolerateUnaskedContinue(socket))
        single?.connected(socket)
        callback(null, socket)
      })
    },
  })
  return {
    send({ method, path, headers, body, upgrade }, handler) {
      const options = { method, path: system.basePath + path, headers, body, upgrade, servername: system.hostname }
      pool.dispatch(options, handler)
    },
    close: () => pool.destroy(),
  }
}

interface Parser {
  onHeadersComplete(status: number, upgrade: boolean, keepAlive: boolean): number
}

/**
 * undici drops the connection at a `100 Continue`, which older IIS and Java servers send unasked and which a client
 * must accept (RFC 9110 §15.2). It has no option for this, so its parser is shown another 1xx code.
 */
function tolerateUnaskedContinue(socket: Socket): void {
  const key = Object.getOwnPropertySymbols(socket).find(({ description }) => description === 'parser')
  const parser: Parser | null = Reflect.get(socket, key ?? '')
  if (!parser) return
  const original = parser.onHeadersComplete
  parser.onHeadersComplete = (status, upgrade, keepAlive) =>
    original.call(parser, status === 100 ? UNASKED_CONTINUE : status, upgrade, keepAlive)
}
