import { Socket as DatagramSocket } from 'node:dgram'
import { type ClientHttp2Session, connect as connectHttp2 } from 'node:http2'
import { Socket } from 'node:net'
import { duplexPair } from 'node:stream'
import type { Command, Redis } from 'ioredis'
import type { Destination } from '../../rehearsal/outbound.js'
import { unlessThrown } from '../../runtime/unless-thrown.js'
import { intercept, loadedModules } from '../intercept.js'
import { currentRehearsal, unscoped } from '../scope.js'

const destinations = new WeakMap<Socket, Destination>()

let claimed = false

/** While set, the next socket that connects is a database driver's: it is allowed, and belongs to no request. */
export function claimSockets(claim: boolean): void {
  claimed = claim
}

/** Makes any network write of a rehearsal stop it, before the bytes leave. */
export function guardSockets(): void {
  guardIoredis()
  intercept<Socket>(Socket.prototype, 'connect', (socket, args, proceed) => {
    // A copy of ioredis that is loaded later has to connect before it can send.
    guardIoredis()
    const destination = destinationIn(args)
    destinations.set(socket, destination)
    if (claimed) {
      claimed = false
      return unscoped(() => proceed(...args))
    }
    const error = refusal(() => destination)
    if (!error) return proceed(...args)
    // As with a connection that is refused, the caller has until the next turn to listen for the error.
    setImmediate(() => socket.destroy(error))
    return Object.assign(socket, { connecting: true })
  })

  for (const method of ['write', 'end']) {
    intercept<Socket>(Socket.prototype, method, (socket, args, proceed) => {
      if (!currentRehearsal() || !args[0] || typeof args[0] === 'function') return proceed(...args)
      const error = socket !== process.stdout && socket !== process.stderr && refusal(() => peerOf(socket))
      // On a connection that stayed open, the client would pair later answers with the wrong requests.
      if (error) socket.destroy(error)
      return proceed(...args)
    })
  }

  intercept<DatagramSocket>(DatagramSocket.prototype, 'send', (socket, args, proceed) => {
    const error = refusal(() => datagramPeer(socket, args))
    if (!error) return proceed(...args)
    const callback = args.at(-1)
    return typeof callback === 'function' ? process.nextTick(callback, error) : undefined
  })

  // An HTTP/2 session writes past its socket's methods, and Node does not export its class.
  const sample = connectHttp2('http://localhost', { createConnection: () => duplexPair()[0] })
  intercept<ClientHttp2Session>(Object.getPrototypeOf(sample), 'request', (session, args, proceed) => {
    const error = refusal(() => peerOf(session.socket))
    if (error) throw error
    return proceed(...args)
  })
  sample.on('error', () => {}).destroy()
}

/** ioredis sends a command again when its socket is closed, so the command is refused before it gets to the socket. */
function guardIoredis(): void {
  for (const { exports } of loadedModules('ioredis')) {
    if (!exports?.prototype?.sendCommand || !Object.hasOwn(exports, 'Cluster')) continue
    intercept<Redis>(exports.prototype, 'sendCommand', ({ stream, options }, args, proceed) => {
      const error = refusal(() => (stream ? peerOf(stream) : destinationIn([options])))
      if (!error) return proceed(...args)
      const command = args[0] as Command
      // A handler that does not await its command must not bring the process down.
      command.promise.catch(() => {})
      command.reject(error)
      return command.promise
    })
  }
}

/** Stops the running rehearsal, if there is one and it may not write to `destination`. */
function refusal(destination: () => Destination): Error | undefined {
  const scope = currentRehearsal()
  if (!scope) return undefined
  const { host, port } = destination()
  if (scope.outbound.allows({ host, port })) return undefined
  const detail = `the candidate tried to write to ${port ? `${host}:${port}` : host}`
  return scope.rehearsal.stop({ reason: 'network-write', detail })
}

/** `net.connect` passes its arguments on as one array. */
function destinationIn(args: unknown[]): Destination {
  const [first, second] = args.flat()
  if (typeof first === 'object') {
    const { path, host, port } = first as { path?: string; host?: string; port?: number }
    return path ? { host: path } : { host: host ?? 'localhost', port }
  }
  if (Number.isNaN(Number(first))) return { host: String(first) }
  return { host: typeof second === 'string' ? second : 'localhost', port: Number(first) }
}

function peerOf(socket: Socket): Destination {
  const host = Reflect.get(socket, '_host') ?? socket.remoteAddress ?? 'a local socket'
  return destinations.get(socket) ?? { host, port: socket.remotePort }
}

function datagramPeer(socket: DatagramSocket, args: unknown[]): Destination {
  const connected = unlessThrown(() => socket.remoteAddress())
  if (connected) return { host: connected.address, port: connected.port }
  // It is not connected, so the call names its destination.
  const host = args.slice(1).find((arg) => typeof arg === 'string') ?? 'localhost'
  return { host, port: args.findLast((arg) => typeof arg === 'number') }
}
