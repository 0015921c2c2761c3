import { hash } from 'node:crypto'
import type { Difference } from './difference.js'
import type { Example } from './example.js'
import type { Reason, Verdict } from './verdict.js'

/** More than this in one API are counted together, in one finding at `$`. */
export const MAX_FINDINGS_PER_API = 500
export const EXAMPLES_PER_FINDING = 5

/** A finding that an exchange showed. It holds no captured value. */
export interface Sighting extends Pick<Difference, 'kind' | 'place' | 'suggestion'> {
  /** Legacy differs from itself here, so this does not speak against the candidate. */
  noise: boolean
}

/** How `count` requests of one API ended. A negative count takes an earlier outcome back. */
export interface Outcome {
  api: { id: string; name: string }
  at: number
  verdict: Verdict
  reason?: Reason
  count: number
  /** Present if the candidate answered. */
  answer?: { build: string; legacyMs?: number; candidateMs: number }
  sightings?: Sighting[]
  example?: KeptExample
  /** The id of a provisional example to delete. */
  withdraws?: string
}

export interface KeptExample {
  id: string
  /** Tells requests apart, so that a finding's examples are not all of one. */
  requestKey: string
  /** A retry may yet withdraw it, so it does not displace a settled example. */
  provisional: boolean
  content: Example
}

export function findingId(apiId: string, { kind, place, noise }: Sighting): string {
  return hash('sha256', `${apiId} ${noise} ${kind} ${place}`).slice(0, 16)
}
