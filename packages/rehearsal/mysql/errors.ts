import { errnoOf } from '../../database/mysql/connection.js'
import type { Stop } from '../../model/writes/prediction.js'

const READ_ONLY = 'Cannot execute statement in a READ ONLY transaction'
const SEVERAL = 'You have an error in your SQL syntax; only one statement may be sent at a time'
const ERRORS = {
  'no-savepoint': [1305, 'ER_SP_DOES_NOT_EXIST', '42000', 'SAVEPOINT does not exist'],
  'read-only': [1792, 'ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION', '25006', READ_ONLY],
  'several-statements': [1064, 'ER_PARSE_ERROR', '42000', SEVERAL],
} as const

const TEMPORARY_TABLE =
  "a temporary table needs SESSION_VARIABLES_ADMIN for the candidate's user, or xa_detach_on_prepare = OFF on the server"

const STOPS: [errnos: number[], stop: Stop][] = [
  [[1020, 1205, 1213, 1412, 1614], { reason: 'rival', detail: 'another transaction changed or held a row or table' }],
  [[1317, 1969, 3024], { reason: 'deadline', detail: 'the database ended the rehearsal at its deadline' }],
  [[1399, 1400], { reason: 'procedure-commits', detail: 'a procedure tried to end the transaction' }],
  [[4091], { reason: 'unsupported', detail: TEMPORARY_TABLE }],
]

/** An error as mysql2 would report it. */
export function sqlError(kind: keyof typeof ERRORS): Error {
  const [errno, code, sqlState, sqlMessage] = ERRORS[kind]
  return Object.assign(new Error(sqlMessage), { errno, code, sqlState, sqlMessage })
}

/** Why a rehearsal must stop after `error`, or undefined if the application is to handle it. */
export function stopFor(error: unknown): Stop | undefined {
  const errno = errnoOf(error) ?? 0
  if ((error as { fatal?: boolean }).fatal || [1021, 1053, 1114, 1927, 4031].includes(errno)) {
    return { reason: 'database-failed', detail: 'the database ended the session or ran out of room' }
  }
  return STOPS.find(([errnos]) => errnos.includes(errno))?.[1]
}
