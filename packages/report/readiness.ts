import { z } from 'zod'
import { counted, numberText } from './wording.js'

/** One-sided quantiles of the normal distribution. */
const Z = { 0.9: 1.2816, 0.95: 1.6449, 0.99: 2.3264, 0.999: 3.0903 }
const MAX_EXACT_MISMATCHES = 100
const MAX_ERROR_RATE = 0.01

export const criteriaSchema = z.strictObject({
  maxMismatchRate: z.number().min(0.000_001).max(0.5),
  confidence: z.literal([0.9, 0.95, 0.99, 0.999]),
  maxRepeats: z.int().min(1).max(1_000_000_000).describe('How many agreements count for each distinct request'),
  acceptPartial: z.boolean().describe('Count partial verdicts as agreements, for a team without the row journal'),
})
export type Criteria = z.infer<typeof criteriaSchema>

export const DEFAULT_CRITERIA: Criteria = {
  maxMismatchRate: 0.001,
  confidence: 0.95,
  maxRepeats: 30,
  acceptPartial: false,
}

/** The verdicts of one API on one build. */
export const standingSchema = z.object({
  build: z.string().describe('Empty if the candidate does not name its build'),
  match: z.int().describe('Matches on requests that legacy answered with a 2xx'),
  partial: z.int().describe('Partial verdicts on such requests'),
  unsuccessful: z.int().describe('Matches and partial verdicts on other requests'),
  mismatch: z.int(),
  waived: z.int(),
  inconclusive: z.int(),
  error: z.int(),
  distinct: z.int().describe('About how many different requests the agreements that count were of'),
})
export type Standing = z.infer<typeof standingSchema>

export const readinessSchema = z.object({
  state: z
    .enum(['ready', 'collecting', 'failing', 'unproven', 'untested'])
    .describe('unproven: more of the same traffic will not make it ready'),
  statement: z.string().describe('Holds figures only, and nothing from traffic'),
  bound: z.number().nullable().describe('The mismatch rate is below this, at the confidence of the criteria'),
  comparisons: z.int().describe('How many the bound rests on'),
  needed: z.int().describe('How many it takes if none mismatches'),
})
export type Readiness = z.infer<typeof readinessSchema>

/** Every mismatch counts against an API. An agreement counts for it only if the request succeeded, and up to a point. */
export function readinessOf(standing: Standing, criteria: Criteria): Readiness {
  const { mismatch, error, distinct, partial, waived, unsuccessful, inconclusive } = standing
  const { maxMismatchRate, confidence, maxRepeats, acceptPartial } = criteria
  const agreed = standing.match + (acceptPartial ? partial : 0)
  const comparisons = Math.min(agreed, distinct * maxRepeats) + mismatch
  const needed = Math.ceil(Math.log(1 - confidence) / Math.log(1 - maxMismatchRate))
  const bound = comparisons > 0 ? upperBound(mismatch, comparisons, confidence) : null
  const say = (state: Readiness['state'], statement: string): Readiness => ({
    state,
    statement,
    bound,
    comparisons,
    needed,
  })

  // The verdicts that never count are left out of this share, or they could dilute it.
  const erring = error > MAX_ERROR_RATE * (agreed + mismatch + error)
  const unanswered = `The candidate gave no answer to ${counted(error, 'request')}, over 1% of those that count.`
  if (bound === null) {
    if (erring) return say('unproven', unanswered)
    if (partial > 0)
      return say('unproven', 'Only partial verdicts: install the row journal, or accept them in the criteria.')
    if (waived > 0) return say('unproven', 'Every agreement rests on a waiver.')
    if (unsuccessful > 0)
      return say('unproven', `${counted(unsuccessful, 'agreement')}, but none on a successful request.`)
    if (inconclusive > 0) return say('unproven', 'Every comparison was inconclusive.')
    return say('untested', 'Nothing has been compared yet.')
  }
  const basis = `${counted(comparisons, 'comparison')} on this build${acceptPartial && partial ? ', partial ones accepted' : ''}`
  const claim = `Mismatch rate below ${percentUp(bound)} with ${numberText(confidence * 100)}% confidence, from ${basis}.`
  if (bound <= maxMismatchRate) return erring ? say('unproven', `${claim} ${unanswered}`) : say('ready', claim)
  const target = `The target is below ${percentUp(maxMismatchRate)}.`
  if (mismatch > maxMismatchRate * (agreed + mismatch)) {
    return say('failing', `${counted(mismatch, 'mismatch', 'mismatches')} in ${basis}. ${target}`)
  }
  if (agreed > distinct * maxRepeats) {
    const few = `${counted(agreed, 'agreement')}, but of only ${counted(distinct, 'distinct request')}`
    return say('unproven', `${few}, each of which counts ${counted(maxRepeats, 'time')} at most.`)
  }
  return erring ? say('unproven', `${claim} ${unanswered}`) : say('collecting', `${claim} ${target}`)
}

/** Clopper and Pearson's exact bound. Past a hundred mismatches Wilson's is taken, with one added to stay above it. */
export function upperBound(mismatches: number, comparisons: number, confidence: Criteria['confidence']): number {
  if (mismatches >= comparisons) return 1
  if (mismatches === 0) return 1 - (1 - confidence) ** (1 / comparisons)
  if (mismatches > MAX_EXACT_MISMATCHES) {
    const z = Z[confidence]
    const k = mismatches + 1
    return Math.min(
      1,
      (k + z ** 2 / 2 + z * Math.sqrt(k * (1 - k / comparisons) + z ** 2 / 4)) / (comparisons + z ** 2),
    )
  }
  let [low, high] = [mismatches / comparisons, 1]
  while (high - low > high * 1e-6) {
    const rate = (low + high) / 2
    let term = (1 - rate) ** comparisons
    let atMost = term
    for (let k = 1; k <= mismatches; k++) {
      term *= ((comparisons - k + 1) * rate) / (k * (1 - rate))
      atMost += term
    }
    if (atMost > 1 - confidence) low = rate
    else high = rate
  }
  return high
}

/** Two digits, rounded up, so that "below" stays true. */
function percentUp(rate: number): string {
  const unit = 10 ** (Math.floor(Math.log10(rate * 100)) - 1)
  return `${Number((Math.ceil((rate * 100) / unit - 1e-9) * unit).toPrecision(3))}%`
}
