import { hash } from 'node:crypto'
import { readdirSync, readFileSync, statSync } from 'node:fs'
import { join, relative, resolve } from 'node:path'
import { parsePath } from '../../model/paths/path.js'
import { durationMs } from '../../model/settings/duration.js'
import { expiryOf, type Rule, type Waiver } from '../../model/settings/rule.js'
import { gitList } from '../git.js'
import { scheduleOf } from '../scenarios/schedule.js'
import { digestOf, type Suite, type SuiteSettings } from '../scenarios/suite.js'
import { type Requirement, requirementsOf } from './contract.js'

/** All that a suite's verdict depends on, besides the candidate. */
export interface SuiteState {
  suite: Suite
  /** The digests of the files under `guard` and `legacy.sources`, by their paths from the suite's folder. */
  guarded: Map<string, string>
}

/** A change to the suite that could make a failing candidate pass. */
export interface Weakening {
  /** Names this very change: if it is edited further, its approval no longer holds. */
  id: string
  kind: string
  subject: string
}

type Add = (...change: Parameters<typeof weakening>) => void

/** The paths whose files may not change without approval. */
export function guardedPaths({ guard, legacy }: SuiteSettings): string[] {
  return [...guard, ...(legacy?.sources ?? [])]
}

/** Files are read from disk, whatever git's index says of them. What git ignores inside a folder is left out. */
export function suiteStateOf(suite: Suite): SuiteState {
  const guarded = new Map<string, string>()
  for (const path of guardedPaths(suite.settings)) {
    const root = resolve(suite.folder, path)
    const inside = statSync(root, { throwIfNoEntry: false })?.isDirectory()
      ? (gitList(root, ['ls-files', '-z', '--cached', '--others', '--exclude-standard']) ??
        readdirSync(root, { recursive: true, encoding: 'utf8' }))
      : ['']
    for (const file of inside.map((name) => join(root, name))) {
      if (!statSync(file, { throwIfNoEntry: false })?.isFile()) continue
      guarded.set(relative(suite.folder, file), hash('sha256', readFileSync(file, 'latin1').replaceAll('\r\n', '\n')))
    }
  }
  return { suite, guarded }
}

/** Rules, waivers and masking, each with the API that it is for. */
function clausesOf({ apis = [], ...global }: SuiteSettings) {
  const scopes = [{ ...global, name: '' }, ...apis]
  return {
    rules: scopes.flatMap(({ name, rules = [] }) => rules.map((rule) => ({ api: name, ...rule }))),
    waivers: scopes.flatMap(({ name, waivers = [] }) => waivers.map((waiver) => ({ api: name, ...waiver }))),
    masking: scopes.flatMap(({ name, masking }) => (masking ? [[name, masking]] : [])),
  }
}

function isAsStrict(now: Rule, before: Rule): boolean {
  const limit = (rule: Rule): number =>
    'within' in rule && rule.within ? durationMs(rule.within) : Number.POSITIVE_INFINITY
  return (
    digestOf({ ...now, within: undefined }) === digestOf({ ...before, within: undefined }) &&
    limit(now) <= limit(before)
  )
}

function isAsNarrow(now: Waiver, before: Waiver): boolean {
  const rest = (waiver: Waiver): string =>
    digestOf({ ...waiver, expires: undefined, tolerance: waiver.tolerance !== undefined })
  return (
    rest(now) === rest(before) && expiryOf(now) <= expiryOf(before) && (now.tolerance ?? 0) <= (before.tolerance ?? 0)
  )
}

/** Where rules overlap all must hold, so dropping one of them can loosen what is left. */
function mayOverlap(one: Rule, other: Rule): boolean {
  const [a, b] = [one, other].map(({ at }) => parsePath(at).steps.at(-1)?.select)
  return a === b || typeof a !== 'string' || typeof b !== 'string'
}

export function weakening(kind: string, subject: string, ...content: unknown[]): Weakening {
  return { id: `${kind}-${digestOf([subject, content])}`, kind, subject }
}

