import type pg from 'pg'
import { type Analysis, classify } from '../../rehearsal/postgres/classify.js'
import { loadParser, postgres } from '../../rehearsal/postgres/dialect.js'
import { startRehearsal } from '../../rehearsal/rehearsal.js'
import { unlessThrown } from '../../runtime/unless-thrown.js'
import { type DriverAdapter, SHARED_CLIENT } from '../adapter.js'
import { intercept, type Method } from '../intercept.js'
import { boundTo, currentScope, detached, enqueue, type RehearsalScope, type Scope, unscoped } from '../scope.js'
import { noteStray } from '../strays.js'
import { checkVersion } from '../versions.js'
import {
  type Login,
  ownClients,
  type PgBackend,
  type PgContext,
  type PgModule,
  pgBackends,
  pgContexts,
} from './backend.js'
import { type ClientState, isSetting, noteQuery, stateOf } from './clients.js'
import { deliver, type Query, queryIn } from './query.js'
import { consistsOf, rehearseQuery } from './rehearse.js'
import { replayQuery } from './replay.js'

type Connected = (error: Error | undefined, client?: pg.PoolClient, release?: (error?: Error) => void) => void

/** The login of the client that connected or was used last. */
let latestLogin: Login | undefined

/** Checks the application's pg, and patches it to route each query by its scope. */
export function pgAdapter(module: PgModule): DriverAdapter {
  checkVersion('pg', module.Client)
  const { connect, close } = pgBackends(module)
  let rehearsedAs: Login | undefined
  routeQueries(module)
  return {
    ready: loadParser(),
    close,
    start(limits) {
      const rehearsal = startRehearsal<Analysis, PgBackend>(postgres, limits)
      const context: PgContext = { rehearsal, connect, clients: new WeakSet(), named: new Map() }
      pgContexts.set(rehearsal, context)
      return {
        rehearsal,
        async finish() {
          const login = context.login ?? rehearsedAs ?? latestLogin
          const finished = await rehearsal.finish(login && (() => connect(login)))
          rehearsedAs = context.login ?? rehearsedAs
          return { finished, login: login?.id }
        },
      }
    },
  }
}

/** Routes each query by the request that it belongs to. */
function routeQueries({ Client, Pool }: PgModule): void {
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

function route(client: pg.Client, args: unknown[], proceed: Method): unknown {
  const state = stateOf(client)
  const query = queryIn(args)
  const scope = currentScope() ?? state.holder
  const { holder } = state
  if (holder?.kind === 'rehearsal' && holder !== scope && !holder.rehearsal.isOver()) {
    return deliver(client, scope as Scope, query, Promise.reject(holder.rehearsal.stop(SHARED_CLIENT)))
  }
  if (scope?.kind === 'rehearsal' && !preparesClient(scope, state, query)) {
    return deliver(client, scope, query, rehearseQuery(scope, client, query))
  }

  noteQuery(state, query.config)
  latestLogin = state.login
  if (!scope) {
    const tables = (): string[] => tablesWrittenBy(query.config.text ?? '')
    noteStray({ login: () => state.login.id, connection: () => Reflect.get(client, 'processID'), tables })
  }
  if (scope?.kind === 'replay') {
    const outcome = enqueue(state, () => replayQuery(client, query, proceed))
    return deliver(client, scope, query, outcome)
  }
  if (scope?.kind === 'rehearsal') {
    pgContexts.get(scope.rehearsal)?.clients.delete(client)
    const outcome = enqueue(state, async () => proceed({ ...query.config, callback: undefined }))
    return deliver(client, scope, query, outcome)
  }
  if (state.queue.activeCount === 0) return proceed(...args)
  // It must not land inside the read-only transaction around a replayed query.
  const plain = query.submittable ?? { ...query.config, callback: undefined }
  const outcome = enqueue(state, async () => proceed(plain))
  return deliver(client, scope ?? { kind: 'ordinary' }, query, outcome)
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

function tablesWrittenBy(text: string): string[] {
  // What does not parse here, the server could not parse either.
  const statements = unlessThrown(() => classify(text)) ?? []
  return statements.flatMap((each) => (each.kind === 'write' ? each.analysis.targets.map(({ name }) => name) : []))
}
