import type { Outcome } from '../model/verdicts/outcome.js'
import { isAgreement } from '../model/verdicts/verdict.js'
import { WEIGHTS } from '../model/verdicts/weight.js'

/** The width of a sketch. Linear counting in it is within 5% up to some 8,000 values, and stops at 15,600. */
export const SKETCH_BITS = 2048
const COMMON_ANSWERS = 8

/** These count against the candidate as reasons do. */
export const BROAD_WAIVER = 'broad-waiver'
export const RECURRING_DIFFERENCE = 'recurring-difference'

/** How often something happened, and how far `progressOf` had come at its first and last time. */
export interface Occurrences {
  count: number
  first: number
  last: number
  /** The time of the last, in milliseconds since the epoch. */
  at: number
}

/** What the outcomes of one API on one build add up to. It is stored as JSON. */
export interface Evidence {
  /** Agreements on successful requests. */
  match: number
  partial: number
  narrowlyWaived: number
  /** Agreements on other requests. */
  unsuccessful: number
  mismatch: number
  waived: number
  inconclusive: number
  error: number
  /** Requests that the candidate served after a cutover, and that were not compared. */
  served: number
  /** What was set aside and counts against the candidate, by reason. */
  against: Record<string, Occurrences>
  /** The agreements that rest on each narrow waiver, by `waiverKey`. */
  waivers: Record<string, Occurrences>
  /** The most frequent answers, each with no more than its true count. */
  common: [key: number, count: number][]
}

/** One bit for each request that ended as a match or as partial, and for each of legacy's answers to those. */
export type Sketches = Partial<Record<'matched' | 'partlyMatched' | 'answers', Uint8Array>>

export function emptyEvidence(): Evidence {
  return {
    match: 0,
    partial: 0,
    narrowlyWaived: 0,
    unsuccessful: 0,
    mismatch: 0,
    waived: 0,
    inconclusive: 0,
    error: 0,
    served: 0,
    against: {},
    waivers: {},
    common: [],
  }
}

/** How many requests have gone well. Unlike the time, it does not grow while nothing is tried. */
export function progressOf({ match, partial, narrowlyWaived, served }: Evidence): number {
  return match + partial + narrowlyWaived + served
}

export function countsAgainst({ reason, excused }: Outcome): boolean {
  return reason !== undefined && !excused && WEIGHTS[reason] !== 'none'
}

/** Adds an outcome to the evidence and the sketches of its build. Outcomes should come in the order of their times. */
export function addOutcome(evidence: Evidence, sketches: Sketches, outcome: Outcome): void {
  const { verdict, reason, count, success, answerKey, waivers } = outcome
  const agrees = isAgreement(verdict)
  // A retry's agreement began as a mismatch, and that counts whether or not the request succeeded.
  const isDoubted = reason === 'after-retry' && countsAgainst(outcome)
  if (agrees && success === undefined && !isDoubted) {
    evidence.unsuccessful += count
    return
  }
  if (reason && countsAgainst(outcome)) note(evidence, evidence.against, reason, outcome)
  else if (verdict === 'inconclusive' && outcome.sightings?.some(({ noise }) => !noise))
    note(evidence, evidence.against, RECURRING_DIFFERENCE, outcome)
  if (isDoubted) return
  if (reason === 'cutover' || (verdict === 'skipped' && outcome.build !== undefined)) evidence.served += count
  if (verdict !== 'skipped') evidence[verdict] += count
  if (!agrees || success === undefined) return
  if (verdict === 'waived' && !waivers) {
    note(evidence, evidence.against, BROAD_WAIVER, outcome)
    return
  }
  if (verdict === 'waived') evidence.narrowlyWaived += count
  if (waivers) for (const key of waivers) note(evidence, evidence.waivers, key, outcome)
  mark(sketches, verdict === 'partial' ? 'partlyMatched' : 'matched', success)
  mark(sketches, 'answers', answerKey ?? success)
  countAnswer(evidence.common, answerKey ?? success, count)
}

/** About how many different values have set `bits` bits of a sketch. */
export function distinctIn(bits: number): number {
  return Math.round(SKETCH_BITS * Math.log(SKETCH_BITS / (SKETCH_BITS - Math.min(bits, SKETCH_BITS - 1))))
}

function note(evidence: Evidence, all: Record<string, Occurrences>, key: string, { count, at }: Outcome): void {
  const progress = progressOf(evidence)
  const known = all[key] ?? { count: 0, first: progress, last: progress, at }
  all[key] = { count: known.count + count, first: known.first, last: progress, at: Math.max(known.at, at) }
}

function mark(sketches: Sketches, name: keyof Sketches, key: number): void {
  sketches[name] ??= new Uint8Array(SKETCH_BITS / 8)
  const sketch = sketches[name]
  const bit = Math.floor((key / 2 ** 32) * SKETCH_BITS)
  sketch[bit >> 3] = (sketch[bit >> 3] as number) | (1 << (bit & 7))
}

/** The summary of Misra and Gries: an answer that makes up more than a ninth of all is sure to be in it. */
function countAnswer(common: Evidence['common'], key: number, count: number): void {
  let free: Evidence['common'][number] | undefined
  for (const slot of common) {
    if (slot[0] === key) {
      slot[1] += count
      return
    }
    if (slot[1] === 0) free = slot
  }
  if (free) {
    free[0] = key
    free[1] = count
  } else if (common.length < COMMON_ANSWERS) common.push([key, count])
  else for (const slot of common) slot[1]--
}
