import { z } from 'zod'
import type { Origin } from '../../model/traffic/origin.js'
import { DEFAULT_PROXY_PORT } from '../../rehearsal/protocol/proxy-command.js'
import type { Keys } from '../../secret/keys.js'
import { libraryTarget } from './library-target.js'
import { proxyTarget } from './proxy-target.js'
import type { RehearsalTarget } from './target.js'

export const DEFAULT_REHEARSAL_MS = 2000
export const DEFAULT_TURN_MS = 250
export const DEFAULT_DB_PROXY = `http://127.0.0.1:${DEFAULT_PROXY_PORT}`
export const probeSchema = z.string().regex(/^\/[!-~]*$/, 'must be a path such as /accounts/1')

/** A gateway's options for rehearsals. They are plain data, so that they can be passed to a thread. */
export interface RehearsalOptions {
  candidate: Origin
  /** With it, `candidate` is a rehearsal-only instance that has no library. */
  dbProxy?: Origin
  /** The operator has contained that instance, so it need not run under `understudy isolate`. */
  contained?: boolean
  probe?: string
  /** The most that a rehearsal may take. */
  timeoutMs?: number
  /** The most that a write waits for the write lock. */
  turnMs?: number
}

export interface Rehearsals {
  target: RehearsalTarget
  /** The instance that only rehearses, if there is one. A write that it served would be lost. */
  rehearsalOnly?: Origin
  timeoutMs: number
  turnMs: number
}

/** Applies the defaults, and picks the target: the proxy if `dbProxy` is given, and otherwise the library. */
export function rehearsalsOf(options: RehearsalOptions, keys: Keys): Rehearsals {
  const { candidate, dbProxy, contained, probe, timeoutMs = DEFAULT_REHEARSAL_MS, turnMs = DEFAULT_TURN_MS } = options
  const target = dbProxy
    ? proxyTarget({ candidate, dbProxy, contained, probe }, keys, timeoutMs)
    : libraryTarget(candidate, keys, timeoutMs)
  return { target, rehearsalOnly: dbProxy && candidate, timeoutMs, turnMs }
}
