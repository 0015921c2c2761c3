import { z } from 'zod'
import type { Origin } from '../../model/traffic/origin.js'
import { DEFAULT_PROXY_PORT } from '../../rehearsal/protocol/proxy-order.js'
import type { Keys } from '../../secret/keys.js'
import { libraryStage } from './library-target.js'
import { proxyStage } from './proxy-target.js'
import type { Stage } from './target.js'

export const DEFAULT_REHEARSAL_MS = 2000
export const DEFAULT_TURN_MS = 250
export const DEFAULT_DB_PROXY = `http://127.0.0.1:${DEFAULT_PROXY_PORT}`
export const probeSchema = z.string().regex(/^\/[!-~]*$/, 'must be a path such as /accounts/1')

/** What a gateway that is started for rehearsals is told. Plain data, so that it can go to a thread. */
export interface RehearsalOptions {
  candidate: Origin
  /** With it, `candidate` is a rehearsal-only instance that has no library. */
  dbProxy?: Origin
  probe?: string
  /** The most that a rehearsal may take. */
  timeoutMs?: number
  /** The most that a write waits for its turn. */
  turnMs?: number
}

export interface Rehearsals {
  stage: Stage
  /** The instance that only rehearses, if there is one. A write that it served would be lost. */
  rehearsalOnly?: Origin
  timeoutMs: number
  turnMs: number
}

export function rehearsalsOf(options: RehearsalOptions, keys: Keys): Rehearsals {
  const { candidate, dbProxy, probe, timeoutMs = DEFAULT_REHEARSAL_MS, turnMs = DEFAULT_TURN_MS } = options
  const stage = dbProxy
    ? proxyStage({ candidate, dbProxy, probe }, keys, timeoutMs)
    : libraryStage(candidate, keys, timeoutMs)
  return { stage, rehearsalOnly: dbProxy && candidate, timeoutMs, turnMs }
}
