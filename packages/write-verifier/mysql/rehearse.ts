import { AS_TEXT } from '../../database/mysql/connection.js'
import type { TextRow } from '../../database/run.js'
import type { StatementRunner } from '../../rehearsal/dialect.js'
import { type MysqlDialect, type Session, spellOut } from '../../rehearsal/mysql/dialect.js'
import { sqlError } from '../../rehearsal/mysql/errors.js'
import { parameterTexts } from '../../rehearsal/reads.js'
import type { Rehearsal } from '../../rehearsal/rehearsal.js'
import { oneOrAll, SECOND_DATABASE } from '../adapter.js'
import type { MysqlBackend } from './backend.js'
import {
  type Answer,
  type Command,
  type Connection,
  escapesBackslashes,
  type Login,
  type Sent,
  stateOf,
} from './connections.js'

const STATUS = { inTransaction: 1, autocommit: 2, moreResults: 8, inReadOnlyTransaction: 0x2000 }
const MULTI_STATEMENTS = 0x10000
const OK = { fieldCount: 0, affectedRows: 0, insertId: 0, info: '' }

/** What the mysql2 adapter keeps for one rehearsal. */
export interface MysqlContext {
  rehearsal: Rehearsal<MysqlBackend>
  dialect: MysqlDialect
  connect(login: Login): Promise<MysqlBackend>
  /** The login of its first query. */
  login?: Login
  /** The connections whose session settings it has taken over. */
  sessions: WeakMap<Connection, Session>
  /** Commands that have not ended. Some wait for their connection, where the rehearsal cannot see them. */
  underWay: Set<Promise<unknown>>
}

interface Header {
  affectedRows: number
  serverStatus: number
}

/** One result set, or the header of a statement that gave none. */
export type Result = { rows: unknown[]; fields: unknown[] } | { rows: Header; fields?: undefined }

/** Runs SQL of the application's in the rehearsal, and gives the results that its own connection would have. */
export async function rehearseSql(
  context: MysqlContext,
  connection: Connection,
  login: Login,
  sent: Sent,
): Promise<Result[]> {
  const { rehearsal, dialect, sessions } = context
  context.login ??= login
  if (context.login.id !== login.id) throw rehearsal.stop(SECOND_DATABASE)
  if (!sessions.has(connection)) {
    sessions.set(connection, {})
    // One that fails here failed on the connection itself too.
    for (const setting of stateOf(connection).settings.values())
      await rehearseSql(context, connection, login, setting).catch(() => {})
  }
  const session = sessions.get(connection) as Session
  const statements = dialect.split(sent.sql, escapesBackslashes(connection))
  const mayBeSeveral = !sent.parameters && Number(connection.config.clientFlags) & MULTI_STATEMENTS
  if (statements.length > 1 && !mayBeSeveral && statements[0]?.kind !== 'refused') throw sqlError('several-statements')

  const results: Result[] = []
  for (const statement of statements) {
    let last: Result[] = []
    for (const text of spellOut(session, statement)) {
      const runner = (backend: MysqlBackend): StatementRunner<Result[]> =>
        runnerOn(context, backend, connection, text === statement.text ? sent : { sql: text })
      last = (await rehearsal.execute(connection, text, () => context.connect(login), runner)).flat()
    }
    const status =
      (session.inTransaction ? STATUS.inTransaction : 0) | (session.autocommit === false ? 0 : STATUS.autocommit)
    for (const { rows, fields } of last) {
      if (fields) continue
      rows.serverStatus &= ~(STATUS.inTransaction | STATUS.autocommit | STATUS.inReadOnlyTransaction)
      rows.serverStatus |= status | (statement === statements.at(-1) ? 0 : STATUS.moreResults)
    }
    results.push(...last)
  }
  return results
}

function runnerOn(
  { rehearsal }: MysqlContext,
  backend: MysqlBackend,
  connection: Connection,
  sent: Sent,
): StatementRunner<Result[]> {
  const { parameters } = sent
  return {
    async send(sql) {
      // mysql2 would go on with a statement that timed out, while the rehearsal has a deadline of its own.
      const results = resultsIn(
        await backend.send({ sql, parameters, options: { ...sent.options, timeout: undefined } }, connection),
      )
      if (escapesBackslashes(backend.connection) !== escapesBackslashes(connection) && !/^\s*set\b/i.test(sql)) {
        throw rehearsal.stop({ reason: 'unsupported', detail: 'NO_BACKSLASH_ESCAPES was changed during the request' })
      }
      const { rows, fields } = results.at(-1) as Result
      return { result: results, rowCount: fields ? rows.length : rows.affectedRows, hidden: [] }
    },
    async probe(sql, positions) {
      if (positions.length === 0) return backend.run(sql)
      const picked = positions.map((position) => parameters?.[position])
      const options = { ...AS_TEXT, typeCast: true }
      const { rows } = await backend.send({ sql, parameters: picked, options }, connection)
      return (rows as unknown[][]).map((row): TextRow => row.map((value) => (value === null ? null : String(value))))
    },
    parameter: (position) => parameterTexts(parameters?.[position]),
    answer: () => [{ rows: { ...OK, serverStatus: 0, warningStatus: 0, changedRows: 0 } }],
  }
}

/** mysql2 gives lists only where there are several results, as from a CALL. */
function resultsIn({ rows, fields }: Answer): Result[] {
  const several = Array.isArray(fields) && fields.some((each) => each === undefined || Array.isArray(each))
  return (
    several ? fields.map((each, i) => ({ rows: (rows as unknown[])[i], fields: each })) : [{ rows, fields }]
  ) as Result[]
}

/** Ends a command that was never sent as mysql2 would have, through its callback or else its events. */
export function complete(command: Command, outcome: Result[] | Error): void {
  if (outcome instanceof Error) {
    if (command.onResult) command.onResult(outcome)
    else command.emit('error', outcome)
    command.emit('end')
    return
  }
  for (const [i, { rows, fields }] of command.onResult ? [] : outcome.entries()) {
    command.emit('fields', fields)
    for (const row of fields ? rows : [rows]) command.emit('result', row, fields && i)
  }
  command.emit('end')
  command.onResult?.(null, oneOrAll(outcome.map(({ rows }) => rows)), oneOrAll(outcome.map(({ fields }) => fields)))
}
