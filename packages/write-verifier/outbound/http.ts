import { subscribe } from 'node:diagnostics_channel'
import { Agent, type ClientRequest, type RequestOptions } from 'node:http'
import type { Socket } from 'node:net'
import type { Dispatcher } from 'undici'
import { destinationOf } from '../../rehearsal/outbound.js'
import { block } from '../block.js'
import { intercept } from '../intercept.js'
import { connectInMemory } from '../memory-socket.js'
import { currentRole, restriction } from '../role.js'
import { type RestrictedScope, unscoped } from '../scope.js'
import { exemptHttp, isSafeCall } from './sockets.js'

/** Where Node's fetch and every copy of undici keep the dispatcher that they share. */
const GLOBAL_DISPATCHERS = [1, 2].map((version) => Symbol.for(`undici.globalDispatcher.${version}`))

interface UndiciRequest {
  origin: string
  method: string
  path: string
  upgrade: string | null
}

let undici: Promise<typeof import('undici')> | undefined
/** Set while a call is given to a client whose only connection is in memory. */
let isAnswering = false

/** Has restricted code's HTTP calls answered in memory. Call it before each rehearsal: the dispatcher can be replaced. */
export async function guardHttp(): Promise<void> {
  undici ??= start()
  const { Client } = await undici
  for (const symbol of GLOBAL_DISPATCHERS) {
    const dispatcher = Reflect.get(globalThis, symbol)
    if (!dispatcher) continue
    intercept(dispatcher, 'dispatch', (_, args, proceed) => {
      const scope = restriction()
      if (!scope) return proceed(...args)
      const [options, handler] = args as Parameters<Dispatcher['dispatch']>
      const origin = new URL(options.origin as string)
      if (mayLeave(scope, origin, options.method)) {
        // In a process that serves, the pool's sockets and timers will work for clients too.
        return currentRole() === 'rehearsing' ? proceed(...args) : unscoped(() => proceed(...args))
      }
      const server = inMemoryServer(scope, origin)
      const client = new Client(origin.origin, {
        connect: (_options, connected) => queueMicrotask(() => connected(null, server)),
      })
      isAnswering = true
      try {
        client.dispatch(options, handler)
      } finally {
        isAnswering = false
      }
      client.close(() => {})
      return true
    })
  }
}

function start(): Promise<typeof import('undici')> {
  intercept(Agent.prototype, 'addRequest', (_, args, proceed) => {
    const [request, { port }] = args as [ClientRequest, RequestOptions]
    const scope = restriction()
    if (scope) {
      const host = request.host.includes(':') ? `[${request.host}]` : request.host
      const origin = new URL(`${request.protocol}//${host}:${port}`)
      if (!letsThrough(scope, origin, request)) return request.onSocket(unscoped(() => inMemoryServer(scope, origin)))
    }
    if (!request.hasHeader('upgrade')) request.prependOnceListener('socket', exemptHttp)
    return proceed(...args)
  })
  guardOwnDispatchers()
  // Whichever undici loads first provides the shared dispatcher. Touching `Headers` keeps that Node's own.
  void globalThis.Headers
  return import('undici')
}

/** A dispatcher of the application's own may queue a call and send it later, for whichever request is running then. */
function guardOwnDispatchers(): void {
  const blocked = new WeakMap<UndiciRequest, Error>()
  subscribe('undici:request:create', (message) => {
    const { request } = message as { request: UndiciRequest }
    const scope = !isAnswering && restriction()
    if (!scope) return
    const origin = new URL(request.origin)
    if (letsThrough(scope, origin, request)) return
    scope.outbound.record({ method: request.method, url: origin.origin + request.path, outcome: 'blocked' })
    const detail = `a call to ${origin.host} went through a dispatcher other than the global one`
    blocked.set(request, block(scope, { reason: 'network-write', detail }))
  })
  subscribe('undici:client:sendHeaders', (message) => {
    const { request, socket } = message as { request: UndiciRequest; socket: Socket }
    if (blocked.has(request)) socket.destroy(blocked.get(request))
    else if (!request.upgrade) exemptHttp(socket)
  })
}

function mayLeave({ outbound }: RestrictedScope, origin: URL, method: string): boolean {
  return isSafeCall(method) || outbound.allows(destinationOf(origin))
}

function letsThrough(scope: RestrictedScope, origin: URL, { method, path }: { method: string; path: string }): boolean {
  const allowed = mayLeave(scope, origin, method)
  if (allowed) scope.outbound.record({ method, url: origin.origin + path, outcome: 'allowed' })
  return allowed
}

function inMemoryServer(scope: RestrictedScope, origin: URL): Socket {
  if (scope.kind === 'read') scope.note ??= 'call'
  return connectInMemory((request, response) => scope.outbound.answer(origin, request, response))
}
