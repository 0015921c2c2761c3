import pg from 'pg'
import { Fields, type Frame, frame } from '../../../packages/database/postgres/frames.js'
import { RehearsalStopped } from '../../../packages/rehearsal/stopped.js'

/** An error that reaches the client as the server sent it. Without a `code`, a rehearsal does not take it for its own. */
export class ServerError extends Error {
  constructor(
    readonly frame: Frame,
    message: string,
    readonly code?: string,
  ) {
    super(message)
  }
}

/** Reads an ErrorResponse. */
export function serverError(response: Frame): ServerError {
  const fields = new Fields(response)
  const said = new Map<string, string>()
  for (let key = fields.char(); key !== '\0'; key = fields.char()) said.set(key, fields.string())
  return new ServerError(response, said.get('M') ?? '', said.get('C'))
}

/** The ErrorResponse that tells a client of `error`. */
export function errorFrame(error: unknown, severity: 'ERROR' | 'FATAL' = 'ERROR'): Frame {
  if (error instanceof ServerError && severity === 'ERROR') return error.frame
  return frame('E', `S${severity}`, `V${severity}`, `C${codeOf(error)}`, `M${(error as Error).message}`, '')
}

function codeOf(error: unknown): string {
  if (error instanceof RehearsalStopped) return /^un/.test(error.stop.reason) ? '0A000' : '40000'
  return (error instanceof pg.DatabaseError || error instanceof ServerError ? error.code : undefined) ?? 'XX000'
}
