import { subscribe } from 'node:diagnostics_channel'
import { Agent, type ClientRequest, type RequestOptions } from 'node:http'
import type { Socket } from 'node:net'
import type { Dispatcher } from 'undici'
import { destinationOf } from '../../rehearsal/outbound.js'
import { intercept } from '../intercept.js'
import { connectInMemory } from '../memory-socket.js'
import { currentRehearsal, type RehearsalScope, unscoped } from '../scope.js'

/** Where Node's fetch and every copy of undici keep the dispatcher that they share. */
const GLOBAL_DISPATCHERS = [1, 2].map((version) => Symbol.for(`undici.globalDispatcher.${version}`))

interface UndiciRequest {
  origin: string
  method: string
  path: string
}

let undici: Promise<typeof import('undici')> | undefined

/** Has the HTTP calls of rehearsals answered in memory. Call it before each, since the dispatcher can be replaced. */
export async function guardHttp(): Promise<void> {
  undici ??= start()
  const { Client } = await undici
  for (const symbol of GLOBAL_DISPATCHERS) {
    const dispatcher = Reflect.get(globalThis, symbol)
    if (!dispatcher) continue
    intercept(dispatcher, 'dispatch', (_, args, proceed) => {
      const scope = currentRehearsal()
      if (!scope) return proceed(...args)
      const [options, handler] = args as Parameters<Dispatcher['dispatch']>
      const origin = new URL(options.origin as string)
      // The pool's sockets and timers will serve other requests too.
      if (letsThrough(scope, origin, options.method, options.path)) return unscoped(() => proceed(...args))
      return unscoped(() => {
        const client = new Client(origin.origin, {
          connect: (_options, connected) => queueMicrotask(() => connected(null, inMemoryServer(scope, origin))),
        })
        client.dispatch(options, handler)
        client.close(() => {})
        return true
      })
    })
  }
}

function start(): Promise<typeof import('undici')> {
  intercept(Agent.prototype, 'addRequest', (_, args, proceed) => {
    const scope = currentRehearsal()
    if (!scope) return proceed(...args)
    const [request, { port }] = args as [ClientRequest, RequestOptions]
    const host = request.host.includes(':') ? `[${request.host}]` : request.host
    const origin = new URL(`${request.protocol}//${host}:${port}`)
    if (letsThrough(scope, origin, request.method, request.path)) return proceed(...args)
    return request.onSocket(unscoped(() => inMemoryServer(scope, origin)))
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
    const scope = currentRehearsal()
    if (!scope) return
    const origin = new URL(request.origin)
    if (letsThrough(scope, origin, request.method, request.path)) return
    scope.outbound.record({ method: request.method, url: origin.origin + request.path, outcome: 'blocked' })
    const detail = `a call to ${origin.host} went through a dispatcher other than the global one`
    blocked.set(request, scope.rehearsal.stop({ reason: 'network-write', detail }))
  })
  subscribe('undici:client:sendHeaders', (message) => {
    const { request, socket } = message as { request: UndiciRequest; socket: Socket }
    if (blocked.has(request)) socket.destroy(blocked.get(request))
  })
}

function letsThrough({ outbound }: RehearsalScope, origin: URL, method: string, path: string): boolean {
  const allowed = outbound.allows(destinationOf(origin))
  if (allowed) outbound.record({ method, url: origin.origin + path, outcome: 'allowed' })
  return allowed
}

function inMemoryServer({ outbound }: RehearsalScope, origin: URL): Socket {
  return connectInMemory((request, response) => outbound.answer(origin, request, response))
}
