import pg from 'pg'
import { UNPARSED } from '../../database/postgres/connection.js'
import { sqlError } from '../../database/postgres/errors.js'
import type { StatementRunner } from '../../rehearsal/dialect.js'
import { classify } from '../../rehearsal/postgres/classify.js'
import { parameterTexts } from '../../rehearsal/reads.js'
import { unlessThrown } from '../../runtime/unless-thrown.js'
import { oneOrAll, SECOND_DATABASE } from '../adapter.js'
import type { RehearsalScope } from '../scope.js'
import { type PgBackend, type PgContext, pgContexts } from './backend.js'
import { stateOf } from './clients.js'
import type { Query, QueryConfig } from './query.js'

/** The parts of pg's `Result` that its types leave out. */
interface Result extends pg.QueryResult {
  addCommandComplete(message: { text: string }): void
  addFields(fields: pg.FieldDef[]): void
  parseRow(values: unknown[]): pg.QueryResultRow
}

/** Runs a query of the application's in the rehearsal, and gives what its own connection would have. */
export async function rehearseQuery(scope: RehearsalScope, client: pg.Client, query: Query): Promise<unknown> {
  const context = pgContexts.get(scope.rehearsal)
  if (!context) throw scope.rehearsal.stop(SECOND_DATABASE)
  const { rehearsal } = context
  if (query.submittable) {
    throw rehearsal.stop({ reason: 'unsupported', detail: 'a cursor, stream or Query object cannot be rehearsed' })
  }
  const { login, settings } = stateOf(client)
  context.login ??= login
  if (context.login.id !== login.id) throw rehearsal.stop(SECOND_DATABASE)
  const { config } = query
  const text = config.text ?? textNamed(context, client, config.name)
  if (config.name) context.named.set(config.name, text)
  if (config.values && !Array.isArray(config.values)) throw new Error('Query values must be an array')

  const connect = (): Promise<PgBackend> => context.connect(login)
  const execute = (sql: string, each: QueryConfig): Promise<Result[]> =>
    rehearsal.execute(client, sql, connect, (backend) => runnerOn(backend, client, each))
  if (!context.clients.has(client)) {
    context.clients.add(client)
    // One that fails here failed on the client's own connection too.
    for (const setting of settings.values()) {
      if (consistsOf(setting, 'setting')) execute(setting.text as string, setting).catch(() => {})
    }
  }
  if (config.values?.length && text.includes(';') && classify(text).length > 1) {
    throw sqlError('42601', 'cannot insert multiple commands into a prepared statement')
  }
  const results = await execute(text, config)
  return results.length > 0 ? oneOrAll(results) : emptyResult(client, config)
}

/** Whether the query parses, and all its statements are of this kind. */
export function consistsOf({ text = '' }: QueryConfig, kind: 'read' | 'setting'): boolean {
  return unlessThrown(() => classify(text))?.every((statement) => statement.kind === kind) ?? false
}

function textNamed(context: PgContext, client: pg.Client, name = ''): string {
  const text = context.named.get(name) ?? Reflect.get(client.connection, 'parsedStatements')[name]
  if (text === undefined) throw new Error('A query must have either text or the name of a prepared statement')
  return text
}

function emptyResult(client: pg.Client, { rowMode, types }: QueryConfig): Result {
  return Reflect.construct(pg.Result, [rowMode, types ?? client])
}

function runnerOn(backend: PgBackend, client: pg.Client, config: QueryConfig): StatementRunner<Result> {
  const { values = [], binary = Reflect.get(client, 'binary') } = config
  return {
    async send(text, hidden) {
      // In the extended protocol the server itself refuses a second statement, whatever the parser made of the text.
      const request = { text, values, binary: binary && values.length > 0, queryMode: 'extended', types: UNPARSED }
      const { command, rowCount, oid, fields, rows } = await backend.client.query({ ...request, rowMode: 'array' })
      const locators = hidden ? rows.map((row) => String(row.pop())) : []
      const result = Object.assign(emptyResult(client, config), { command, rowCount, oid })
      if (hidden !== 'only' && (fields.length > 0 || rows.length > 0)) {
        result.addFields(hidden ? fields.slice(0, -1) : fields)
        result.rows = rows.map((row) => result.parseRow(row))
      }
      return { result, rowCount: command === 'SELECT' ? 0 : (rowCount ?? 0), hidden: locators }
    },
    probe(sql, positions) {
      const picked = positions.map((position) => values[position])
      return backend.run(sql, picked)
    },
    parameter: (position) => parameterTexts(values[position]),
    answer(tag) {
      const result = emptyResult(client, config)
      result.addCommandComplete({ text: tag })
      return result
    },
  }
}
