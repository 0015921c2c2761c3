import { type RehearsalHandle, SECOND_DATABASE, SHARED_CLIENT } from '../adapter.js'
import { intercept, type Method } from '../intercept.js'
import { claimSockets } from '../outbound/sockets.js'
import {
  bindEvents,
  boundTo,
  currentScope,
  detached,
  enqueue,
  type RehearsalScope,
  type Scope,
  unscoped,
} from '../scope.js'
import { noteStray } from '../strays.js'
import {
  ask,
  asksForVersion,
  type Command,
  type Connection,
  type Login,
  loginOf,
  noteSent,
  ownConnections,
  type Sent,
  sentBy,
  settingsIn,
  statementsIn,
  stateOf,
} from './connections.js'
import { complete, type MysqlContext, type Result, rehearseSql } from './rehearse.js'
import { replayCommand } from './replay.js'

export interface Classes {
  Connection: (new (options: object) => Connection) & { prototype: { addCommand?: unknown } }
  Pool: { prototype: object }
}

export const mysqlContexts = new WeakMap<RehearsalHandle, MysqlContext>()

let latest: { connection: Connection; Plain: Classes['Connection'] } | undefined
/** Set while `execute` queues its two commands, and while the library itself talks on an application's connection. */
let executing = false
let sendingInternal = false

/** The login of the connection that was opened or used last. */
export function lastLogin(): Login | undefined {
  return latest && loginOf(latest.connection, latest.Plain)
}

/** Routes each command by the request that it belongs to. */
export function routeCommands({ Connection: Plain, Pool }: Classes): void {
  const base = ownerOf(Plain.prototype, 'addCommand')
  // The constructor stores its config, connects, and adds the handshake. Nothing else can be intercepted in between.
  Object.defineProperty(base, 'config', {
    configurable: true,
    set(value: Connection['config']) {
      Object.defineProperty(this, 'config', { value, writable: true, enumerable: true, configurable: true })
      claimSockets(true)
      queueMicrotask(() => claimSockets(false))
    },
  })

  intercept<Connection>(base, 'addCommand', (connection, [command], proceed) => {
    claimSockets(false)
    if (sendingInternal || ownConnections.has(connection)) return proceed(command)
    route(connection, command as Command, Plain, () => {
      // A connection that closed while the command waited has an `addCommand` of its own, which refuses it.
      const closed = !connection.stream.writable && Object.hasOwn(connection, 'addCommand')
      unscoped(() => (closed ? connection.addCommand(command) : proceed(command)))
    })
    return command
  })

  intercept<Connection>(base, 'execute', (_, args, proceed) => {
    executing = true
    try {
      return proceed(...args)
    } finally {
      executing = false
    }
  })

  intercept<Connection>(base, 'connect', (_, args, proceed) => detached(args, proceed))

  intercept<Connection>(base, 'close', (connection, args, proceed) => {
    endSession(connection, currentScope())
    return detached(args, proceed)
  })

  const pool = ownerOf(Pool.prototype, 'getConnection')
  // A pool serves its waiters from whichever request frees a connection, so the waiter's scope is taken here.
  intercept(pool, 'getConnection', (_, [callback], proceed) => {
    const scope = currentScope()
    const served = (error: Error | null, connection?: Connection): unknown => {
      if (connection) stateOf(connection).holder = scope
      return (callback as Method)(error, connection)
    }
    return unscoped(() => proceed(boundTo(scope, served)))
  })

  intercept<{ config: { resetOnRelease?: boolean } }>(pool, 'releaseConnection', (self, [connection], proceed) => {
    const state = stateOf(connection as Connection)
    if (self.config.resetOnRelease) endSession(connection as Connection, state.holder)
    state.holder = undefined
    return unscoped(() => proceed(connection))
  })
}

function ownerOf(prototype: object, method: string): object {
  return Object.hasOwn(prototype, method) ? prototype : ownerOf(Object.getPrototypeOf(prototype), method)
}

/** Ends the connection's transaction in the rehearsal, after the commands that it has queued. */
function endSession(connection: Connection, scope: Scope | undefined): void {
  if (scope?.kind !== 'rehearsal') return
  void enqueue(stateOf(connection), async () => {
    scope.rehearsal.disconnect(connection)
    mysqlContexts.get(scope.rehearsal)?.sessions.delete(connection)
  })
}

