import { type Filed, type OpenCheck, openCheck } from './archive.js'

export const CLASSES = ['preserved', 'drifted', 'unstable', 'co-evolved', 'added', 'removed'] as const

export interface Change {
  scenario: string
  step: string
  class: Exclude<(typeof CLASSES)[number], 'preserved'>
  /** The first commit after `from` whose check shows other behaviour. */
  firstChanged?: string
  ms: [from: number | undefined, to: number | undefined]
}

export interface Classified {
  counts: Record<(typeof CLASSES)[number], number>
  changes: Change[]
}

/** Where each case stands in the checks that share a layout. */
type Layout = Map<string, Map<string, number>>

interface Sheet {
  code: string
  layout: Layout
  fingerprint: ArrayLike<bigint>
  check: OpenCheck
}

/** `between` are the commits after `from` and before `to`, the oldest first. */
export async function classify(
  checks: Map<string, Filed[]>,
  from: string,
  to: string,
  between: string[],
): Promise<Classified> {
  const layouts = new Map<string, Layout>()

  async function sheetOf({ path }: Filed): Promise<Sheet> {
    const check = openCheck(path)
    let layout = layouts.get(check.layout)
    if (!layout) {
      layout = new Map()
      const [scenarios, steps] = [await check.column('scenario'), await check.column('step')]
      for (let row = 0; row < steps.length; row++) {
        const scenario = scenarios[row] as string
        layout.set(scenario, (layout.get(scenario) ?? new Map()).set(steps[row] as string, row))
      }
      layouts.set(check.layout, layout)
    }
    return { code: check.code, layout, fingerprint: await check.column('fingerprint'), check }
  }

  /** A check may be of some scenarios only, so each scenario has its own list of sheets, the latest last. */
  async function byScenario(commit: string) {
    const scenarios = new Map<string, (Sheet & { definition: ArrayLike<bigint>; ms: ArrayLike<number> })[]>()
    for (const filed of checks.get(commit) ?? []) {
      const sheet = await sheetOf(filed)
      const whole = { ...sheet, definition: await sheet.check.column('definition'), ms: await sheet.check.column('ms') }
      for (const name of sheet.layout.keys()) scenarios.set(name, [...(scenarios.get(name) ?? []), whole])
    }
    return scenarios
  }

  const [before, after] = [await byScenario(from), await byScenario(to)]
  const counts = { preserved: 0, drifted: 0, unstable: 0, 'co-evolved': 0, added: 0, removed: 0 }
  const changes: Change[] = []
  const unplaced = new Map<Change, bigint>()
  for (const scenario of new Set([...before.keys(), ...after.keys()])) {
    const ends = [before.get(scenario) ?? [], after.get(scenario) ?? []]
    const [old, now] = ends.map((sheets) => sheets.at(-1))
    const [oldRows, newRows] = [old?.layout.get(scenario), now?.layout.get(scenario)]
    const [oldDefinition, newDefinition] = [
      old?.definition[oldRows?.values().next().value ?? 0],
      now?.definition[newRows?.values().next().value ?? 0],
    ]
    const isRepeated = ends.some(({ length }) => length > 1)

    /** Whether two checks of one commit, on the same code and scenario, disagree. */
    const wavers = (step: string): boolean =>
      ends.some((sheets) => {
        const seen = new Map<string, bigint | undefined>()
        return sheets.some(({ code, layout, fingerprint, definition }) => {
          const rows = layout.get(scenario)
          const key = `${code} ${definition[rows?.values().next().value ?? 0]}`
          const value = fingerprint[rows?.get(step) ?? -1]
          return seen.has(key) ? seen.get(key) !== value : !seen.set(key, value)
        })
      })

    for (const step of oldRows === newRows
      ? (newRows?.keys() ?? [])
      : new Set([...(oldRows?.keys() ?? []), ...(newRows?.keys() ?? [])])) {
      const i = oldRows?.get(step) ?? -1
      const j = newRows?.get(step) ?? -1
      const was = old?.fingerprint[i]
      const is = now?.fingerprint[j]
      let kind: (typeof CLASSES)[number]
      if (was === undefined || is === undefined) kind = was === undefined ? 'added' : 'removed'
      else if (isRepeated && wavers(step)) kind = 'unstable'
      else if (was === is) kind = 'preserved'
      else kind = oldDefinition !== newDefinition ? 'co-evolved' : old?.code === now?.code ? 'unstable' : 'drifted'
      counts[kind]++
      if (kind === 'preserved') continue
      const change: Change = { scenario, step, class: kind, ms: [old?.ms[i], now?.ms[j]] }
      changes.push(change)
      if (was !== undefined && is !== undefined && was !== is) unplaced.set(change, was)
    }
  }

  for (const commit of between) {
    for (const filed of unplaced.size > 0 ? (checks.get(commit) ?? []) : []) {
      const { layout, fingerprint } = await sheetOf(filed)
      for (const [change, was] of unplaced) {
        const row = layout.get(change.scenario)?.get(change.step)
        if (row === undefined || fingerprint[row] === was) continue
        change.firstChanged = commit
        unplaced.delete(change)
      }
    }
  }
  for (const change of unplaced.keys()) change.firstChanged = to
  return { counts, changes }
}
