import { type Filed, type OpenCheck, openCheck, type Stretch } from './archive.js'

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
interface Sheet extends Stretch {
  check: OpenCheck
  fingerprints: ArrayLike<bigint>
  definition: bigint | undefined
}

/** A change whose first commit is sought. It is case `nth` of its scenario wherever that has the steps `steps`. */
interface Sought {
  change: Change
  was: bigint
  steps: string
  nth: number
}

/** `between` are the commits after `from` and before `to`, the oldest first. */
export async function classify(
  checks: Map<string, Filed[]>,
  from: string,
  to: string,
  between: string[],
): Promise<Classified> {
  const labels = new Map<string, Map<string, number>>()

  /** Each step's place in its scenario. Decoding text is the slow part, so it is done only where something changed. */
  async function placesIn(check: OpenCheck, { start, count, steps }: Stretch): Promise<Map<string, number>> {
    let places = labels.get(steps)
    if (!places) {
      const column = await check.column('step')
      places = new Map()
      for (let nth = 0; nth < count; nth++) places.set(column[start + nth] as string, nth)
      labels.set(steps, places)
    }
    return places
  }

  /** A check may be of some scenarios only, so each scenario has its own list of sheets, the latest last. */
  async function byScenario(commit: string): Promise<Map<string, Sheet[]>> {
    const scenarios = new Map<string, Sheet[]>()
    for (const { path } of checks.get(commit) ?? []) {
      const check = openCheck(path)
      const [fingerprints, definitions] = [await check.column('fingerprint'), await check.column('definition')]
      for (const [name, { start, count, steps }] of check.layout) {
        const sheet = { start, count, steps, check, fingerprints, definition: definitions[start] }
        scenarios.set(name, [...(scenarios.get(name) ?? []), sheet])
      }
    }
    return scenarios
  }

  const [before, after] = [await byScenario(from), await byScenario(to)]
  const counts = { preserved: 0, drifted: 0, unstable: 0, 'co-evolved': 0, added: 0, removed: 0 }
  const changes: Change[] = []
  let sought: Sought[] = []
  for (const scenario of new Set([...before.keys(), ...after.keys()])) {
    const ends = [before.get(scenario) ?? [], after.get(scenario) ?? []]
    const [old, now] = ends.map((sheets) => sheets.at(-1))
    const repeats = ends.flatMap(repeatsAmong).filter(([one, other]) => !areAlike(one, other))
    if (old && now && repeats.length === 0 && areAlike(old, now)) {
      counts.preserved += now.count
      continue
    }
    const wavering = new Set<string>()
    for (const [one, other] of repeats) {
      const theirs = await placesIn(other.check, other)
      for (const [step, nth] of await placesIn(one.check, one)) {
        if (printAt(one, nth) !== printAt(other, theirs.get(step))) wavering.add(step)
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
      const was = printAt(old, i)
      const is = printAt(now, j)
      const kind =
        was === undefined
          ? 'added'
          : is === undefined
            ? 'removed'
            : wavering.has(step)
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
      sought.push({ change, was, steps: old.steps, nth: i as number })
    }
  }

  for (const commit of between) {
    for (const { path } of sought.length > 0 ? (checks.get(commit) ?? []) : []) {
      const check = openCheck(path)
      const fingerprints = await check.column('fingerprint')
      const left: Sought[] = []
      for (const each of sought) {
        const stretch = check.layout.get(each.change.scenario)
        const nth =
          !stretch || stretch.steps === each.steps ? each.nth : (await placesIn(check, stretch)).get(each.change.step)
        if (!stretch || nth === undefined || fingerprints[stretch.start + nth] === each.was) left.push(each)
        else each.change.firstChanged = commit
      }
      sought = left
    }
  }
  return { counts, changes }
}

function rowOf(sheet: Sheet | undefined, nth: number | undefined): number {
  return sheet && nth !== undefined ? sheet.start + nth : -1
}

function printAt(sheet: Sheet | undefined, nth: number | undefined): bigint | undefined {
  return sheet?.fingerprints[rowOf(sheet, nth)]
}

function areAlike(one: Sheet, other: Sheet): boolean {
  let nth = 0
  while (nth < one.count && one.fingerprints[one.start + nth] === other.fingerprints[other.start + nth]) nth++
  return one.steps === other.steps && nth === one.count
}

/** Pairs each check of one commit with the first that had the same code and scenario. */
function repeatsAmong(sheets: Sheet[]): [Sheet, Sheet][] {
  return sheets.flatMap((sheet): [Sheet, Sheet][] => {
    const first = sheets.find(
      ({ check, definition }) => check.code === sheet.check.code && definition === sheet.definition,
    )
    return first && first !== sheet ? [[first, sheet]] : []
  })
}
