import type { SchemaCache } from '../../database/mysql/catalogue.js'
import type { Dialect, Statement } from '../dialect.js'
import { type Analysis, classify, type TransactionModes } from './classify.js'
import { sqlError, stopFor } from './errors.js'
import { beginTransaction } from './transaction.js'

export interface MysqlDialect extends Dialect<Analysis> {
  /** Each statement that it gives is remembered by its text, for when the rehearsal asks. */
  split(text: string, backslashEscapes: boolean): Statement<Analysis>[]
}

/** The dialect for one rehearsal. `cache` gives the schema cache of the rehearsal's login. */
export function mysqlDialect(cache: () => SchemaCache): MysqlDialect {
  const known = new Map<string, Statement<Analysis>[]>()
  return {
    split(text, backslashEscapes) {
      const statements = classify(text, backslashEscapes)
      for (const statement of statements) known.set(statement.text, [statement])
      return statements
    },
    parse: (text) => known.get(text) ?? classify(text),
    open: (run, limits) => beginTransaction(run, limits, cache()),
    error: () => sqlError('no-savepoint'),
    survivesErrors: true,
    stopFor,
  }
}

/** One connection of the application's, as the server would know it. */
export interface Session extends TransactionModes {
  inTransaction?: boolean
}

/**
 * MySQL begins and ends transactions implicitly. Gives the statements that spell that out, the last of which answers
 * for `statement`, and notes where they leave the session.
 */
export function spellOut(session: Session, statement: Statement<Analysis>): string[] {
  const { inTransaction, autocommit = true } = session
  const begin = (readOnly = session.nextReadOnly ?? session.readOnly): string => {
    Object.assign(session, { inTransaction: true, nextReadOnly: undefined })
    return `START TRANSACTION${readOnly ? ' READ ONLY' : ''}`
  }
  switch (statement.kind) {
    case 'begin':
      return [...(inTransaction ? ['COMMIT'] : []), begin(statement.readOnly)]
    case 'commit':
    case 'rollback':
      if (statement.chain && !inTransaction) return [begin()]
      session.inTransaction = statement.chain
      return [statement.text]
    case 'setting': {
      Object.assign(session, statement.analysis.modes)
      const commits = inTransaction && !autocommit && session.autocommit
      if (commits) session.inTransaction = false
      return [...(commits ? ['COMMIT'] : []), statement.text]
    }
  }
  if (inTransaction) return [statement.text]
  if (!autocommit) return [begin(), statement.text]
  const readOnly = session.nextReadOnly ?? session.readOnly
  session.nextReadOnly = undefined
  if (readOnly && statement.kind === 'write' && statement.analysis.dml) throw sqlError('read-only')
  // A savepoint lasts no longer than its own statement here.
  return [statement.kind === 'savepoint' ? 'DO 0' : statement.text]
}
