import { UsageError } from '../../runtime/usage-error.js'
import { type Checked, checkScenarios, GOOD_OUTCOMES } from '../scenarios/check.js'
import { type EnvironmentOptions, inEnvironment } from '../scenarios/environment.js'
import { digestOf, type Suite } from '../scenarios/suite.js'
import { type ReadSuite, termsAt } from './base.js'
import { demandsOf } from './contract.js'
import { type Covered, coverageOf } from './coverage.js'
import { type Concession, concessionsBetween, type Terms, termsOf } from './terms.js'

/** One thing that the gate asks. Anything but `passed` and `approved` closes it. */
export interface Condition {
  topic: 'behaviour' | 'coverage' | 'integrity'
  subject: string
  state: 'passed' | 'approved' | 'failed' | 'unmeasured'
  detail: string
  /** For a concession: what `--approve` takes. */
  id?: string
}

export interface GateOptions {
  read: ReadSuite
  base: string | undefined
  /** They come from whoever runs the gate, and never from a file that the change under review could write. */
  approval: { ids: string[]; by: string } | undefined
}

export function isOpen(conditions: Condition[]): boolean {
  return conditions.every(({ state }) => state === 'passed' || state === 'approved')
}

export function unmeasured(topic: Condition['topic'], subject: string, detail: string): Condition {
  return { topic, subject, state: 'unmeasured', detail }
}

export function coverageConditions(covered: Covered[]): Condition[] {
  if (covered.length === 0)
    return [unmeasured('coverage', 'the contract', 'suite.yaml has no contract, or an empty one')]
  return covered.map(({ text, least, seen }) =>
    seen === undefined
      ? unmeasured('coverage', text, 'live verdicts do not show this')
      : {
          topic: 'coverage',
          subject: text,
          state: seen >= least ? 'passed' : 'failed',
          detail: seen === 0 ? 'not exercised with agreement' : `${seen} seen, ${least} needed`,
        },
  )
}

/** The concessions since the base, or the condition that says why they are not known. */
export function concessionsSince(terms: Terms, { base, read }: GateOptions): Concession[] | Condition {
  if (base === undefined)
    return unmeasured(
      'integrity',
      'the base',
      'give the revision to hold the suite against, such as --base origin/main',
    )
  try {
    const before = termsAt(terms.suite.folder, base, read)
    if (before) return concessionsBetween(before, terms)
    const { folder: _, baselines, ...rest } = terms.suite
    // A suite that was moved away from its history looks like a new one.
    return [
      {
        id: `suite-added-${digestOf([rest, [...baselines], [...terms.guarded]])}`,
        kind: 'suite-added',
        subject: `${base} has no suite in this folder`,
      },
    ]
  } catch (error) {
    if (error instanceof UsageError) return unmeasured('integrity', 'the base', error.message)
    throw error
  }
}

export function integrityConditions(found: Concession[] | Condition, { approval, base }: GateOptions): Condition[] {
  if (!Array.isArray(found)) return [found]
  if (found.length === 0)
    return [{ topic: 'integrity', subject: 'the suite', state: 'passed', detail: `no weaker than at ${base}` }]
  return found.map(({ id, kind, subject }) => {
    const isApproved = approval?.ids.includes(id)
    return {
      topic: 'integrity',
      subject: `${kind}: ${subject}`,
      id,
      state: isApproved ? 'approved' : 'failed',
      detail: isApproved ? `by ${approval?.by}` : `needs --approve ${id}`,
    }
  })
}

/** What has been conceded on disk since `terms` were read. A suite that no longer reads counts. */
export function tamperingSince(terms: Terms, read: ReadSuite): string[] {
  try {
    return concessionsBetween(terms, termsOf(read(terms.suite.folder))).map(
      ({ kind, subject }) => `${kind}: ${subject}`,
    )
  } catch (error) {
    if (error instanceof UsageError) return [error.message]
    throw error
  }
}

function behaviourCondition({ name, outcome, why }: Checked): Condition {
  const state =
    GOOD_OUTCOMES.includes(outcome) || outcome === 'skipped'
      ? 'passed'
      : outcome === 'unproven'
        ? 'unmeasured'
        : 'failed'
  return { topic: 'behaviour', subject: name, state, detail: why ? `${outcome}: ${why.split('\n')[0]}` : outcome }
}

/** Runs the whole suite itself. It takes no earlier result on trust. */
export async function gateSuite(
  suite: Suite,
  options: GateOptions & EnvironmentOptions,
): Promise<{ conditions: Condition[]; checks: Checked[] }> {
  const terms = termsOf(suite)
  let found = concessionsSince(terms, options)
  const { legacy, candidate } = suite.settings
  const conditions: Condition[] = []
  let checks: Checked[] = []
  try {
    await inEnvironment(suite, options, async (environment) => {
      if (Array.isArray(found) && legacy?.sources.length) {
        // A new baseline needs no approval if legacy, whose code is guarded, does the same again.
        const added = new Set(found.filter(({ kind }) => kind === 'baseline-added').map(({ subject }) => subject))
        const repeated = await checkScenarios(
          environment,
          suite.scenarios.filter(({ name }) => added.has(name)),
          'legacy',
        )
        const genuine = new Set(repeated.filter(({ outcome }) => outcome === 'preserved').map(({ name }) => name))
        found = found.filter(({ kind, subject }) => kind !== 'baseline-added' || !genuine.has(subject))
      }
      checks = await checkScenarios(environment, suite.scenarios)
    })
    conditions.push(...checks.map(behaviourCondition))
    if (checks.every(({ outcome }) => outcome === 'skipped'))
      conditions.push(unmeasured('behaviour', 'the suite', 'no scenario was run'))
  } catch (error) {
    if (!(error instanceof UsageError)) throw error
    conditions.push(unmeasured('behaviour', 'the suite', error.message))
  }
  conditions.push(
    ...coverageConditions(coverageOf(demandsOf(suite.contract), checks)),
    ...integrityConditions(found, options),
  )
  const refuse = (subject: string, detail: string): void =>
    void conditions.push({ topic: 'integrity', subject, state: 'failed', detail })
  if (legacy && digestOf([legacy.start, legacy.env]) === digestOf([candidate?.start, candidate?.env]))
    refuse('candidate.start', 'it starts legacy')
  for (const subject of tamperingSince(terms, options.read)) refuse(subject, 'changed while the gate ran')
  return { conditions, checks }
}
