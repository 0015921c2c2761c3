import type pg from 'pg'
import { intercept } from './intercept.js'
import { type Login, ownClients, type PgModule } from './pg-backend.js'
import { type ClientState, isSetting, noteQuery, stateOf } from './pg-clients.js'
import { deliver, type Query, queryIn } from './pg-query.js'
import { consistsOf, rehearseQuery } from './pg-rehearse.js'
import { replayQuery } from './pg-replay.js'
import { noteStray } from './pg-strays.js'
import { boundTo, currentScope, type RehearsalScope, type Scope, unscoped } from './scope.js'

type Proceed = (...args: unknown[]) => unknown
type Connected = (error: Error | undefined, client?: pg.PoolClient, release?: (error?: Error) => void) => void

let latestLogin: Login | undefined

/** That of the client which connected or was used last. */
export function lastLogin(): Login | undefined {
  return latestLogin
}

/** Routes each query by the request that it belongs to. */
export function openPgDoor({ Client, Pool }: PgModule): void {
  intercept<pg.Client>(Client.prototype, 'query', (client, args, proceed) =>
    ownClients.has(client) || !args[0] ? unscoped(() => proceed(...args)) : route(client, args, proceed),
  )

  intercept<pg.Client>(Client.prototype, 'connect', (client, args, proceed) => {
    if (!ownClients.has(client)) latestLogin = stateOf(client).login
    return detached(args, proceed)
  })

  intercept<pg.Client>(Client.prototype, 'end', (client, args, proceed) => {
    const scope = currentScope()
    if (scope?.kind === 'rehearsal') scope.rehearsal.disconnect(client)
    return detached(args, proceed)
  })

  // Each copy of `Pool` that pg hands out is a subclass of the one in pg-pool.
  const pool = Object.getPrototypeOf(Pool.prototype)
  // A pool serves its waiters from whichever request frees a client, so the waiter's scope is taken here.
  intercept<pg.Pool>(pool, 'connect', (self, [callback], proceed) => {
    const scope = currentScope()
    const hold = (client: pg.PoolClient): pg.PoolClient => checkOut(self, client, scope)
    if (!callback) return (unscoped(proceed) as Promise<pg.PoolClient>).then(hold)
    const connected: Connected = (error, client, release) =>
      (callback as Connected)(error, client && hold(client), client?.release ?? release)
    return unscoped(() => proceed(boundTo(scope, connected)))
  })
}

/** Runs a method for no request, but its callback for the caller's. */
function detached(args: unknown[], proceed: Proceed): unknown {
  const scope = currentScope()
  return unscoped(() =>
    proceed(...args.map((arg) => (typeof arg === 'function' ? boundTo(scope, arg as Proceed) : arg))),
  )
}

function checkOut(pool: pg.Pool, pooled: pg.PoolClient, scope: Scope | undefined): pg.PoolClient {
  const client = pooled as pg.PoolClient & pg.Client
  // pg-pool also serves other copies of pg, and its native client.
  if (!Reflect.has(client, 'connectionParameters')) return pooled
  const state = stateOf(client)
  state.login.config.stream = pool.options.stream
  state.holder = scope
  const { release } = client
  client.release = (error) => {
    // The pool closes a client that is released with an error.
    if (error && scope?.kind === 'rehearsal') scope.rehearsal.disconnect(client)
    if (state.holder === scope) state.holder = undefined
    unscoped(() => release(error))
  }
  return client
}

function route(client: pg.Client, args: unknown[], proceed: Proceed): unknown {
  const state = stateOf(client)
  const query = queryIn(args)
  const scope = currentScope() ?? state.holder
  const { holder } = state
  if (holder?.kind === 'rehearsal' && holder !== scope && !holder.rehearsal.isOver()) {
    // To run it could commit the rehearsal's write, and to rehearse it could lose another request's.
    const detail = 'a client that the rehearsal checked out was used for another request'
    return deliver(
      client,
      scope as Scope,
      query,
      Promise.reject(holder.rehearsal.stop({ reason: 'unsupported', detail })),
    )
  }
  if (scope?.kind === 'rehearsal' && !preparesClient(scope, state, query)) {
    return deliver(client, scope, query, rehearseQuery(scope, client, query))
  }

  noteQuery(state, query.config)
  latestLogin = state.login
  if (!scope) noteStray(client, query.config.text)
  if (scope?.kind === 'replay') {
    return deliver(
      client,
      scope,
      query,
      inTurn(state, () => replayQuery(client, query, proceed)),
    )
  }
  if (scope?.kind === 'rehearsal') {
    scope.database.clients.delete(client)
    const outcome = inTurn(state, async () => proceed({ ...query.config, callback: undefined }))
    return deliver(client, scope, query, outcome)
  }
  if (!state.replaying) return proceed(...args)
  // It must not land inside the read-only transaction around a replayed query.
  const plain = query.submittable ?? { ...query.config, callback: undefined }
  return deliver(
    client,
    scope ?? { kind: 'ordinary' },
    query,
    inTurn(state, async () => proceed(plain)),
  )
}

/**
 * Pools other than pg's prepare a new connection in the scope of whichever request asked for it. That must reach the
 * real connection, which ordinary requests will use afterwards.
 */
function preparesClient({ rehearsal }: RehearsalScope, state: ClientState, { config, submittable }: Query): boolean {
  const sets = isSetting(config.text) && consistsOf(config, 'setting')
  state.fresh &&= !submittable && !state.holder && (sets || consistsOf(config, 'read'))
  return state.fresh && (sets || (rehearsal.isOver() && /^\s*select version\(\)/i.test(config.text ?? '')))
}

function inTurn(state: ClientState, work: () => Promise<unknown>): Promise<unknown> {
  const outcome = unscoped(() => (state.replaying ?? Promise.resolve()).then(work))
  const done = (): void => {
    if (state.replaying === tail) state.replaying = undefined
  }
  const tail = outcome.then(done, done)
  state.replaying = tail
  return outcome.then()
}