/** The rules and waivers that let more through than before. */
export function policyWeakenings(before: SuiteSettings, after: SuiteSettings): Weakening[] {
  const found: Weakening[] = []
  const add: Add = (...change) => void found.push(weakening(...change))
  const [old, now] = [clausesOf(before), clausesOf(after)]
  const placeOf = ({ api, at }: { api: string; at: string }): string => (api ? `${at} of ${api}` : at)
  for (const rule of now.rules) {
    if (!old.rules.some((other) => isAsStrict(rule, other)))
      add('rule-loosened', `${placeOf(rule)} as ${rule.as}`, rule)
  }
  for (const rule of old.rules) {
    const overlapping = now.rules.filter((other) => mayOverlap(rule, other))
    if (
      overlapping.length > 0 &&
      !overlapping.some((other) => placeOf(other) === placeOf(rule) && other.as === rule.as)
    ) {
      const subject = `${placeOf(rule)} as ${rule.as} is gone, and another rule may apply there`
      add('rule-loosened', subject, rule, overlapping)
    }
  }
  for (const waiver of now.waivers) {
    if (!old.waivers.some((other) => isAsNarrow(waiver, other)))
      add('waiver-added', `${placeOf(waiver)} by ${waiver.by}`, waiver)
  }
  return found
}

/** Tightening needs no approval, nor does a new scenario of requests and SQL. New baselines are listed, as `baseline-added`. */
export function weakeningsBetween(before: SuiteState, after: SuiteState): Weakening[] {
  const found: Weakening[] = []
  const add: Add = (...change) => void found.push(weakening(...change))
  const compare = (kind: string, subject: string, was: unknown, is: unknown): void => {
    if (digestOf(was) !== digestOf(is)) add(kind, subject, was, is)
  }
  const [was, is] = [before.suite, after.suite]

  const scenarios = new Map(is.scenarios.map((scenario) => [scenario.name, scenario]))
  for (const { name, skip, steps } of was.scenarios) {
    const now = scenarios.get(name)
    if (!now) add('scenario-deleted', name, steps)
    else if (now.skip && !skip) add('scenario-skipped', name, steps)
    else compare('scenario-edited', name, steps, now.steps)
  }
  const known = new Set(was.scenarios.map(({ name }) => name))
  for (const [name, scenario] of scenarios) {
    // A command can do the candidate's work for it, and so meet the contract.
    if (!known.has(name) && scheduleOf(scenario).some(({ action }) => 'run' in action))
      add('command-added', name, scenario.steps)
    const [old, baseline] = [was.baselines.get(name), is.baselines.get(name)]
    compare(old ? (baseline ? 'baseline-edited' : 'baseline-deleted') : 'baseline-added', name, old, baseline)
  }

  const [old, now] = [clausesOf(was.settings), clausesOf(is.settings)]
  found.push(...policyWeakenings(was.settings, is.settings))
  compare('masking-changed', 'masking', old.masking, now.masking)

  const requirements = new Map<string, number>()
  for (const { key, least } of requirementsOf(is.contract))
    requirements.set(key, Math.max(least, requirements.get(key) ?? 0))
  const isKept = ({ key, least }: Requirement): boolean => (requirements.get(key) ?? 0) >= least
  for (const requirement of requirementsOf(was.contract))
    if (!isKept(requirement))
      add('contract-shrunk', requirement.text, requirement.least, requirements.get(requirement.key))
  // Which API a request belongs to decides which rules it is held to.
  if ([...old.rules, ...old.waivers].some(({ api }) => api)) {
    const routes = ({ settings }: Suite): unknown[] => (settings.apis ?? []).map(({ name, when }) => [name, when])
    compare('apis-changed', 'apis', routes(was), routes(is))
  }

  const successes = ({ settings }: Suite): unknown[] =>
    (settings.apis ?? []).flatMap(({ name, success }) => (success ? [[name, success]] : []))
  compare('success-changed', 'apis', successes(was), successes(is))

  for (const side of ['legacy', 'candidate'] as const)
    compare('system-changed', side, was.settings[side], is.settings[side])
  compare('stubs-changed', 'stubs', was.settings.stubs, is.settings.stubs)
  const data = ({ settings, setup }: Suite): unknown[] => [settings.database, setup.map(({ sql }) => sql)]
  compare('data-changed', 'database', data(was), data(is))
  for (const setting of ['secrets', 'timeout', 'build'] as const)
    compare('setting-changed', setting, was.settings[setting], is.settings[setting])
  for (const path of was.settings.guard)
    if (!is.settings.guard.includes(path)) add('setting-changed', `guard lost ${path}`)
  for (const file of new Set([...before.guarded.keys(), ...after.guarded.keys()])) {
    const isCovered = guardedPaths(was.settings).some(
      (path) => !relative(resolve(is.folder, path), resolve(is.folder, file)).startsWith('..'),
    )
    if (isCovered) compare('guarded-file-changed', file, before.guarded.get(file), after.guarded.get(file))
  }
  return found
}
