import { z } from 'zod'
import type { Waiver } from '../model/settings/rule.js'
import { type Charges, chargesOf } from './charges.js'
import { distinctIn, type Evidence } from './evidence.js'
import { upperBound } from './upper-bound.js'
import { counted, numberText } from './wording.js'

const COVERS = {
  read: 'It covers the response: status, headers and body.',
  write: "It covers the response and the rows written, and not legacy's outbound calls or notifications.",
}

export const criteriaSchema = z.strictObject({
  maxMismatchRate: z.number().min(0.000_001).max(0.5),
  confidence: z.literal([0.9, 0.95, 0.99, 0.999]),
  maxRepeats: z
    .int()
    .min(1)
    .max(1_000_000_000)
    .describe('How many agreements count for each distinct request, and for each distinct answer'),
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
  match: z.int().describe('Matches on requests that legacy answered with a success'),
  partial: z.int().describe('Partial verdicts on such requests'),
  waived: z.int().describe('Waived verdicts on such requests'),
  unsuccessful: z.int().describe('Agreements on other requests'),
  mismatch: z.int(),
  inconclusive: z.int(),
  error: z.int(),
  against: z
    .record(z.string(), z.int())
    .describe('Requests that were set aside and count as mismatches, by reason or by a code such as broad-waiver'),
  distinct: z.int().describe('About how many different requests the agreements that count were of'),
  distinctAnswers: z.int().describe('About how many different answers legacy gave to them'),
})
export type Standing = z.infer<typeof standingSchema>

export const readinessSchema = z.object({
  state: z
    .enum(['ready', 'collecting', 'failing', 'unproven', 'untested'])
    .describe('unproven: more of the same traffic will not make it ready'),
  statement: z.string().describe('Holds figures, reason codes and the places and signers of waivers, but no values'),
  covers: z.string().describe('What was compared, and what was not'),
  waivers: z
    .array(
      z.object({ at: z.string(), by: z.string(), reason: z.string(), expires: z.string().optional(), count: z.int() }),
    )
    .describe('The waivers in force on which agreements rest, each with how many do'),
  bound: z.number().nullable().describe('The mismatch rate is below this, at the confidence of the criteria'),
  comparisons: z.int().describe('How many the bound rests on'),
  needed: z.int().describe('How many it takes if none mismatches'),
})
export type Readiness = z.infer<typeof readinessSchema>

/** All that an API's readiness depends on. */
export interface Subject {
  build: string
  /** A new build has answered some other API since this one was last asked. */
  superseded?: boolean
  evidence: Evidence
  /** How many bits are set in the sketches: of the matched requests, of those and the partial ones, and of the answers. */
  bits: { matched: number; agreed: number; answers: number }
  criteria: Criteria
  /** The API's own and the global ones, expired or not. */
  waivers: Waiver[]
  isWrite: boolean
  now: number
}

/**
 * Every mismatch counts against an API, and so does every request that was set aside because of the candidate. An
 * agreement counts for it only if the request succeeded, and only as far as requests and answers vary. Each of these
 * errs towards "not ready".
 */
export function assess(subject: Subject): { standing: Standing; readiness: Readiness } {
  const { build, evidence, bits, criteria } = subject
  const { match, partial, waived, unsuccessful, mismatch, inconclusive, error } = evidence
  const { maxMismatchRate, confidence, maxRepeats, acceptPartial } = criteria
  const needed = Math.ceil(Math.log(1 - confidence) / Math.log(1 - maxMismatchRate))
  const charges = chargesOf(evidence, { ...subject, ...criteria, needed })

  const agreed = Math.max(0, match + evidence.narrowlyWaived + (acceptPartial ? partial : 0) - charges.lapsed)
  const distinct = Math.min(distinctIn(acceptPartial ? bits.agreed : bits.matched), agreed)
  const distinctAnswers = Math.min(distinctIn(bits.answers), agreed)
  const repeats = evidence.common.reduce((sum, [, count]) => sum + Math.max(0, count - maxRepeats), 0)
  const varied = Math.min(Math.max(agreed - repeats, distinctAnswers), Math.min(distinct, distinctAnswers) * maxRepeats)

  const failures = mismatch + charges.count
  const comparisons = varied + failures
  const bound = varied + mismatch > 0 ? upperBound(failures, comparisons, confidence) : null
  const verdicts = { match, partial, waived, unsuccessful, mismatch, inconclusive, error }
  const standing = { build, ...verdicts, against: charges.against, distinct, distinctAnswers }
  const figures = { agreed, varied, bound, comparisons, needed }
  const [state, ...sentences] = forBuildInUse(stateOf(standing, criteria, charges, figures), subject)
  const statement = sentences.filter(Boolean).join(' ')
  const covers = COVERS[subject.isWrite ? 'write' : 'read']
  return { standing, readiness: { state, statement, covers, waivers: charges.waivers, bound, comparisons, needed } }
}

