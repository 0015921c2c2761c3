import { mkdir, rename, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { tokensIn } from '../../mask/token.js'
import { type Baseline, baselineText } from './baseline.js'
import { type Checked, conditionsOf, GOOD_OUTCOMES, judgeRun, notRun, stalenessOf } from './check.js'
import { type Environment, mapConcurrently } from './environment.js'
import { runScenario } from './run.js'
import type { Scenario } from './scenario.js'

/** The most that a YAML file may hold. */
const MAX_BASELINE_BYTES = 8 * 2 ** 20

export interface Recorded extends Checked {
  /** Absent if no baseline came of it. One that legacy still repeats is left as it is. */
  file?: 'written' | 'unchanged'
}

/**
 * Runs each scenario on legacy in both environments, and keeps the first run if the second repeats it. Each
 * environment has its own template database, so random data in the setup shows up now and not in a later check.
 */
export function recordScenarios(
  [first, second]: [Environment, Environment],
  scenarios: Scenario[],
  commit: string | undefined,
): Promise<Recorded[]> {
  const { suite } = first
  return mapConcurrently(scenarios, first.parallel, async (scenario): Promise<Recorded> => {
    const { name, skip } = scenario
    if (skip) return notRun(name, 'skipped', skip)
    const run = await runScenario(first, scenario, 'legacy')
    const alone = judgeRun(first, name, run, undefined)
    if (alone.outcome === 'failed') return alone
    const build = run.build || suite.settings.build?.name || commit?.slice(0, 12) || 'unknown'
    const baseline: Baseline = {
      provenance: { build, ...conditionsOf(first, scenario), maskEdition: run.maskEdition, run: run.id, at: run.at },
      steps: run.steps.map(({ kept }) => kept),
      tables: run.tables,
    }
    const repeated = judgeRun(second, name, await runScenario(second, scenario, 'legacy'), baseline)
    if (!GOOD_OUTCOMES.includes(repeated.outcome)) return repeated

    const old = suite.baselines.get(name)
    const again = stalenessOf(first, scenario, old) ? undefined : judgeRun(first, name, run, old)
    // An older baseline may hold in clear what is masked now.
    const isOutdated = old?.provenance.maskEdition !== run.maskEdition && tokenCountOf(old) !== tokenCountOf(baseline)
    if (again?.outcome === 'preserved' && !isOutdated) return { ...again, file: 'unchanged' }
    const text = baselineText(baseline)
    if (Buffer.byteLength(text) > MAX_BASELINE_BYTES)
      return { ...repeated, outcome: 'unproven', why: 'Its baseline would be larger than the limit of 8 MiB. Split it' }
    const file = join(suite.folder, 'baselines', `${name}.yaml`)
    await mkdir(dirname(file), { recursive: true })
    await writeFile(`${file}.new`, text)
    await rename(`${file}.new`, file)
    return { ...repeated, file: 'written' }
  })
}

function tokenCountOf(baseline: Baseline | undefined): number {
  const seen = baseline?.steps.map(({ response, rows, calls }) => [response, rows, calls])
  return tokensIn(JSON.stringify(seen ?? [])).length
}
