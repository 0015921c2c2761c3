import { isIP, type Socket } from 'node:net'
import { buildConnector, type Dispatcher, Pool } from 'undici'
import { bareHost, type Origin } from '../model/traffic/origin.js'
import { dropInterimAnswers } from './interim.js'
import { MAX_HEADER_BYTES } from './message.js'

export interface Connections {
  /**
   * Sends to the one configured origin, whatever the `Host` header says. The base path is put before `path`. `handler`
   * is shown no interim (1xx) answer.
   */
  send(
    options: Pick<Dispatcher.DispatchOptions, 'method' | 'path' | 'headers' | 'body'>,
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
 * where undici's own way will not do.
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
  const servername = isIP(bareHost(system.hostname)) ? undefined : system.hostname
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
        dropInterimAnswers(socket)
        single?.connected(socket)
        callback(null, socket)
      })
    },
  })
  return {
    send({ method, path, headers, body }, handler) {
      const options = { method, path: system.basePath + path, headers, body, servername: system.hostname }
      pool.dispatch(options, handler)
    },
    close: () => pool.destroy(),
  }
}

/** Gives up a request, if it has been started. */
export function abort(controller: Dispatcher.DispatchController | undefined): void {
  controller?.abort(new Error('The answer is no longer wanted'))
}
