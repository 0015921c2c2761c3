import { hash } from 'node:crypto'
import { crc32 } from 'node:zlib'
import type { Exchange } from '../traffic/exchange.js'
import type { Difference } from './difference.js'
import type { Example, KeptObservation, KeptRequest } from './example.js'
import type { Reason, Verdict } from './verdict.js'

/** More than this in one API are counted together, in one finding at `$`. */
export const MAX_FINDINGS_PER_API = 500
export const EXAMPLES_PER_FINDING = 5
export const SAMPLES_PER_API = 40

const CACHE_BUSTER = /(?<=[?&])(_+|_?t|_?ts|_dc|timestamp|cb|nonce|rand(om)?|no_?cache|cache_?bust(er)?)=[^&]*/gi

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
  /** From `successOf`. An agreement without it does nothing for readiness. */
  success?: number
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

/** If legacy answered with a 2xx, 32 bits that tell the request from others. A cache buster makes no new request. */
export function successOf({ request: { url, body }, response: { status } }: Exchange): number | undefined {
  if (status < 200 || status > 299) return undefined
  const ofUrl = crc32(url.includes('?') ? url.replace(CACHE_BUSTER, '') : url)
  // A checksum is linear, so ids in sequence would spread more evenly than chance, and seem more than they are.
  const mixed = Math.imul(body.length > 0 ? crc32(body, ofUrl) : ofUrl, 0x9e3779b1)
  return Math.imul(mixed ^ (mixed >>> 15), 0x85ebca6b) >>> 0
}
