import pg from 'pg'

/** An error as the server would report it. */
export function sqlError(code: string, message: string): Error {
  return Object.assign(new pg.DatabaseError(message, 0, 'error'), { severity: 'ERROR', code })
}
