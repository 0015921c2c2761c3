import { hash } from 'node:crypto'
import { z } from 'zod'
import { parsePath } from '../model/paths/path.js'
import { isSelector } from '../model/paths/selector.js'
import type { DifferenceKind } from '../model/verdicts/difference.js'
import type { Evidence } from '../model/verdicts/example.js'
import { conditionOf, type Pair, sole, valuePattern } from './patterns.js'
import { type Traits, traitsOf } from './traits.js'
import { counted } from './wording.js'

const MAX_PAIRS = 5
const MAX_VALUE_LENGTH = 200

const VERBS: Record<DifferenceKind, string> = {
  status: 'differs',
  value: 'has another value',
  type: 'has another type',
  null: 'is null on one side',
  missing: 'is missing',
  extra: 'is extra',
  order: 'is in another order',
  shape: 'breaks its rule',
  text: 'has other text',
  bytes: 'has other bytes',
  unfollowed: 'could not be followed',
  disturbed: 'differs when another writer interferes',
}

/** What grouping needs to know of a finding. */
export interface Groupable {
  apiId: string
  kind: DifferenceKind
  place: string
  noise: boolean
  /** How many exchanges showed it. */
  count: number
}

export interface Cause<F> {
  /** The same whichever other findings there are. */
  id: string
  /** The field that the findings share, such as `fee`. It comes from traffic. */
  subject: string
  /** Such as `fee has another value`. */
  title: string
  kind: DifferenceKind
  noise: boolean
  /** The sum of its findings' counts. */
  count: number
  /** The commonest first. */
  findings: F[]
}

/**
 * Findings look alike if they are of one kind at fields of one name, however that is spelled and wherever it stands,
 * in a body or in a row. A difference in a whole body or in the status says too little to link two APIs.
 */
export function causeOf({
  apiId,
  kind,
  place,
  noise,
}: Omit<Groupable, 'count'>): Pick<Cause<never>, 'id' | 'subject' | 'title'> {
  const names = isSelector(place)
    ? ['body', pageFieldOf(place)]
    : parsePath(place).steps.flatMap(({ select }) => (typeof select === 'string' ? select : []))
  const [part = 'response'] = names
  const field = names.length > 1 ? (names.at(-1) as string) : undefined
  const subject = field === undefined ? part : part === 'headers' ? `header ${names.slice(1).join('.')}` : field
  const likeness = field === undefined ? `${apiId} ${place}` : subject.toLowerCase().replace(/[_-]/g, '')
  const title =
    noise && kind !== 'unfollowed' && kind !== 'disturbed'
      ? `${subject} varies in legacy itself`
      : titleOf(subject, kind, place)
  return { id: hash('sha256', `${noise} ${kind} ${likeness}`).slice(0, 16), subject, title }
}

/** A place in a page, from the last element on that has more than a tag to go by: `td.total > b`. */
function pageFieldOf(place: string): string {
  const steps = place.split(' > ')
  return steps
    .slice(
      Math.max(
        0,
        steps.findLastIndex((step) => /^[^ ]*(?:[#.]|\[name)/.test(step)),
      ),
    )
    .join(' > ')
}

function titleOf(subject: string, kind: DifferenceKind, place: string): string {
  const inRows = place.startsWith('$.rows')
  if (kind === 'missing' || kind === 'extra') {
    if (place.endsWith('[*]') && !isSelector(place))
      return `${inRows ? 'a row' : 'an item'} of ${subject} ${VERBS[kind]}`
    if (inRows) return `${subject} is written only by ${kind === 'missing' ? 'legacy' : 'the candidate'}`
  }
  return `${subject} ${VERBS[kind]}`
}

/** The causes that affect the most traffic come first, and noise last. */
export function groupCauses<F extends Groupable>(findings: F[]): Cause<F>[] {
  const causes = new Map<string, Cause<F>>()
  for (const finding of findings.toSorted((a, b) => b.count - a.count)) {
    const named = causeOf(finding)
    const cause = causes.get(named.id) ?? { ...named, kind: finding.kind, noise: finding.noise, count: 0, findings: [] }
    causes.set(cause.id, cause)
    cause.count += finding.count
    cause.findings.push(finding)
  }
  return [...causes.values()].sort((a, b) => +a.noise - +b.noise || b.count - a.count || a.id.localeCompare(b.id))
}

/** The part of one example that patterns are read from. The store has it in the column `glimpse`. */
export interface Excerpt {
  pairs: Pair[]
  traits: Traits
}

/** `evidence` must be masked. */
export function excerptOf(evidence: Evidence, { kind, place }: Pick<Groupable, 'kind' | 'place'>): Excerpt {
  const pairs = evidence.differences
    .filter((difference) => difference.kind === kind && difference.place === place)
    .slice(0, MAX_PAIRS)
    // A pair that is too long to keep is left empty, and so speaks against every pattern.
    .map(({ legacy, candidate, contrast }) =>
      `${legacy}${candidate}`.length > MAX_VALUE_LENGTH ? {} : { legacy, candidate, contrast },
    )
  return { pairs, traits: traitsOf(evidence) }
}

/** What is known of one finding of a cause. Whatever is left out gives no pattern. */
export interface Clues {
  /** One for each example. */
  excerpts: Excerpt[]
  /** The traits of some exchanges of the same API that matched. */
  matches?: Traits[]
  /** The build on which it first showed, if an earlier build was compared and did not show it. */
  sinceBuild?: string
}

export const patternSchema = z.object({
  text: z.string().describe('Such as "always 1 lower", "only when currency=USD" or "since build 4f2a"'),
  basis: z.string().describe('What it was read from'),
})
export type Pattern = z.infer<typeof patternSchema>

/** What holds for all the findings of a cause. The texts hold masked values from traffic. */
export function patternsOf(subject: string, clues: Clues[]): Pattern[] {
  const excerpts = clues.flatMap((each) => each.excerpts)
  const examples = `in all ${counted(excerpts.length, 'kept example')}`
  const patterns: Pattern[] = []
  const values = valuePattern(excerpts.flatMap(({ pairs }) => pairs))
  if (values) patterns.push({ text: values, basis: examples })
  const matches = clues.flatMap((each) => each.matches ?? [])
  const traits = excerpts.map((excerpt) => excerpt.traits)
  const condition = conditionOf(traits, matches, subject)
  if (condition) {
    const basis = `${examples}, and in ${condition.matchesWithIt} of ${matches.length} sampled matches`
    patterns.push({ text: `only when ${condition.name}=${condition.value}`, basis })
  }
  const build = sole(clues.map(({ sinceBuild }) => sinceBuild))
  if (build) patterns.push({ text: `since build ${build}`, basis: 'an earlier build did not show it' })
  return patterns
}
