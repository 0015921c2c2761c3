import { isDeepStrictEqual } from 'node:util'
import {
  DEFAULT_DB_PROXY,
  DEFAULT_REHEARSAL_MS,
  DEFAULT_TURN_MS,
  probeSchema,
  type RehearsalOptions,
} from '../../../packages/gateway/writes/rehearsals.js'
import { DATABASE_URL } from '../../../packages/journal/shared-database.js'
import { type Origin, parseOrigin } from '../../../packages/model/traffic/origin.js'
import { UsageError } from '../../../packages/runtime/usage-error.js'
import { checked, duration, optional, required, toggle, url, type Values } from './flags.js'

export const DATABASE_HELP = 'the database that legacy and the candidate share'
export const databaseUrl = url(DATABASE_URL, 'postgres://user:password@127.0.0.1/ledger')
export const databaseFlags = { database: optional('URL', `${DATABASE_HELP}, to verify writes`, databaseUrl) }

export const rehearseFlags = {
  rehearse: toggle('rehearse the writes of APIs in the mode write; for development and staging'),
}

export const rehearsalFlags = {
  rehearsalCandidate: optional(
    'URL',
    'a second instance with the library, to rehearse instead of --candidate',
    parseOrigin,
  ),
  rehearsalUrl: optional('URL', 'a rehearsal-only instance of the candidate, under understudy isolate', parseOrigin),
  dbProxy: required('URL', 'its database proxy', parseOrigin, DEFAULT_DB_PROXY),
  rehearsalContained: toggle('you have contained that instance by other means, such as a network policy'),
  rehearsalProbe: optional('PATH', "a GET that queries the database, instead of a client's", checked(probeSchema)),
  rehearsalTimeout: required('DURATION', 'the most that a rehearsal may take', duration, `${DEFAULT_REHEARSAL_MS}ms`),
  turnTimeout: required('DURATION', 'the most that a write waits for its turn', duration, `${DEFAULT_TURN_MS}ms`),
}

/** Undefined unless `switchedOn`. `switchName` is the flag that does that, for errors. */
export function rehearsalOptions(
  flags: Values<typeof rehearsalFlags> & { candidate?: Origin; legacy: Origin },
  switchedOn: boolean,
  switchName: string,
): RehearsalOptions | undefined {
  const { rehearsalCandidate, candidate: given, rehearsalUrl, dbProxy } = flags
  const candidate = rehearsalCandidate ?? given
  const { rehearsalProbe: probe, rehearsalTimeout: timeoutMs, turnTimeout: turnMs } = flags
  if (rehearsalUrl && rehearsalCandidate)
    throw new UsageError('Give --rehearsal-url or --rehearsal-candidate, not both.')
  const instance = rehearsalUrl ?? rehearsalCandidate
  const instanceFlag = rehearsalUrl ? '--rehearsal-url' : '--rehearsal-candidate'
  if (instance && !switchedOn) throw new UsageError(`${instanceFlag} needs ${switchName}, or nothing is rehearsed.`)
  if (!switchedOn) return undefined
  if (timeoutMs < 100 || timeoutMs > 60_000) throw new UsageError('--rehearsal-timeout must be between 100ms and 60s')
  if (isDeepStrictEqual(instance, flags.legacy)) throw new UsageError(`${instanceFlag} must not be --legacy.`)
  if (rehearsalUrl)
    return { candidate: rehearsalUrl, dbProxy, contained: flags.rehearsalContained, probe, timeoutMs, turnMs }
  if (candidate) return { candidate, timeoutMs, turnMs }
  throw new UsageError('--rehearse needs --candidate URL, the system that is to replace legacy, or --rehearsal-url.')
}
