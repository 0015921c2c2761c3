import { shortName } from '../../compare/rows/values.js'
import { keyFingerprint } from '../../mask/token.js'
import type { Waiver } from '../../model/settings/rule.js'
import type { Difference } from '../../model/verdicts/difference.js'
import type { Sighting } from '../../model/verdicts/outcome.js'
import type { Verdict } from '../../model/verdicts/verdict.js'
import { type ApiResults, createTally } from '../../report/runs/results.js'
import type { Baseline, KeptStep, Provenance } from './baseline.js'
import { compareRuns, type StepComparison } from './compare.js'
import { type Environment, mapConcurrently } from './environment.js'
import { observationIn } from './kept-values.js'
import { AFTERWARDS, type ExecutedStep, type Run, runScenario, START_UP } from './run.js'
import type { Scenario } from './scenario.js'
import { scheduleOf } from './schedule.js'
import { digestOf, needsBaseline, type Side } from './suite.js'

export interface Judged extends ExecutedStep {
  /** Absent for a step with neither a baseline nor an expectation. */
  verdict?: Verdict
  differences: Difference[]
  baseline?: KeptStep
}

/** The evidence on one scenario. */
export interface Checked {
  name: string
  /** `verified` is by expectations alone. `unproven` was not run, or not all of it could be compared. */
  outcome: 'preserved' | 'waived' | 'verified' | 'changed' | 'failed' | 'unproven' | 'skipped'
  /** For the last three outcomes. */
  why?: string
  baseline?: Provenance
  run?: Run
  steps: Judged[]
  normalised: string[]
  waived: Waiver[]
}

export const GOOD_OUTCOMES: Checked['outcome'][] = ['preserved', 'waived', 'verified']

/** What a baseline must have been recorded under. How the candidate's jobs are started is no part of it. */
export function conditionsOf(
  { suite, template, maskKey }: Environment,
  scenario: Scenario,
): Pick<Provenance, 'dataSet' | 'scenario' | 'maskKey'> {
  const { stubs, masking, apis = [] } = suite.settings
  const steps = scheduleOf(scenario).map(({ label, clock, action: { expect: _, ...action } }) => [
    label,
    clock,
    'run' in action && typeof action.run === 'object' ? { ...action, run: action.run.legacy } : action,
  ])
  const masks = [masking, apis.flatMap((api) => (api.masking ? [[api.name, api.masking]] : []))]
  return {
    dataSet: template?.dataSet ?? 'none',
    scenario: digestOf([steps, stubs, masks]),
    maskKey: keyFingerprint(maskKey),
  }
}

/** Why a baseline cannot judge its scenario, if it cannot. */
export function stalenessOf(
  environment: Environment,
  scenario: Scenario,
  baseline: Baseline | undefined,
): string | undefined {
  const again = `Run: understudy record ${scenario.name}`
  if (!baseline) return `It has no baseline. ${again}`
  const { provenance, steps } = baseline
  const now = conditionsOf(environment, scenario)
  if (provenance.dataSet !== now.dataSet) return `Its baseline was recorded on another data set. ${again}`
  if (provenance.scenario !== now.scenario)
    return `Its steps, the stubs or the masking changed since it was recorded. ${again}`
  if (provenance.maskKey !== now.maskKey) return 'Its baseline was masked under another UNDERSTUDY_SECRET. Set that one'
  const labels = [START_UP, ...scheduleOf(scenario).map(({ label }) => label), AFTERWARDS]
  return digestOf(labels) === digestOf(steps.map(({ step }) => step))
    ? undefined
    : `Its baseline has other steps. ${again}`
}

