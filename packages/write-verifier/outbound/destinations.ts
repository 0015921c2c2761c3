import type { Socket } from 'node:net'
import type { Destination } from '../../rehearsal/outbound.js'
import { block } from '../block.js'
import type { RestrictedScope } from '../scope.js'

/** Where each socket was asked to connect to, by the name that the application gave. */
export const destinations = new WeakMap<Socket, Destination>()

/** Gives the error for a write to `destination`, unless `outbound.allow` has it. */
export function blockUnlessAllowed(scope: RestrictedScope, { host, port }: Destination): Error | undefined {
  if (scope.outbound.allows({ host, port })) return undefined
  const detail = `the candidate tried to write to ${port ? `${host}:${port}` : host}`
  return block(scope, { reason: 'network-write', detail })
}

/** `net.connect` passes its arguments on as one array. */
export function destinationIn(args: unknown[]): Destination {
  const [first, second] = args.flat()
  if (typeof first === 'object') {
    const { path, host, port } = first as { path?: string; host?: string; port?: number }
    return path ? { host: path } : { host: host ?? 'localhost', port }
  }
  if (Number.isNaN(Number(first))) return { host: String(first) }
  return { host: typeof second === 'string' ? second : 'localhost', port: Number(first) }
}

export function peerOf(socket: Socket): Destination {
  const host = Reflect.get(socket, '_host') ?? socket.remoteAddress ?? 'a local socket'
  return destinations.get(socket) ?? { host, port: socket.remotePort }
}
