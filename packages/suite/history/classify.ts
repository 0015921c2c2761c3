import { type CheckFile, type OpenCheck, openCheck, type RowRange } from './archive.js'

export const CLASSES = ['preserved', 'drifted', 'unstable', 'co-evolved', 'added', 'removed'] as const
type Class = (typeof CLASSES)[number]

export interface Change {
  scenario: string
  step: string
  class: Exclude<Class, 'preserved'>
  /** The first commit after `from` whose check shows other behaviour. */
  firstChanged?: string
  ms: [from: number | undefined, to: number | undefined]
}

export interface Classified {
  counts: Record<Class, number>
  changes: Change[]
}

/** One scenario in one check. */
interface ScenarioCheck extends RowRange {
  check: OpenCheck
  fingerprints: ArrayLike<bigint>
  definition: bigint | undefined
}

/** A change whose first commit is not found yet. It is case `nth` of its scenario wherever that has the steps `steps`. */
interface ChangeSearch {
  change: Change
  was: bigint
  steps: string
  nth: number
}

/** Classes every case by how it changed between two commits. `between` are the commits after `from` and before `to`, the oldest first. */
export async function classify(
  checks: Map<string, CheckFile[]>,
  from: string,
  to: string,
  between: string[],
): Promise<Classified> {
  const labels = new Map<string, Map<string, number>>()

  /** Each step's place in its scenario. Decoding text is the slow part, so it is done only where something changed. */
  async function placesIn(check: OpenCheck, { start, count, steps }: RowRange): Promise<Map<string, number>> {
    let places = labels.get(steps)
    if (!places) {
      const column = await check.column('step')
      places = new Map()
      for (let nth = 0; nth < count; nth++) places.set(column[start + nth] as string, nth)
      labels.set(steps, places)
    }
    return places
  }

  /** A check may be of some scenarios only, so each scenario has its own list of checks, the latest last. */
  async function byScenario(commit: string): Promise<Map<string, ScenarioCheck[]>> {
    const scenarios = new Map<string, ScenarioCheck[]>()
    for (const { path } of checks.get(commit) ?? []) {
      const check = openCheck(path)
      const [fingerprints, definitions] = [await check.column('fingerprint'), await check.column('definition')]
      for (const [name, { start, count, steps }] of check.layout) {
        const checked = { start, count, steps, check, fingerprints, definition: definitions[start] }
        scenarios.set(name, [...(scenarios.get(name) ?? []), checked])
      }
    }
    return scenarios
  }

  const [before, after] = [await byScenario(from), await byScenario(to)]
  const counts = { preserved: 0, drifted: 0, unstable: 0, 'co-evolved': 0, added: 0, removed: 0 }
  const changes: Change[] = []
  let searches: ChangeSearch[] = []
  for (const scenario of new Set([...before.keys(), ...after.keys()])) {
    const ends = [before.get(scenario) ?? [], after.get(scenario) ?? []]
    const [old, now] = ends.map((checkedRuns) => checkedRuns.at(-1))
    const repeats = ends.flatMap(repeatsAmong).filter(([one, other]) => !areAlike(one, other))
    if (old && now && repeats.length === 0 && areAlike(old, now)) {
      counts.preserved += now.count
      continue
    }
    const unstable = new Set<string>()
    for (const [one, other] of repeats) {
      const theirs = await placesIn(other.check, other)
      for (const [step, nth] of await placesIn(one.check, one)) {
        if (fingerprintAt(one, nth) !== fingerprintAt(other, theirs.get(step))) unstable.add(step)
      }
    }
    const [oldPlaces, newPlaces] = [old && (await placesIn(old.check, old)), now && (await placesIn(now.check, now))]
    const [oldMs, newMs] = [await old?.check.column('ms'), await now?.check.column('ms')]
    const changed =
      old?.definition !== now?.definition ? 'co-evolved' : old?.check.code === now?.check.code ? 'unstable' : 'drifted'
    const steps =
      oldPlaces === newPlaces
        ? oldPlaces?.keys()
        : new Set([...(oldPlaces?.keys() ?? []), ...(newPlaces?.keys() ?? [])])
    for (const step of steps ?? []) {
      const i = oldPlaces?.get(step)
      const j = newPlaces?.get(step)
      const was = fingerprintAt(old, i)
      const is = fingerprintAt(now, j)
      const kind =
        was === undefined
          ? 'added'
          : is === undefined
            ? 'removed'
            : unstable.has(step)
              ? 'unstable'
              : was === is
                ? 'preserved'
                : changed
      counts[kind]++
      if (kind === 'preserved') continue
      const change: Change = { scenario, step, class: kind, ms: [oldMs?.[rowOf(old, i)], newMs?.[rowOf(now, j)]] }
      changes.push(change)
      if (!old || was === undefined || is === undefined || was === is) continue
      change.firstChanged = to
      searches.push({ change, was, steps: old.steps, nth: i as number })
    }
  }

  for (const commit of between) {
    for (const { path } of searches.length > 0 ? (checks.get(commit) ?? []) : []) {
      const check = openCheck(path)
      const fingerprints = await check.column('fingerprint')
      const left: ChangeSearch[] = []
      for (const each of searches) {
        const range = check.layout.get(each.change.scenario)
        const nth =
          !range || range.steps === each.steps ? each.nth : (await placesIn(check, range)).get(each.change.step)
        if (!range || nth === undefined || fingerprints[range.start + nth] === each.was) left.push(each)
        else each.change.firstChanged = commit
      }
      searches = left
    }
  }
  return { counts, changes }
}

function rowOf(checked: ScenarioCheck | undefined, nth: number | undefined): number {
  return checked && nth !== undefined ? checked.start + nth : -1
}

function fingerprintAt(checked: ScenarioCheck | undefined, nth: number | undefined): bigint | undefined {
  return checked?.fingerprints[rowOf(checked, nth)]
}

function areAlike(one: ScenarioCheck, other: ScenarioCheck): boolean {
  let nth = 0
  while (nth < one.count && one.fingerprints[one.start + nth] === other.fingerprints[other.start + nth]) nth++
  return one.steps === other.steps && nth === one.count
}

/** Pairs each check of one commit with the first that had the same code and scenario. */
function repeatsAmong(checkedRuns: ScenarioCheck[]): [ScenarioCheck, ScenarioCheck][] {
  return checkedRuns.flatMap((checked): [ScenarioCheck, ScenarioCheck][] => {
    const first = checkedRuns.find(
      ({ check, definition }) => check.code === checked.check.code && definition === checked.definition,
    )
    return first && first !== checked ? [[first, checked]] : []
  })
}
