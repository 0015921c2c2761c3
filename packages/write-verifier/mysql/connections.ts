import type { EventEmitter } from 'node:events'
import type { Socket } from 'node:net'
import type { QueryOptions } from 'mysql2'
import pLimit, { type LimitFunction } from 'p-limit'
import type { Statement } from '../../rehearsal/dialect.js'
import { type Analysis, classify } from '../../rehearsal/mysql/classify.js'
import { entryOf } from '../../runtime/maps.js'
import type { Session } from '../attribution.js'
import type { Scope } from '../scope.js'

const MAX_SETTINGS = 32
const MAX_SETTING_LENGTH = 2000
const SETTING = /^(\s|\/\*([^*]|\*(?!\/))*\*\/)*(set|use)\b/i

export type Callback = (error: Error | null, rows?: unknown, fields?: unknown) => void

/** mysql2's connection, with the parts that its types leave out. */
export interface Connection extends EventEmitter {
  config: Record<string, unknown>
  threadId: number
  stream: Socket
  addCommand(command: unknown): unknown
  escape(value: string): string
  query(options: QueryOptions, callback: Callback): void
  execute(options: QueryOptions, callback: Callback): void
  changeUser(options: object, callback: Callback): void
  end(callback: () => void): void
}

/** Everything that a connection sends is a command, which goes through `addCommand`. */
export interface Command extends EventEmitter {
  onResult?: Callback
  sql?: string
  /** Of an Execute. */
  parameters?: unknown[]
  statement?: { query: string }
  _queryOptions?: Partial<QueryOptions>
  _executeOptions?: Partial<QueryOptions>
}

/** SQL as the application sent it. It has `parameters` if it went through `execute`. */
export interface Sent {
  sql: string
  parameters?: unknown[]
  options?: Partial<QueryOptions>
}

/** Where a connection of the application's goes, and as whom. */
export interface Login {
  id: string
  open(): Connection
}

/** What the library knows of one connection of the application's. */
export interface ConnectionState extends Session {
  /** Statements that changed its session, oldest first. A rehearsal repeats them on its own connection. */
  settings: Map<string, Sent>
  /** The database of its latest USE. */
  database?: string
  /** It has been sent nothing but settings so far, as by a pool that is preparing it. */
  fresh: boolean
  preparedBy?: Scope
  /** Commands wait here while a rehearsed or replayed one is running. */
  queue: LimitFunction
  /** It is in a transaction that a replay began. */
  replayBegun?: boolean
}

const states = new WeakMap<Connection, ConnectionState>()

export function stateOf(connection: Connection): ConnectionState {
  return entryOf(states, connection, () => ({ settings: new Map(), fresh: true, queue: pLimit(1) }))
}

/** The rehearsals' own connections, which the application never gets to see. */
export const ownConnections = new WeakSet<Connection>()

/** A copy of a mysql2 configuration, with `changes`. */
export function configLike(config: object, changes: object): Connection['config'] {
  return Object.assign(Object.create(Object.getPrototypeOf(config)), config, changes)
}

export function loginOf(connection: Connection, Plain: new (options: object) => Connection): Login {
  const { host, port, socketPath, user, clientFlags } = connection.config
  const database = stateOf(connection).database ?? connection.config.database
  const changes = { database, pool: undefined, pipelining: false, connectTimeout: 5000 }
  return {
    id: JSON.stringify([host, port, socketPath, user, database, clientFlags]),
    open: () => new Plain({ config: configLike(connection.config, changes) }),
  }
}

/** Undefined for a command that runs no SQL. */
export function sentBy(command: Command): Sent | undefined {
  const { _queryOptions: query, _executeOptions: execute } = command
  if (query) return { sql: command.sql as string, options: query }
  const sql = command.statement?.query ?? command.sql
  return execute && { sql: sql as string, parameters: command.parameters ?? [], options: execute }
}

/** False while the session has NO_BACKSLASH_ESCAPES. */
export function escapesBackslashes(connection: Connection): boolean {
  return connection.escape('\\') !== "'\\'"
}

/** Analyses SQL that is short and only sets up the session. Gives undefined for any other. */
export function settingsIn(connection: Connection, { sql }: Sent): Analysis[] | undefined {
  if (sql.length > MAX_SETTING_LENGTH || !SETTING.test(sql)) return undefined
  const statements = statementsIn(connection, { sql })
  const settings = statements.flatMap((each) => (each.kind === 'setting' ? [each.analysis] : []))
  return settings.length === statements.length ? settings : undefined
}

export function statementsIn(connection: Connection, { sql }: Sent): Statement<Analysis>[] {
  return classify(sql, escapesBackslashes(connection))
}

/** Notes SQL that goes to the real connection. */
export function noteSent(connection: Connection, sent: Sent): void {
  const state = stateOf(connection)
  const analyses = settingsIn(connection, sent)
  if (!analyses && !asksForVersion(sent)) state.fresh = false
  if (!analyses || analyses.some(({ modes = {} }) => 'nextReadOnly' in modes)) return
  const uses = analyses.findLast((analysis) => analysis.uses)?.uses
  if (uses) state.database = uses
  if (analyses.every((analysis) => analysis.uses)) return
  // Settings that differ only in their values replace one another.
  const shape = sent.sql.replace(/=\s*('[^']*'|[\w.-]+)\s*(?=[,;]|$)/g, '=').toLowerCase()
  state.settings.delete(shape)
  if (state.settings.size < MAX_SETTINGS) state.settings.set(shape, { sql: sent.sql, parameters: sent.parameters })
}

/** ORMs ask this of a new connection, for whichever request made them open it. */
export function asksForVersion({ sql }: Sent): boolean {
  return sql.length < 50 && /^\s*select version\(\)( as \W?version\W?)?;?$/i.test(sql)
}

export interface Answer {
  rows: unknown
  fields?: unknown
}

/** Sends SQL, through `execute` if it has parameters and otherwise through `query`. */
export function ask(connection: Connection, { sql, parameters, options }: Sent): Promise<Answer> {
  return new Promise((resolve, reject) => {
    const done: Callback = (error, rows, fields) => (error ? reject(error) : resolve({ rows, fields }))
    const request = { ...options, sql, values: parameters, namedPlaceholders: false }
    if (parameters) connection.execute(request, done)
    else connection.query(request, done)
  })
}
