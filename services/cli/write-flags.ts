import {
  DEFAULT_REHEARSAL_MS,
  DEFAULT_TURN_MS,
  type RehearsalOptions,
} from '../../packages/gateway/writes/rehearsals.js'
import { DATABASE_URL } from '../../packages/journal/shared-database.js'
import type { Origin } from '../../packages/model/origin.js'
import { UsageError } from '../../packages/model/usage-error.js'
import { duration, optional, required, url, type Values } from './flags.js'

export const DATABASE_HELP = 'the database that legacy and the candidate share'
export const databaseUrl = url(DATABASE_URL, 'postgres://user:password@127.0.0.1/ledger')
export const databaseFlags = { database: optional('URL', `${DATABASE_HELP}, to verify writes`, databaseUrl) }

export const rehearsalFlags = {
  rehearsalTimeout: required('DURATION', 'the most that a rehearsal may take', duration, `${DEFAULT_REHEARSAL_MS}ms`),
  turnTimeout: required('DURATION', 'the most that a write waits for its turn', duration, `${DEFAULT_TURN_MS}ms`),
}

export function rehearsalOptions(flags: Values<typeof rehearsalFlags> & { candidate?: Origin }): RehearsalOptions {
  const { candidate, rehearsalTimeout: timeoutMs, turnTimeout: turnMs } = flags
  if (!candidate) throw new UsageError('--rehearse needs --candidate URL: the system that is to replace legacy.')
  if (timeoutMs < 100 || timeoutMs > 60_000) throw new UsageError('--rehearsal-timeout must be between 100ms and 60s')
  return { candidate, timeoutMs, turnMs }
}
