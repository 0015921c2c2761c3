import { existsSync, lstatSync, mkdirSync, readdirSync, statSync, writeFileSync } from 'node:fs'
import { join, resolve, sep } from 'node:path'
import { UsageError } from '../../../packages/runtime/usage-error.js'
import type { ReadSuite } from '../../../packages/suite/gate/base.js'
import { openApiSchema, withOperations } from '../../../packages/suite/gate/contract.js'
import { guardedPaths } from '../../../packages/suite/gate/weakening.js'
import { baselineSchema } from '../../../packages/suite/scenarios/baseline.js'
import { type Scenario, scenarioSchema } from '../../../packages/suite/scenarios/scenario.js'
import { scheduleOf } from '../../../packages/suite/scenarios/schedule.js'
import { SUITE_FILE, type Suite, suiteSchema } from '../../../packages/suite/scenarios/suite.js'
import { readText, readYaml } from './config.js'

const EXTENSION = /\.(?:ya?ml|json)$/i
const MAX_SETUP_MIB = 256

/** `replaceable` leaves out a baseline that cannot be read, as after a merge conflict, so that it can be recorded anew. */
export function readSuite(folder: string, fetch?: Parameters<ReadSuite>[1], replaceable = false): Suite {
  const settings = readYaml(join(folder, SUITE_FILE), suiteSchema)
  fetch?.(settings)
  const pathOf = (path: string): string => (path.startsWith('/') ? path : join(folder, path))
  const missing = [...guardedPaths(settings), ...(fetch ? [] : (settings.candidate?.sources ?? []))].find(
    (path) => !existsSync(pathOf(path)),
  )
  if (missing)
    throw new UsageError(
      `${join(folder, SUITE_FILE)} names ${missing}, which does not exist. Paths start at its folder, and are not patterns.`,
    )
  const scenarios = readScenarios(join(folder, 'scenarios'))
  const baselines: Suite['baselines'] = new Map()
  for (const { name } of scenarios) {
    const file = join(folder, 'baselines', `${name}.yaml`)
    try {
      if (existsSync(file)) baselines.set(name, readYaml(file, baselineSchema))
    } catch (error) {
      if (!replaceable) throw error
    }
  }
  const setup = (settings.database?.setup ?? [])
    .map(pathOf)
    .flatMap((path) =>
      statSync(path, { throwIfNoEntry: false })?.isDirectory()
        ? filesIn(path, /(?<!\bdown)\.sql$/i).map((name) => join(path, name))
        : path,
    )
  const { contract } = settings
  return {
    folder,
    settings,
    scenarios,
    baselines,
    setup: setup.map((file) => ({ file, sql: readText(file, MAX_SETUP_MIB).replace(/\r\n?/g, '\n').trimEnd() })),
    contract: contract?.openapi
      ? withOperations(contract, readYaml(pathOf(contract.openapi), openApiSchema))
      : contract,
  }
}

/** `V2` comes before `V10`. Hidden files are an editor's or the operating system's. */
function filesIn(folder: string, pattern: RegExp): string[] {
  const names = existsSync(folder) ? readdirSync(folder, { recursive: true, encoding: 'utf8' }) : []
  return names
    .map((name) => name.replaceAll(sep, '/'))
    .filter((name) => pattern.test(name) && !/(?:^|\/)\./.test(name))
    .sort(new Intl.Collator('en', { numeric: true }).compare)
}

function readScenarios(folder: string): Scenario[] {
  const names = new Set<string>()
  // The gate could not see a change to a link's target.
  const link = ['', ...filesIn(folder, /./)]
    .map((name) => join(folder, name))
    .find((path) => lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink())
  if (link) throw new UsageError(`${link} is a symbolic link. Keep scenarios in the suite's own folder.`)
  return filesIn(folder, EXTENSION).map((file) => {
    const name = file.replace(EXTENSION, '').normalize()
    if (names.has(name.toLowerCase()))
      throw new UsageError(`Two files in ${folder} are both the scenario ${name}. Rename one.`)
    names.add(name.toLowerCase())
    const scenario = { ...readYaml(join(folder, file), scenarioSchema), name }
    scheduleOf(scenario)
    return scenario
  })
}

/** Each of `wanted` is a scenario's name, its file, or a folder of them. With none, all are chosen. */
export function chooseScenarios({ folder, scenarios }: Suite, wanted: string[]): Scenario[] {
  if (scenarios.length === 0)
    throw new UsageError(`There is no scenario in ${join(folder, 'scenarios')}. Each is a .yaml file.`)
  const chosen = wanted.flatMap((given) => {
    const name = resolve(given).replace(resolve(folder, 'scenarios') + sep, '')
    const fits = (each: string, scenario: Scenario): boolean =>
      `${scenario.name}/`.startsWith(`${each.normalize().replace(EXTENSION, '').replace(/\/$/, '')}/`)
    const found = scenarios.filter((scenario) => fits(given, scenario) || fits(name, scenario))
    if (found.length > 0) return found
    const some = scenarios.slice(0, 20).map((each) => each.name)
    throw new UsageError(`There is no scenario ${given}. The suite has ${some.join(', ')}.`)
  })
  return wanted.length > 0 ? [...new Set(chosen)] : scenarios
}

/** Makes a folder under the suite's `.understudy`, which has a `.gitignore` of its own. */
export function scratchFolder(suite: string, ...names: string[]): string {
  const root = join(suite, '.understudy')
  mkdirSync(join(root, ...names), { recursive: true })
  writeFileSync(join(root, '.gitignore'), '*\n')
  return join(root, ...names)
}
