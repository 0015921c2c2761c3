import { createServer, type RequestListener } from 'node:http'
import type { Socket } from 'node:net'
import { type Duplex, duplexPair } from 'node:stream'

/** A connection to `handler` that never leaves the process. `peer` is what the handler's end says of itself. */
export function connectInMemory(handler: RequestListener, peer: object = {}): Socket {
  const [near, far] = duplexPair()
  near.on('close', () => far.destroy())
  far.on('close', () => near.push(null))
  createServer({ requireHostHeader: false, maxHeaderSize: 1024 * 1024 }, handler).emit(
    'connection',
    Object.assign(asSocket(far), peer),
  )
  return asSocket(near)
}

function asSocket(stream: Duplex): Socket {
  const self = (): Duplex => stream
  const methods = { setTimeout: self, setNoDelay: self, setKeepAlive: self, ref: self, unref: self }
  return Object.assign(stream, methods, { address: () => ({}) }) as unknown as Socket
}
