import { errorMonitor } from 'node:events'
import { ANY_TABLE } from '../../model/writes/prediction.js'
import { type RehearsalHandle, SECOND_DATABASE } from '../adapter.js'
import { attribute } from '../attribution.js'
import { intercept, type Method } from '../intercept.js'
import { claimSockets, exempt } from '../outbound/sockets.js'
import { restriction } from '../role.js'
import { bindEvents, boundTo, currentScope, detached, enqueue, type RehearsalScope, unscoped } from '../scope.js'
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
    exempt(connection.stream)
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
    endSession(connection)
    return detached(args, proceed)
  })

  const pool = ownerOf(Pool.prototype, 'getConnection')
  // A pool serves its waiters from whichever request frees a connection, so the waiter's scope is taken here.
  intercept(pool, 'getConnection', (_, [callback], proceed) => {
    const served = (error: Error | null, connection?: Connection): unknown => {
      if (connection) stateOf(connection).fresh = false
      return (callback as Method)(error, connection)
    }
    return detached([served], proceed)
  })

  intercept<{ config: { resetOnRelease?: boolean } }>(pool, 'releaseConnection', (self, [connection], proceed) => {
    if (self.config.resetOnRelease) endSession(connection as Connection)
    return unscoped(() => proceed(connection))
  })
}

function ownerOf(prototype: object, method: string): object {
  return Object.hasOwn(prototype, method) ? prototype : ownerOf(Object.getPrototypeOf(prototype), method)
}

/** Ends the connection's transaction in the rehearsal, after the commands that it has queued. */
function endSession(connection: Connection): void {
  const scope = restriction()
  if (scope?.kind !== 'rehearsal') return
  void enqueue(stateOf(connection), async () => {
    scope.rehearsal.disconnect(connection)
    mysqlContexts.get(scope.rehearsal)?.sessions.delete(connection)
  })
}

function route(connection: Connection, command: Command, Plain: Classes['Connection'], send: () => void): void {
  const state = stateOf(connection)
  const caller = currentScope()
  const sent = sentBy(command)
  const { scope, failed } = attribute(state, sent?.sql ?? '', () => (sent ? tablesWrittenBy(connection, sent) : []))
  const kind = command.constructor.name
  const answer = (outcome: Promise<Result[] | undefined>): void => {
    // On a tick of its own, what a callback throws is an uncaught exception, as it is with mysql2.
    const end = (given?: Result[] | Error): unknown =>
      given && process.nextTick(boundTo(caller, () => complete(command, given)))
    outcome.then(end, end)
  }
  if (scope) watch(command, failed)
  if (scope || caller) {
    bindEvents(caller, command)
    command.onResult &&= boundTo(caller, command.onResult)
  }

  if (scope?.kind === 'rehearsal' && kind === 'Prepare' && executing) {
    // The rehearsal prepares it on its own connection, which alone knows its temporary tables.
  } else if (sent && scope?.kind === 'rehearsal' && !preparesConnection(scope, connection, sent)) {
    answer(rehearse(scope, connection, loginOf(connection, Plain), sent))
  } else {
    if (sent) noteSent(connection, sent)
    if (/^(Quit|ChangeUser|ResetConnection)$/.test(kind)) {
      endSession(connection)
      Object.assign(
        state,
        { settings: new Map(), inTransaction: false },
        kind === 'ChangeUser' && { database: undefined },
      )
    }
    latest = { connection, Plain }
    if (sent && scope?.kind === 'read') answer(enqueue(state, () => replay(connection, sent, send)))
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
 * the real connection, which replays will use afterwards. So must a later setting that may undo it.
 */
function preparesConnection(scope: RehearsalScope, connection: Connection, sent: Sent): boolean {
  const state = stateOf(connection)
  if (state.fresh && asksForVersion(sent)) return true
  const analyses = settingsIn(connection, sent)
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

/** Shows `failed` the command's error, whether that goes to a callback or to a listener. */
function watch(command: Command, failed: (error: unknown) => void): void {
  const { onResult } = command
  command.on(errorMonitor, failed)
  command.onResult &&= (error, ...results) => {
    failed(error)
    onResult?.(error, ...results)
  }
}

function tablesWrittenBy(connection: Connection, sent: Sent): string[] {
  return statementsIn(connection, sent).flatMap((each) => {
    if (each.kind !== 'write') return []
    return each.analysis.dml?.tables.map(({ name }) => name.toLowerCase()) ?? [ANY_TABLE]
  })
}
