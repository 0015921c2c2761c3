import type pg from 'pg'
import { sqlError } from '../../database/postgres/errors.js'
import type { Statement } from '../../rehearsal/dialect.js'
import { type Analysis, classify } from '../../rehearsal/postgres/classify.js'
import { oneOrAll } from '../adapter.js'
import { stateOf } from './clients.js'
import type { Query, QueryConfig, Submittable } from './query.js'

type Send = (query: string | QueryConfig | Submittable) => unknown

/** The clients that are in a transaction which a replay began. */
const begun = new WeakSet<pg.Client>()

/**
 * Runs a query of a replayed read on the application's own connection, read-only. Nothing is set on the session, so
 * the next request finds the connection as it was, even behind a pooler.
 */
export async function replayQuery(client: pg.Client, { config, submittable }: Query, send: Send): Promise<unknown> {
  const state = stateOf(client)
  if (state.status === undefined) {
    client.connection.on('readyForQuery', ({ status }) => {
      state.status = status
      if (status === 'I') begun.delete(client)
    })
  }

  async function run(statement: Statement<Analysis> | undefined, query: QueryConfig | Submittable): Promise<unknown> {
    // The status is only known once the server has answered all that was sent.
    if (state.status === undefined || !Reflect.get(client, 'readyForQuery')) await send('')
    const idle = state.status === 'I'
    // A read-only transaction may notify.
    if (statement?.kind === 'write' && notifies(statement)) throw sqlError('25006', 'a replayed read may only read')
    switch (statement?.kind) {
      case 'refused':
        throw sqlError('25006', 'a replayed read may only read')
      case 'begin': {
        const result = await send(query)
        if (idle) {
          await send('SET TRANSACTION READ ONLY')
          begun.add(client)
        }
        return result
      }
      case 'characteristics':
        return send(statement.readOnly === false ? 'SET TRANSACTION READ ONLY' : query)
      case 'commit':
      case 'rollback':
      case 'savepoint':
      case 'release':
      case 'rollback-to':
        return send(query)
    }
    if (begun.has(client)) return send(query)
    // A client that requests share may be in the middle of another's transaction.
    await send(idle ? 'BEGIN READ ONLY' : 'SAVEPOINT understudy_replay; SET TRANSACTION READ ONLY')
    try {
      return await send(query)
    } finally {
      await send(idle ? ending(statement) : 'ROLLBACK TO understudy_replay; RELEASE understudy_replay')
    }
  }

  const statements = classify(config.text ?? '')
  const whole = submittable ?? { ...config, callback: undefined }
  const runsWhole = (each: Statement<Analysis>): boolean => 'analysis' in each && !notifies(each)
  if (statements.length <= 1 || statements.every(runsWhole))
    return run(
      statements.find(({ kind }) => kind === 'setting') ??
        statements.find(({ kind }) => kind === 'write') ??
        statements[0],
      whole,
    )
  if (submittable) throw sqlError('25006', 'a replayed read may only read')
  const results: unknown[] = []
  for (const statement of statements) results.push(await run(statement, { ...whole, text: statement.text }))
  return oneOrAll(results)
}

function notifies({ text, analysis }: { text: string; analysis: Analysis }): boolean {
  return /^\s*notify\b/i.test(text) || analysis.routines.includes('pg_notify')
}

/** A routine may have notified, which only a rollback takes back. A commit keeps settings and cursors. */
function ending(statement: Statement<Analysis> | undefined): string {
  if (statement?.kind !== 'write') return 'COMMIT'
  const { routines, sessionSettings } = statement.analysis
  return routines.length > 0 && sessionSettings.length === 0 ? 'ROLLBACK' : 'COMMIT'
}
