import { hash } from 'node:crypto'
import type { Difference } from './difference.js'
import type { Example, KeptObservation, KeptRequest } from './example.js'
import type { Reason, Verdict } from './verdict.js'

/** More than this in one API are counted together, in one finding at `$`. */
export const MAX_FINDINGS_PER_API = 500
export const EXAMPLES_PER_FINDING = 5
export const SAMPLES_PER_API = 40

/** A finding that an exchange showed. It holds no captured value. */
export interface Sighting extends Pick<Difference, 'kind' | 'place' | 'suggestion' | 'rule'> {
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
  /** If legacy's answer was a success, 32 bits that tell the request from others. Only then does an agreement count. */
  success?: number
  /** 32 bits that tell that answer from others. */
  answerKey?: number
  /** The `waiverKey` of each waiver that an agreement rests on. Absent if one of them is broad. */
  waivers?: string[]
  /** The reason can count against the candidate, but had another cause here. */
  excused?: boolean
  /** The build that served a client after cutover, if its answer was not compared. */
  build?: string
  sightings?: Sighting[]
  example?: KeptExample
  sample?: KeptSample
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

/** A masked exchange that matched, with which the examples of its API's findings are contrasted. */
export interface KeptSample {
  request: KeptRequest
  legacy: KeptObservation
}
