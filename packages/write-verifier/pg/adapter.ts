import type pg from 'pg'
import { ANY_TABLE } from '../../model/writes/prediction.js'
import { type Analysis, classify } from '../../rehearsal/postgres/classify.js'
import { loadParser, postgres } from '../../rehearsal/postgres/dialect.js'
import { startRehearsal } from '../../rehearsal/rehearsal.js'
import { unlessThrown } from '../../runtime/unless-thrown.js'
import type { DriverAdapter } from '../adapter.js'
import { attribute, bareName } from '../attribution.js'
import { intercept, type Method } from '../intercept.js'
import { exempt } from '../outbound/sockets.js'
import { restriction } from '../role.js'
import { detached, enqueue, unscoped } from '../scope.js'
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
          return finished
        },
      }
    },
  }
}

/** Routes each query by the request that it belongs to. */
function routeQueries({ Client, Pool }: PgModule): void {
  intercept<pg.Client>(Client.prototype, 'query', (client, args, proceed) => {
    exempt(client.connection.stream)
    return ownClients.has(client) || !args[0] ? unscoped(() => proceed(...args)) : route(client, args, proceed)
  })

  intercept<pg.Client>(Client.prototype, 'connect', (client, args, proceed) => {
    exempt(client.connection.stream)
    if (!ownClients.has(client)) latestLogin = stateOf(client).login
    return detached(args, proceed)
  })

  intercept<pg.Client>(Client.prototype, 'end', (client, args, proceed) => {
    exempt(client.connection.stream)
    endSession(client)
    return detached(args, proceed)
  })

  // Each copy of `Pool` that pg hands out is a subclass of the one in pg-pool.
  const pool = Object.getPrototypeOf(Pool.prototype)
  // A pool serves its waiters from whichever request frees a client, so the waiter's scope is taken here.
  intercept<pg.Pool>(pool, 'connect', (self, [callback], proceed) => {
    const hold = (client: pg.PoolClient): pg.PoolClient => checkOut(self, client)
    if (!callback) return (unscoped(proceed) as Promise<pg.PoolClient>).then(hold)
    const connected: Connected = (error, client, release) =>
      (callback as Connected)(error, client && hold(client), client?.release ?? release)
    return detached([connected], proceed)
  })
}

function endSession(client: pg.Client): void {
  const scope = restriction()
  if (scope?.kind === 'rehearsal') scope.rehearsal.disconnect(client)
}

function checkOut(pool: pg.Pool, pooled: pg.PoolClient): pg.PoolClient {
  const client = pooled as pg.PoolClient & pg.Client
  // pg-pool also serves other copies of pg, and its native client.
  if (!Reflect.has(client, 'connectionParameters')) return pooled
  const state = stateOf(client)
  state.login.config.stream = pool.options.stream
  state.fresh = false
  const { release } = client
  client.release = (error) => {
    // The pool closes a client that is released with an error.
    if (error) endSession(client)
    unscoped(() => release(error))
  }
  return client
}

function route(client: pg.Client, args: unknown[], proceed: Method): unknown {
  const state = stateOf(client)
  const query = queryIn(args)
  const { text = '' } = query.config
  const { scope, failed } = attribute(state, text, () => tablesWrittenBy(text))
  if (scope?.kind === 'rehearsal' && !preparesClient(state, query)) {
    return deliver(client, query, rehearseQuery(scope, client, query))
  }

  noteQuery(state, query.config)
  latestLogin = state.login
  if (scope?.kind === 'read') {
    const outcome = enqueue(state, () => replayQuery(client, query, proceed))
    outcome.catch(failed)
    return deliver(client, query, outcome)
  }
  if (scope) pgContexts.get(scope.rehearsal)?.clients.delete(client)
  else if (state.queue.activeCount === 0) return proceed(...args)
  // It must not land inside the read-only transaction around a replayed query.
  const plain = query.submittable ?? { ...query.config, callback: undefined }
  const outcome = enqueue(state, async () => proceed(plain))
  return deliver(client, query, outcome)
}

/**
 * Pools other than pg's prepare a new connection in the scope of whichever request asked for it. That must reach the
 * real connection, which replays will use afterwards and from which later rehearsals take their settings.
 */
function preparesClient(state: ClientState, { config, submittable }: Query): boolean {
  const sets = isSetting(config.text) && consistsOf(config, 'setting')
  state.fresh &&= !submittable && (sets || consistsOf(config, 'read'))
  return state.fresh && sets
}

function tablesWrittenBy(text: string): string[] {
  // What does not parse here, the server could not parse either.
  const statements = unlessThrown(() => classify(text)) ?? []
  return statements.flatMap((each) => {
    if (each.kind !== 'write') return []
    const { targets } = each.analysis
    return targets.length > 0 ? targets.map(({ name }) => bareName(name)) : [ANY_TABLE]
  })
}
