import { UsageError } from '../../runtime/usage-error.js'
import { type Checked, checkScenarios, GOOD_OUTCOMES, tablesWritten } from '../scenarios/check.js'
import { type EnvironmentOptions, inEnvironment } from '../scenarios/environment.js'
import { digestOf, type Suite } from '../scenarios/suite.js'
import { type ReadSuite, suiteStateAt } from './base.js'
import { type Requirement, requirementsOf } from './contract.js'
import { type SuiteState, suiteStateOf, type Weakening, weakeningsBetween } from './weakening.js'

/** One condition of the gate. The gate fails unless every condition is `passed` or `approved`. */
export interface Condition {
  topic: 'behaviour' | 'coverage' | 'integrity'
  subject: string
  state: 'passed' | 'approved' | 'failed' | 'unmeasured'
  detail: string
  /** For a weakening: what `--approve` takes. */
  id?: string
}

export interface GateOptions {
  read: ReadSuite
  base: string | undefined
  /** They come from whoever runs the gate, and never from a file that the change under review could write. */
  approval: { ids: string[]; by: string } | undefined
}

/** Whether the gate lets the candidate ship. */
export function isOpen(conditions: Condition[]): boolean {
  return conditions.every(({ state }) => state === 'passed' || state === 'approved')
}

/** A condition that could not be judged, which fails the gate. */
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

/** The weakenings since the base, or the condition that says why they are not known. */
export function weakeningsSince(initial: SuiteState, { base, read }: GateOptions): Weakening[] | Condition {
  if (base === undefined)
    return unmeasured(
      'integrity',
      'the base',
      'give the revision to hold the suite against, such as --base origin/main',
    )
  try {
    const before = suiteStateAt(initial.suite.folder, base, read)
    if (before) return weakeningsBetween(before, initial)
    const { folder: _, baselines, ...rest } = initial.suite
    // A suite that was moved away from its history looks like a new one.
    const id = `suite-added-${digestOf([rest, [...baselines], [...initial.guarded]])}`
    return [{ id, kind: 'suite-added', subject: `${base} has no suite in this folder` }]
  } catch (error) {
    if (error instanceof UsageError) return unmeasured('integrity', 'the base', error.message)
    throw error
  }
}

/** One condition for each weakening of the suite, which fails unless it is approved. */
export function integrityConditions(found: Weakening[] | Condition, { approval, base }: GateOptions): Condition[] {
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

/** How the suite on disk has been weakened since `initial` was read. A suite that cannot be read any more counts too. */
export function tamperingSince(initial: SuiteState, read: ReadSuite): string[] {
  try {
    return weakeningsBetween(initial, suiteStateOf(read(initial.suite.folder))).map(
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

/** Runs every scenario, trusting no earlier result, and gives the conditions on behaviour, coverage and integrity. */
export async function gateSuite(
  suite: Suite,
  options: GateOptions & EnvironmentOptions,
): Promise<{ conditions: Condition[]; checks: Checked[] }> {
  const initial = suiteStateOf(suite)
  let found = weakeningsSince(initial, options)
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
    ...coverageConditions(coverageOf(requirementsOf(suite.contract), checks)),
    ...integrityConditions(found, options),
  )
  const refuse = (subject: string, detail: string): void =>
    void conditions.push({ topic: 'integrity', subject, state: 'failed', detail })
  if (legacy && digestOf([legacy.start, legacy.env]) === digestOf([candidate?.start, candidate?.env]))
    refuse('candidate.start', 'it starts legacy')
  for (const subject of tamperingSince(initial, options.read)) refuse(subject, 'changed while the gate ran')
  return { conditions, checks }
}

interface Covered extends Requirement {
  /** Undefined if it cannot be measured. */
  seen: number | undefined
}

/** Only steps that were compared and agreed count, and the same request counts once. */
function coverageOf(requirements: Requirement[], checks: Checked[]): Covered[] {
  const samples = new Map<string, Set<string>>()
  const count = (key: string, sample: string): void =>
    void samples.set(key, (samples.get(key) ?? new Set()).add(sample))
  for (const { name, outcome, steps } of checks) {
    if (GOOD_OUTCOMES.includes(outcome)) count(`scenario ${name}`, name)
    const agreed = steps.filter(({ verdict }) => verdict === 'match' || verdict === 'waived')
    // With no baseline, nothing judges a step's rows but the expectations of the whole scenario.
    for (const table of tablesWritten(
      outcome === 'verified' ? steps : agreed.filter(({ baseline }) => baseline),
    ).keys())
      count(`table ${table}`, name)
    for (const { api, request, kept, baseline } of agreed) {
      if (!request || !kept.response) continue
      // A waiver of the status must not turn legacy's refusal into a success.
      const { status } = kept.response
      if (baseline && baseline.response?.status !== status) continue
      const sample = digestOf([request.url, request.body])
      count(`status ${api.id} ${status}`, sample)
      if (status < 400) count(`api ${api.id}`, sample)
    }
  }
  return requirements.map((requirement) => ({ ...requirement, seen: samples.get(requirement.key)?.size ?? 0 }))
}
