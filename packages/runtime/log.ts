/** The part of a pino logger that libraries use. Captured values never go into it. */
export interface Log {
  info(fields: object, message: string): void
  warn(fields: object, message: string): void
  error(fields: object, message: string): void
}

export interface OutageLog {
  /** Logs the first failure of an outage. Give it only errors that cannot hold captured values. */
  failed(error: unknown): void
  /** Logs the end of an outage, if there was one. */
  recovered(): void
  failing(): boolean
}

/** Two lines per outage of `activity`, however many attempts fail. */
export function outageLog(log: Log, activity: string, fields: object = {}): OutageLog {
  let since: number | undefined
  return {
    failing: () => since !== undefined,
    failed(error) {
      if (since !== undefined) return
      since = Date.now()
      log.error({ ...fields, cause: causeOf(error) }, `${activity} fails, and is tried again until it works`)
    },
    recovered() {
      if (since === undefined) return
      log.info({ ...fields, outageMs: Date.now() - since }, `${activity} works again`)
      since = undefined
    },
  }
}

/** Only the message: a client library's error object can carry a command's arguments or a password. */
export function causeOf(error: unknown): string {
  if (error instanceof AggregateError) return error.errors.map(causeOf).join('; ')
  return error instanceof Error ? error.message : String(error)
}