function route(connection: Connection, command: Command, Plain: Classes['Connection'], send: () => void): void {
  const state = stateOf(connection)
  const { holder } = state
  const scope = currentScope() ?? holder
  const sent = sentBy(command)
  const kind = command.constructor.name
  const answer = (outcome: Promise<Result[] | undefined>): void => {
    // On a tick of its own, what a callback throws is an uncaught exception, as it is with mysql2.
    const end = (given?: Result[] | Error): unknown =>
      given && process.nextTick(boundTo(scope, () => complete(command, given)))
    outcome.then(end, end)
  }
  if (scope && scope.kind !== 'ordinary') {
    bindEvents(scope, command)
    command.onResult &&= boundTo(scope, command.onResult)
  }

  if (sent && holder?.kind === 'rehearsal' && holder !== scope && !holder.rehearsal.isOver()) {
    answer(Promise.reject(holder.rehearsal.stop(SHARED_CLIENT)))
  } else if (scope?.kind === 'rehearsal' && kind === 'Prepare' && executing) {
    // The rehearsal prepares it on its own connection, which alone knows its temporary tables.
  } else if (sent && scope?.kind === 'rehearsal' && !preparesConnection(scope, connection, sent)) {
    answer(rehearse(scope, connection, loginOf(connection, Plain), sent))
  } else {
    if (sent) noteSent(connection, sent)
    if (sent && !scope) noteStrayOn(connection, Plain, sent)
    if (/^(Quit|ChangeUser|ResetConnection)$/.test(kind)) {
      endSession(connection, scope)
      Object.assign(state, { settings: new Map() }, kind === 'ChangeUser' && { database: undefined })
    }
    latest = { connection, Plain }
    if (sent && scope?.kind === 'replay') answer(enqueue(state, () => replay(connection, sent, send)))
    else if (state.queue.activeCount > 0) void enqueue(state, async () => send())
    else send()
  }
}

function rehearse({ rehearsal }: RehearsalScope, connection: Connection, login: Login, sent: Sent): Promise<Result[]> {
  const context = mysqlContexts.get(rehearsal)
  if (!context) return Promise.reject(rehearsal.stop(SECOND_DATABASE))
  const outcome = enqueue(stateOf(connection), () => rehearseSql(context, connection, login, sent))
  const done = (): unknown => context.underWay.delete(outcome)
  context.underWay.add(outcome)
  outcome.then(done, done)
  return outcome
}

/**
 * Pools other than mysql2's prepare a new connection in the scope of whichever request asked for it. That must reach
 * the real connection, which ordinary requests will use afterwards. So must a later setting that may undo it.
 */
function preparesConnection(scope: RehearsalScope, connection: Connection, sent: Sent): boolean {
  const state = stateOf(connection)
  if (state.fresh && asksForVersion(sent)) return true
  const analyses = state.holder ? undefined : settingsIn(connection, sent)
  const sets =
    analyses?.every(
      ({ replacement, modes = {} }) =>
        replacement !== 'DO 0' || 'readOnly' in modes || /^\s*set session/i.test(sent.sql),
    ) ?? false
  state.fresh &&= sets
  if (state.fresh) state.preparedBy = scope
  else if (sets && state.preparedBy === scope) {
    noteSent(connection, sent)
    sendInternal(connection, sent).catch(() => {})
  }
  return state.fresh
}

async function sendInternal(connection: Connection, sent: Sent): Promise<number> {
  sendingInternal = true
  const asked = unscoped(() => ask(connection, sent))
  sendingInternal = false
  return ((await asked).rows as { serverStatus: number }).serverStatus
}

/** Sends a replayed command read-only. mysql2 delivers the result, so this rejects only if it was never sent. */
async function replay(connection: Connection, sent: Sent, send: () => void): Promise<undefined> {
  let isSent = false
  const sendOnce = async (): Promise<void> => {
    isSent = true
    send()
  }
  await replayCommand(connection, sent, (sql) => sendInternal(connection, { sql }), sendOnce).catch(
    (error) => isSent || Promise.reject(error),
  )
  return undefined
}

function noteStrayOn(connection: Connection, Plain: Classes['Connection'], sent: Sent): void {
  const tables = (): string[] =>
    statementsIn(connection, sent)
      .flatMap((each) => (each.kind === 'write' && each.analysis.dml?.tables) || [])
      .map(({ database, name }) => (database ? `${database}.${name}` : name))
  noteStray({ login: () => loginOf(connection, Plain).id, connection: () => connection.threadId, tables })
}
