import { errnoOf } from '../../database/mysql/connection.js'
import type { Stop } from '../../model/writes/prediction.js'

const ERRORS = {
  'no-savepoint': [1305, 'ER_SP_DOES_NOT_EXIST', '42000', 'SAVEPOINT does not exist'],
  'read-only': [
    1792,
    'ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION',
    '25006',
    'Cannot execute statement in a READ ONLY transaction',
  ],
  'several-statements': [
    1064,
    'ER_PARSE_ERROR',
    '42000',
    'You have an error in your SQL syntax; only one statement may be sent at a time',
  ],
} as const

const STOPS: [errnos: number[], stop: Stop][] = [
  [[1020, 1205, 1213, 1412, 1614], { reason: 'rival', detail: 'another transaction changed or held a row or table' }],
  [[1317, 1969, 3024], { reason: 'deadline', detail: 'the database ended the rehearsal at its deadline' }],
  [[1399, 1400], { reason: 'procedure-commits', detail: 'a procedure tried to end the transaction' }],
]

/** An error as mysql2 would report it. */
export function sqlError(kind: keyof typeof ERRORS): Error {
  const [errno, code, sqlState, sqlMessage] = ERRORS[kind]
  return Object.assign(new Error(sqlMessage), { errno, code, sqlState, sqlMessage })
}

export function stopFor(error: unknown): Stop | undefined {
  const errno = errnoOf(error) ?? 0
  if ((error as { fatal?: boolean }).fatal || [1021, 1053, 1114, 1927, 4031].includes(errno)) {
    return { reason: 'database-failed', detail: 'the database ended the session or ran out of room' }
  }
  return STOPS.find(([errnos]) => errnos.includes(errno))?.[1]
}
