import { sqlError } from '../../../packages/database/postgres/errors.js'
import { frame } from '../../../packages/database/postgres/frames.js'
import { type Analysis, OWN_NAME } from '../../../packages/rehearsal/postgres/classify.js'
import { postgres } from '../../../packages/rehearsal/postgres/dialect.js'
import { inSavepoint } from '../../../packages/rehearsal/postgres/savepoint.js'
import { RehearsalStopped } from '../../../packages/rehearsal/stopped.js'
import { emulateTransactions, type OuterTransaction } from '../../../packages/rehearsal/transactions.js'
import { type Backend, bindFrame, EXECUTE, parseFrame, UNBOUND } from '../wire/backend.js'
import type { Channel, Route } from './route.js'
import { applySettings, differing, type Settings } from './settings.js'

// In one batch with the statement, which the server therefore skips if this fails.
const BEGIN = Buffer.concat([parseFrame('BEGIN READ ONLY', []), bindFrame(UNBOUND), EXECUTE])
const ROLLBACK = frame('Q', 'ROLLBACK')

/**
 * A client's own connection, for the times between rehearsals. A function can switch read-only mode off, so that is
 * not relied on: every statement runs in a transaction block, and every block ends in a rollback.
 */
export function readOnlyRoute(backend: Backend, startup: Settings): Route {
  const { run } = backend
  let applied = startup
  let inBlock = false
  const channel: Channel = {
    run,
    cancel: backend.cancel,
    ask: (...frames) => (inBlock ? backend.ask(...frames) : backend.ask(BEGIN, ...frames)),
  }

  /** After a failure here, nobody knows what state the connection is in. */
  async function control(sql: string): Promise<void> {
    await run(sql).catch(async (error) => {
      await backend.close()
      throw error
    })
  }

  const outer: OuterTransaction<Analysis> = {
    async runStatement(text, _analysis, runner) {
      if (inBlock) return (await inSavepoint(run, () => runner.send(text))).result
      const sent = runner.send(text)
      backend.ask(ROLLBACK).catch(backend.close)
      return (await sent).result
    },
    async savepoint(id) {
      await control(`${inBlock ? '' : 'BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;'} SAVEPOINT ${OWN_NAME}${id}`)
      inBlock = true
    },
    release: (id) => control(`RELEASE ${OWN_NAME}${id}`),
    rollbackTo: (id) => control(`ROLLBACK TO ${OWN_NAME}${id}`),
    checkCommit: async () => {},
    async endTransaction() {
      if (inBlock) await control('ROLLBACK')
      inBlock = false
    },
  }
  const transactions = emulateTransactions(postgres, outer)

  return {
    async execute(statement, settings, runner) {
      if (!inBlock && settings !== applied) {
        const names = differing(applied, settings)
        applied = settings
        if (names.length > 0) await applySettings(run, names, settings, false)
      }
      return transactions.execute(backend, statement, runner(channel)).catch((error) => {
        if (!(error instanceof RehearsalStopped)) throw error
        throw sqlError('0A000', `the proxy is read-only, and ${error.stop.detail}`)
      })
    },
    status: () => transactions.status(backend),
    isOver: () => false,
    close: () => void backend.close(),
  }
}
