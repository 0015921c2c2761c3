import { Socket as DatagramSocket } from 'node:dgram'
import { type ClientHttp2Session, type ClientHttp2Stream, connect as connectHttp2 } from 'node:http2'
import { Socket } from 'node:net'
import { duplexPair } from 'node:stream'
import type { Destination } from '../../rehearsal/outbound.js'
import { unlessThrown } from '../../runtime/unless-thrown.js'
import { callingFile, isTool } from '../callers.js'
import { intercept } from '../intercept.js'
import { currentRole, restriction } from '../role.js'
import { currentScope, type RestrictedScope, unscoped } from '../scope.js'
import { blockUnlessAllowed, destinationIn, destinations, peerOf } from './destinations.js'
import { guardRedis, isGuardedRedisClient } from './redis.js'

const SAFE_METHOD = /^(GET|HEAD|OPTIONS)$/i

const exempted = new WeakSet<object>()
/** The sockets of HTTP clients, whose requests are checked one by one. */
const httpSockets = new WeakSet<object>()
let claimed = false
let isHttp2Guarded = false
let closedWhileServing = false

/** Lets all that is written to `socket` through, because it is checked where it is made, as a driver's queries are. */
export function exempt(socket: object): void {
  exempted.add(socket)
}

/** Does the same for an HTTP client's socket, but only until the process rehearses. */
export function exemptHttp(socket: object): void {
  httpSockets.add(socket)
}

/** While set, the next socket that connects is a database driver's: it is exempt, and belongs to no request. */
export function claimSockets(claim: boolean): void {
  claimed = claim
}

/** Whether a replayed read has cost this process a connection that its clients' requests may have shared. */
export function hasClosedSharedSocket(): boolean {
  return closedWhileServing
}

/** Whether a replayed read may send this. Nothing is safe in a process that rehearses, where it may be a write's. */
export function isSafeCall(method: unknown): boolean {
  return currentRole() !== 'rehearsing' && SAFE_METHOD.test(String(method))
}

/** Refuses what restricted code writes to the network, before the bytes leave. */
export function guardSockets(): void {
  guardRedis()
  guardStreams()
  guardHttp2()
  intercept<DatagramSocket>(DatagramSocket.prototype, 'send', (socket, args, proceed) => {
    const scope = restriction()
    const error = scope && blockUnlessAllowed(scope, datagramPeer(socket, args))
    if (!error) return proceed(...args)
    const callback = args.at(-1)
    return typeof callback === 'function' ? process.nextTick(callback, error) : undefined
  })
}

function guardStreams(): void {
  intercept<Socket>(Socket.prototype, 'connect', (socket, args, proceed) => {
    // A Redis client that is loaded later has to connect before it can send.
    guardRedis()
    destinations.set(socket, destinationIn(args))
    if (claimed || currentScope()?.kind === 'own') {
      claimed = false
      exempt(socket)
      return unscoped(() => proceed(...args))
    }
    // A replayed read may connect, since only what it sends shows whether it is safe.
    const scope = currentRole() === 'rehearsing' && restriction()
    const error = scope && refusal(scope, socket)
    if (!error) return proceed(...args)
    // As with a connection that is refused, the caller has until the next turn to listen for the error.
    setImmediate(() => socket.destroy(error))
    return Object.assign(socket, { connecting: true })
  })

  for (const method of ['write', 'end']) {
    intercept<Socket>(Socket.prototype, method, (socket, args, proceed) => {
      const scope = hasData(args) && restriction()
      const error = scope && !socket.destroyed && refusal(scope, socket)
      if (error) {
        closedWhileServing ||= currentRole() === 'serving' && socket.bytesWritten > 0
        // On a connection that stayed open, the client would pair later answers with the wrong requests.
        socket.on('error', () => {}).destroy(error)
      }
      return proceed(...args)
    })
  }
}

function refusal(scope: RestrictedScope, socket: Socket): Error | undefined {
  if (isExempt(socket)) return undefined
  const peer = peerOf(socket)
  if (scope.outbound.allows(peer)) return undefined
  const caller = callingFile()
  if (!isTool(caller) && !isGuardedRedisClient(caller)) return blockUnlessAllowed(scope, peer)
  exempt(socket)
  return undefined
}

function isExempt(socket: Socket): boolean {
  // A TLS socket has the one that it wraps as `_parent`.
  const { _parent: wrapped, server, parser } = socket as { _parent?: Socket; server?: unknown; parser?: unknown }
  if (exempted.has(socket) || (wrapped && exempted.has(wrapped))) return true
  if (socket === process.stdout || socket === process.stderr) return true
  // An HTTP server answers on this. An upgraded connection has no parser any more.
  if (server && parser) return true
  return currentRole() !== 'rehearsing' && httpSockets.has(socket)
}

/** An HTTP/2 session writes past its socket's methods, and Node exports neither its class nor that of its streams. */
function guardHttp2(): void {
  if (isHttp2Guarded) return
  isHttp2Guarded = true
  const sample = connectHttp2('http://localhost', { createConnection: () => duplexPair()[0] }).on('error', () => {})
  const stream = sample.request().on('error', () => {})
  sample.destroy()
  const refusalOn = (session: ClientHttp2Stream['session']): Error | undefined => {
    const scope = restriction()
    return scope && session?.socket && blockUnlessAllowed(scope, peerOf(session.socket))
  }
  intercept<ClientHttp2Session>(Object.getPrototypeOf(sample), 'request', (session, args, proceed) => {
    const { ':method': method = 'GET' } = (args[0] ?? {}) as Record<string, string>
    const error = !isSafeCall(method) && refusalOn(session)
    if (error) throw error
    return proceed(...args)
  })
  for (const method of ['write', 'end']) {
    intercept<ClientHttp2Stream>(Object.getPrototypeOf(stream), method, (self, args, proceed) => {
      const error = hasData(args) && refusalOn(self.session)
      if (error) self.destroy(error)
      return proceed(...args)
    })
  }
}

function hasData([data]: unknown[]): boolean {
  return Boolean(data) && typeof data !== 'function'
}

function datagramPeer(socket: DatagramSocket, args: unknown[]): Destination {
  const connected = unlessThrown(() => socket.remoteAddress())
  if (connected) return { host: connected.address, port: connected.port }
  // It is not connected, so the call names its destination.
  const host = args.slice(1).find((arg) => typeof arg === 'string') ?? 'localhost'
  return { host, port: args.findLast((arg) => typeof arg === 'number') }
}