/** Judges a run by its expectations, and by a baseline if there is one. */
export function judgeRun(environment: Environment, name: string, run: Run, baseline: Baseline | undefined): Checked {
  const compared: StepComparison[] = baseline ? compareRuns(baseline, run, environment) : []
  const steps = run.steps.map((taken, i): Judged => {
    const { verdict, differences = [], request = taken.request } = compared[i] ?? {}
    const unmet = (taken.unmet ?? []).filter(({ at }) => !differences.some((other) => other.at === at))
    const isIdle = [taken.kept, baseline?.steps[i]].every((step) => !step?.response && !step?.rows && !step?.calls)
    const expected = taken.unmet && (taken.unmet.length > 0 ? 'mismatch' : 'match')
    const own = verdict === 'skipped' ? 'inconclusive' : isIdle ? undefined : verdict
    return {
      ...taken,
      request,
      verdict: expected === 'mismatch' ? expected : (own ?? expected),
      differences: [...differences, ...unmet],
      baseline: baseline?.steps[i],
    }
  })
  const first = (verdict: Verdict): Judged | undefined => steps.find((step) => step.verdict === verdict)
  const evidence = {
    name,
    baseline: baseline?.provenance,
    run,
    steps,
    normalised: [...new Set(compared.flatMap(({ normalised }) => normalised))].sort(),
    waived: [...new Set(compared.flatMap(({ waived }) => waived))],
  }
  const failed = run.failure && `At ${run.failure.step}: ${run.failure.message}`
  const stopped = steps.at(-1)?.unmet?.length ? `At ${steps.at(-1)?.kept.step}: an expectation is not met` : undefined
  if (failed ?? stopped) return { ...evidence, outcome: 'failed', why: failed ?? stopped }
  if (first('mismatch')) return { ...evidence, outcome: 'changed' }
  const undecided = first('inconclusive')
  if (undecided)
    return {
      ...evidence,
      outcome: 'unproven',
      why: `At ${undecided.kept.step}: too large to compare, or a tolerance met a masked value`,
    }
  if (first('waived')) return { ...evidence, outcome: 'waived' }
  if (!first('match')) return { ...evidence, outcome: 'unproven', why: 'Nothing in it is compared or expected' }
  return { ...evidence, outcome: baseline ? 'preserved' : 'verified' }
}

export function notRun(name: string, outcome: Checked['outcome'], why: string): Checked {
  return { name, outcome, why, steps: [], normalised: [], waived: [] }
}

export function checkScenarios(
  environment: Environment,
  scenarios: Scenario[],
  side: Side = 'candidate',
): Promise<Checked[]> {
  const { suite } = environment
  return mapConcurrently(scenarios, environment.parallel, async (scenario) => {
    const { name, skip } = scenario
    if (skip) return notRun(name, 'skipped', skip)
    const baseline = suite.baselines.get(name)
    const stale = needsBaseline(suite, scenario) && stalenessOf(environment, scenario, baseline)
    if (stale) return notRun(name, 'unproven', stale)
    const maskEdition = baseline && (baseline.provenance.maskEdition ?? 1)
    return judgeRun(environment, name, await runScenario(environment, scenario, side, maskEdition), baseline)
  })
}

export function exitStatusOfChecks(checks: Checked[]): 0 | 1 | 2 {
  const has = (...outcomes: Checked['outcome'][]): boolean => checks.some(({ outcome }) => outcomes.includes(outcome))
  return has('changed', 'failed') ? 1 : has('unproven') || !has(...GOOD_OUTCOMES) ? 2 : 0
}

/** How many rows of each table the steps changed. */
export function tablesWritten(steps: Judged[]): Map<string, number> {
  const counts = new Map<string, number>()
  for (const { table } of steps.flatMap(({ kept }) => kept.rows ?? []))
    counts.set(shortName(table), (counts.get(shortName(table)) ?? 0) + 1)
  return counts
}

/** Counts and findings by API, as for any other traffic. An example's position is `scenario: step`. */
export function resultsOf(checks: Checked[]): ApiResults[] {
  const tally = createTally()
  for (const { name, steps } of checks) {
    for (const { api, verdict, differences, kept, baseline, request } of steps) {
      if (!verdict) continue
      const sightings = differences.map(
        ({ kind, place, suggestion, rule }): Sighting => ({ kind, place, noise: false, suggestion, rule }),
      )
      const evidence = () => ({
        request: request ?? { method: api.name, url: '', headers: [], body: '' },
        legacy: observationIn(baseline?.response),
        candidate: observationIn(kept.response),
        differences,
      })
      tally.add({
        api,
        verdict,
        mismatch: verdict === 'mismatch' ? { position: `${name}: ${kept.step}`, sightings, evidence } : undefined,
      })
    }
  }
  return tally.apis()
}
