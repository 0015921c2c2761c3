import type pg from 'pg'
import { sqlError } from '../../database/postgres/errors.js'
import type { Statement } from '../../rehearsal/dialect.js'
import { classify } from '../../rehearsal/postgres/classify.js'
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

  async function run(statement: Statement | undefined, query: QueryConfig | Submittable): Promise<unknown> {
    // The status is only known once the server has answered all that was sent.
    if (state.status === undefined || !Reflect.get(client, 'readyForQuery')) await send('')
    const idle = state.status === 'I'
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
      await send(idle ? 'COMMIT' : 'ROLLBACK TO understudy_replay; RELEASE understudy_replay')
    }
  }

  const statements = classify(config.text ?? '')
  const whole = submittable ?? { ...config, callback: undefined }
  const runsWhole = ({ kind }: Statement): boolean => kind === 'read' || kind === 'setting' || kind === 'write'
  if (statements.length <= 1 || statements.every(runsWhole)) return run(statements[0], whole)
  if (submittable) throw sqlError('25006', 'a replayed read may only read')
  const results: unknown[] = []
  for (const statement of statements) results.push(await run(statement, { ...whole, text: statement.text }))
  return oneOrAll(results)
}
