import type { Statement } from '../../rehearsal/dialect.js'
import type { Analysis } from '../../rehearsal/mysql/classify.js'
import { sqlError } from '../../rehearsal/mysql/errors.js'
import { type Connection, type Sent, settingsIn, statementsIn, stateOf } from './connections.js'

const IN_TRANSACTION = 1

/** Sends SQL of the library's on the application's connection, and gives the server's status. */
export type SendInternal = (sql: string) => Promise<number>

/**
 * Runs a command of a replayed read on the application's own connection. The session is read-only for that long, which
 * also binds a procedure that commits, and any transaction that the command begins.
 */
export async function replayCommand(
  connection: Connection,
  sent: Sent,
  sendInternal: SendInternal,
  send: () => Promise<void>,
): Promise<void> {
  const state = stateOf(connection)
  const statements = statementsIn(connection, sent)
  if (statements.some(asksToWrite)) throw sqlError('read-only')
  const modes = [...state.settings.values()]
    .flatMap((setting) => settingsIn(connection, setting) ?? [])
    .map((analysis) => analysis.modes)
  const usual = modes.findLast((each) => each?.readOnly !== undefined)?.readOnly ? 'ONLY' : 'WRITE'
  const wasOpen = ((await sendInternal('SET SESSION TRANSACTION READ ONLY')) & IN_TRANSACTION) > 0
  try {
    // A connection that requests share may be in the middle of another's transaction, which cannot be made read-only.
    if (wasOpen && !state.replayBegun && statements.some(({ kind }) => kind === 'write')) throw sqlError('read-only')
    await send()
  } finally {
    const isOpen = ((await sendInternal(`SET SESSION TRANSACTION READ ${usual}`)) & IN_TRANSACTION) > 0
    const begins = statements.some(({ kind }) => kind === 'begin')
    state.replayBegun = isOpen && (begins || state.replayBegun)
    // Without autocommit, a mere SELECT would leave the next request in a read-only transaction.
    if (isOpen && !wasOpen && !begins) await sendInternal('COMMIT')
  }
}

function asksToWrite(statement: Statement<Analysis>): boolean {
  if (statement.kind === 'refused') return true
  if (statement.kind === 'begin') return statement.readOnly === false
  const { readOnly, nextReadOnly } = ('analysis' in statement && statement.analysis.modes) || {}
  return readOnly === false || nextReadOnly === false
}