interface Figures extends Pick<Readiness, 'bound' | 'comparisons' | 'needed'> {
  agreed: number
  /** The agreements that are left once repeats are taken out. */
  varied: number
}

type Stated = [Readiness['state'], ...sentences: string[]]

/** The build that runs is not always one that was compared. */
function forBuildInUse(stated: Stated, { evidence, superseded }: Subject): Stated {
  if (stated[0] === 'ready' && superseded)
    return [
      'unproven',
      'A new build has answered other APIs since this one was last asked. It was ready on the old one.',
    ]
  if (stated[0] !== 'untested' || evidence.served === 0) return stated
  return [
    'unproven',
    `This build has served ${counted(evidence.served, 'request')}, and none was compared.`,
    'Set cutover.compare, or lower the share.',
  ]
}

function stateOf(standing: Standing, criteria: Criteria, charges: Charges, figures: Figures): Stated {
  const { mismatch, partial, distinct, distinctAnswers } = standing
  const { maxMismatchRate, confidence, maxRepeats, acceptPartial } = criteria
  const { agreed, varied, bound, comparisons, needed } = figures
  if (bound === null) return stateWithoutBound(standing, charges)

  const basis = `${counted(comparisons, 'comparison')} on this build${acceptPartial && partial ? ', partial ones accepted' : ''}`
  const claim = `Mismatch rate below ${percentUp(bound)} with ${numberText(confidence * 100)}% confidence, from ${basis}.`
  const target = `The target is below ${percentUp(maxMismatchRate)}.`
  if (bound <= maxMismatchRate) return ['ready', claim, charges.summary, ...charges.notes]
  const isAboveTarget = (failures: number): boolean => failures > maxMismatchRate * (agreed + failures)
  if (isAboveTarget(mismatch)) {
    return ['failing', `${counted(mismatch, 'mismatch', 'mismatches')} in ${basis}.`, target, charges.summary]
  }
  if (isAboveTarget(mismatch + charges.count)) return ['unproven', charges.summary, ...charges.advice]

  // A frequent answer among many others only slows the count down.
  const fewest = Math.min(distinct, distinctAnswers)
  if (agreed > fewest * maxRepeats || (agreed >= needed && varied < agreed / 2)) {
    const few =
      distinct * maxRepeats < agreed
        ? `of only ${counted(distinct, 'distinct request')}`
        : `legacy gave only ${counted(distinctAnswers, 'distinct answer')}`
    return [
      'unproven',
      `${counted(agreed, 'agreement')}, but ${few}, each of which counts ${counted(maxRepeats, 'time')} at most.`,
      'Send more varied requests that succeed, or raise maxRepeats if this API has little variety by nature.',
    ]
  }
  return ['collecting', claim, target, charges.summary, ...charges.notes]
}

function stateWithoutBound({ partial, waived, unsuccessful, inconclusive, error }: Standing, charges: Charges): Stated {
  const unproven = (...sentences: string[]): Stated => ['unproven', ...sentences]
  if (partial > 0) return unproven('Only partial verdicts: install the row journal, or accept them in the criteria.')
  if (charges.count > 0) return unproven(charges.summary, ...charges.advice)
  if (error > 0) return unproven(`The candidate gave no answer to ${counted(error, 'request')}.`)
  if (waived > 0) return unproven('Every agreement rests on a waiver that does not count.')
  if (unsuccessful > 0) {
    return unproven(
      `${counted(unsuccessful, 'agreement')}, but none on a successful request.`,
      'If these requests did succeed, say how to tell in the setting "success".',
    )
  }
  if (inconclusive > 0) return unproven('Every comparison was inconclusive.')
  return ['untested', 'Nothing has been compared yet.']
}

/** Two digits, rounded up, so that "below" stays true. */
function percentUp(rate: number): string {
  const unit = 10 ** (Math.floor(Math.log10(rate * 100)) - 1)
  return `${Number((Math.ceil((rate * 100) / unit - 1e-9) * unit).toPrecision(3))}%`
}
