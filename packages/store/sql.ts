/** Runs one statement in the open transaction, and gives its rows. Times in them are ISO 8601 texts. */
export type Sql = <Row extends object = object>(text: string, values?: unknown[]) => Promise<Row[]>

// The server ends a transaction that idles with a lock.
const IDLE_LIMIT = `set local idle_in_transaction_session_timeout = '10s'`
// Its name must be the same in every version.
const WRITE_LOCK = `select pg_advisory_xact_lock(hashtext('understudy books'))`

/** Takes the lock that every change of counts, findings or settings holds until it commits, which rules out deadlocks. */
export async function lockForWriting(sql: Sql): Promise<void> {
  await sql(`${IDLE_LIMIT}; ${WRITE_LOCK}`)
}

/**
 * Takes the same lock for a verifier, as the first step of its transaction. Verifiers queue on another lock before it,
 * so that a change of settings, such as a rollback, waits for one of them and not for all.
 */
export async function lockForRecording(sql: Sql): Promise<void> {
  await sql(`${IDLE_LIMIT}; select pg_advisory_xact_lock(hashtext('understudy verifiers')); ${WRITE_LOCK}`)
}

/** Why the store refused a value, if that is what `error` says. Trying again would not help. */
export function whyUnstorable(error: unknown): string | undefined {
  const { code = '' } = error as { code?: string }
  if (/^(?:22P05|22021|22P02)$/.test(code)) return 'A text holds NUL or half a character.'
  // PostgreSQL's classes for bad data, broken constraints and values past its limits.
  return /^(?:22|23|54)\w{3}$/.test(code) ? `The store refuses a value (SQLSTATE ${code}).` : undefined
}
