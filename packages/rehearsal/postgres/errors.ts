import { sqlError } from '../../database/postgres/errors.js'
import type { Stop } from '../../model/writes/prediction.js'
import type { SqlFault } from '../dialect.js'

const FAULTS: Record<SqlFault, [code: string, message: string]> = {
  'in-failed-transaction': ['25P02', 'current transaction is aborted, commands ignored until end of transaction block'],
  'no-transaction': ['25P01', 'this statement can only be used in transaction blocks'],
  'no-savepoint': ['3B001', 'savepoint does not exist'],
}

/** A pooler hands a connection from one client to the next, so it cannot keep the options that make one read-only. */
export const POOLED: Stop = {
  reason: 'unsafe-database',
  detail:
    'a pooler such as PgBouncer does not pass on the options that a rehearsal needs; connect to PostgreSQL directly',
}

const STOPS: [codes: RegExp, stop: Stop][] = [
  [/^(40001|40P01|55P03)$/, { reason: 'rival', detail: 'another transaction changed or held a row' }],
  [/^(57014|25P03)$/, { reason: 'deadline', detail: 'the database ended the rehearsal at its deadline' }],
  [/^2D000$/, { reason: 'procedure-commits', detail: 'a procedure or DO block tried to end the transaction' }],
  [/^25001$/, { reason: 'unsupported', detail: 'a statement needs a transaction of its own' }],
  [/^(57P|53|08(?!P01))/, { reason: 'database-failed', detail: 'the database ended the session or ran out of room' }],
]

/** Whether this is how PgBouncer refuses the options of a rehearsal's connection. */
export function isRefusedByPooler(error: unknown): boolean {
  const { code, message } = error as { code?: string; message: string }
  return code === '08P01' && message.startsWith('unsupported startup parameter')
}

export function faultError(fault: SqlFault): Error {
  return sqlError(...FAULTS[fault])
}

/** Why a rehearsal must stop after `error`, or undefined if the application is to handle it. */
export function stopFor(error: unknown): Stop | undefined {
  if (isRefusedByPooler(error)) return POOLED
  const { code = '' } = error as { code?: string }
  return STOPS.find(([codes]) => codes.test(code))?.[1]
}
