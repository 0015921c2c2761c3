import { emptySchemaCache, type SchemaCache } from '../../database/mysql/catalogue.js'
import { AS_TEXT, runWith } from '../../database/mysql/connection.js'
import { HAS_NATIVE_FOREIGN_KEYS } from '../../database/mysql/schema-parts.js'
import type { Backend } from '../../rehearsal/rehearsal.js'
import { withDeadline } from '../../runtime/deadline.js'
import { entryOf } from '../../runtime/maps.js'
import { unscoped } from '../scope.js'
import { type Answer, ask, type Connection, configLike, type Login, ownConnections, type Sent } from './connections.js'

const IDLE_MS = 30_000
const CLOSE_WAIT_MS = 500

export interface MysqlBackend extends Backend {
  connection: Connection
  /** `like` is the connection whose options for results and parameters apply. */
  send(sent: Sent, like?: Connection): Promise<Answer>
}

export interface MysqlBackends {
  connect(login: Login): Promise<MysqlBackend>
  cacheOf(login: Login): SchemaCache
  close(): Promise<void>
}

/** Opens connections for rehearsals, and keeps one for the next rehearsal of each login. */
export function mysqlBackends(): MysqlBackends {
  const spare = new Map<string, { connection: Connection; clean: Promise<boolean>; timer: NodeJS.Timeout }>()
  const caches = new Map<string, SchemaCache>()

  async function take(id: string): Promise<Connection | undefined> {
    const kept = spare.get(id)
    if (!kept) return undefined
    clearTimeout(kept.timer)
    spare.delete(id)
    kept.connection.stream.ref()
    if ((await kept.clean) && !kept.connection.stream.destroyed) return kept.connection
    kept.connection.stream.destroy()
    return undefined
  }

  const closeSpare = async (id: string): Promise<void> => (await take(id))?.end(() => {})

  async function connect(login: Login): Promise<MysqlBackend> {
    const connection = (await take(login.id)) ?? open(login)
    const { charsetNumber } = connection.config
    let running = 0
    let released = false

    async function send(sent: Sent, like?: Connection): Promise<Answer> {
      if (released) throw new Error('This rehearsal is over, so its query was not run')
      const own = connection.config
      // The SQL is formatted already.
      connection.config = configLike(like?.config ?? own, {
        charsetNumber: own.charsetNumber,
        queryFormat: (sql: string) => sql,
        pipelining: false,
      })
      running++
      return unscoped(() => ask(connection, sent)).finally(() => {
        running--
        connection.config = configLike(own, { charsetNumber: connection.config.charsetNumber })
      })
    }

    async function release(reusable: boolean): Promise<void> {
      released = true
      connection.config.charsetNumber = charsetNumber
      if (!reusable || spare.has(login.id)) return hangUp(connection, running > 0 ? login : undefined)
      connection.stream.unref()
      const timer = setTimeout(closeSpare, IDLE_MS, login.id).unref()
      spare.set(login.id, { connection, clean: resetForReuse(connection), timer })
    }

    return {
      connection,
      send,
      run: runWith(async ({ sql, ...options }) => (await send({ sql, options })).rows),
      release: (reusable) => unscoped(() => release(reusable)),
    }
  }

  return {
    connect: (login) => unscoped(() => connect(login)),
    cacheOf: ({ id }) => entryOf(caches, id, emptySchemaCache),
    async close() {
      await Promise.all([...spare.keys()].map(closeSpare))
    },
  }
}

/** Opens a connection. If that fails, its first query reports the error. */
function open(login: Login): Connection {
  const connection = login.open().on('error', () => {})
  ownConnections.add(connection)
  return connection
}

/** Logging in again rolls back, and drops locks, variables, temporary tables and prepared statements. */
function reset(connection: Connection): Promise<boolean> {
  return new Promise((resolve) => connection.changeUser({}, (error) => resolve(!error)))
}

/** After a reset, MySQL 9.6 may handle foreign keys differently than on the applications' connections. */
async function resetForReuse(connection: Connection): Promise<boolean> {
  if (!(await reset(connection))) return false
  const answer = await ask(connection, { sql: `SELECT ${HAS_NATIVE_FOREIGN_KEYS}`, options: AS_TEXT }).catch(() => {})
  return String(answer?.rows) === '1'
}

/** The server does not notice a closed socket during a statement, so `login` is used to interrupt that first. */
async function hangUp(connection: Connection, login?: Login): Promise<void> {
  const other = login && connection.threadId ? open(login) : undefined
  if (other) ask(other, { sql: `KILL QUERY ${connection.threadId}` }).catch(() => {})
  const done = await withDeadline(CLOSE_WAIT_MS, 'MySQL', reset(connection)).catch(() => false)
  other?.end(() => {})
  if (done) connection.end(() => {})
  else connection.stream.destroy()
}
