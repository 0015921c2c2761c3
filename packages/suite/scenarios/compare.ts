import type { Api, Directory } from '../../apis/directory.js'
import {
  type Comparator,
  type Comparison,
  createComparator,
  createValueComparator,
  type ValueComparator,
} from '../../compare/comparator.js'
import type { Context } from '../../compare/headers.js'
import type { Policy } from '../../compare/policy.js'
import { withoutEchoes } from '../../compare/rows/echoes.js'
import type { Equivalence } from '../../compare/rows/equivalence.js'
import { type ComparedRow, compareRows } from '../../compare/rows/rows.js'
import { holdsToken } from '../../mask/token.js'
import { cursorOver } from '../../model/paths/cursor.js'
import { parsePath, stepText } from '../../model/paths/path.js'
import { expiryOf, type Rule, type Waiver } from '../../model/settings/rule.js'
import type { Difference } from '../../model/verdicts/difference.js'
import type { Span } from '../../model/writes/prediction.js'
import type { Baseline, KeptStep } from './baseline.js'
import { shapeOf } from './keep.js'
import { callsValue, messageValue, NO_REQUEST, OWN_HOSTS, observationIn } from './kept-values.js'
import { alignedChanges, createPairs, mispairedIds, tablesOf } from './pairing.js'
import type { ExecutedStep, Run } from './run.js'

const WORST_FIRST = ['mismatch', 'skipped', 'waived', 'match'] as const

export interface StepComparison {
  verdict: Comparison['verdict']
  differences: Difference[]
  /** What a rule or pairing made equal, such as `$.body.requestId (uuid)`. */
  normalised: string[]
  waived: Waiver[]
}

interface Lens {
  compare: Comparator
  compareValues: ValueComparator
}

export function spanOf({ from, ms }: KeptStep): Span {
  return { from: Date.parse(from), to: Date.parse(from) + ms }
}

export function policyOf({ global }: Directory, { settings }: Api): Policy {
  return {
    rules: [...settings.rules, ...global.rules],
    waivers: [...settings.waivers, ...global.waivers],
    ignoreHeaders: [],
  }
}

function lensOf(policy: Policy): Lens {
  return { compare: createComparator(policy), compareValues: createValueComparator(policy) }
}

/** Compares each step that a run took with the baseline's, which must be of the same scenario. */
export function compareRuns(
  baseline: Pick<Baseline, 'steps' | 'tables'>,
  run: Run,
  directory: Directory,
): StepComparison[] {
  const tables = tablesOf(
    [...baseline.tables, ...run.tables],
    [...baseline.steps, ...run.steps.map(({ kept }) => kept)],
  )
  const pairs = createPairs()
  const strict = lensOf({ rules: [], waivers: [], ignoreHeaders: [] })
  const lenses = new Map<Api, { full: Lens; unwaived: Lens; policy: Policy; clausesAt: ReturnType<typeof finderOf> }>()

  function through(lens: Lens, ours: KeptStep, { kept: theirs, request: asked }: ExecutedStep) {
    const runs = { legacy: spanOf(ours), candidate: spanOf(theirs) }
    // Without its headers: each side was sent its own validators, so a 304 on one side alone is a difference.
    const request = asked ? { ...asked, headers: [], body: Buffer.from(asked.body) } : NO_REQUEST
    const context: Context = {
      ...OWN_HOSTS,
      request,
      at: runs.legacy.to,
      replayedAt: runs.candidate.to,
      isMasked: (value) => typeof value === 'string' && holdsToken(value),
      fitted(value, rule) {
        const step = [ours, theirs].find(({ fitted }) => fitted?.[value as string]?.includes(shapeOf(rule)))
        return step && (step.gists?.[value as string] ?? '')
      },
    }
    const values: ValueComparator = (legacy, candidate, root) =>
      lens.compareValues(legacy, candidate, root, context.at, context)
    let own: Equivalence | undefined
    const { same, ...rows } = compareRows(
      {
        ...alignedChanges(ours.rows ?? [], theirs.rows ?? [], tables, pairs.with()),
        tables,
        partlySeen: [],
        request: { ...request, headers: asked?.headers ?? [] },
        runs,
        withEarlier(paired) {
          own = paired
          return pairs.with(paired)
        },
      },
      values,
      context.at,
    )
    const [ourCalls, theirCalls] = [callsValue(ours), callsValue(theirs)]
    const messages = [
      lens.compare(observationIn(ours.response), observationIn(theirs.response), context, true),
      ...Object.keys({ ...ourCalls, ...theirCalls }).map((stub) =>
        values(ourCalls[stub] ?? [], theirCalls[stub] ?? [], `$.calls${stepText(stub)}`, context.at),
      ),
    ]
    const parts = [...messages.map((each) => withoutEchoes(each, same, values, context.at)), rows]
    const differences = parts.flatMap((part) => part.differences)
    const verdict = WORST_FIRST.find((each) => parts.some((part) => part.verdict === each)) ?? 'match'
    return {
      verdict,
      differences,
      rows: rows.rows,
      own: own as Equivalence,
      unpaired: messages.flatMap((each) => each.differences),
    }
  }

  return run.steps.map((taken, i) => {
    const { api, kept: theirs, request } = taken
    const ours = baseline.steps[i] as KeptStep
    let made = lenses.get(api)
    if (!made) {
      const policy = policyOf(directory, api)
      made = { policy, full: lensOf(policy), unwaived: lensOf({ ...policy, waivers: [] }), clausesAt: finderOf(policy) }
      lenses.set(api, made)
    }
    const { policy, clausesAt } = made
    const full = through(made.full, ours, taken)
    const unwaived = policy.waivers.length > 0 ? through(made.unwaived, ours, taken) : full
    const bare = policy.rules.length > 0 ? through(strict, ours, taken) : unwaived
    const bodyOf = (step: KeptStep) => messageValue(step.response ?? {}, 0).body
    const mispaired = mispairedIds(full.rows, `${request?.url} ${request?.body}`, () => [bodyOf(ours), bodyOf(theirs)])
    const verdict = mispaired.length > 0 ? 'mismatch' : full.verdict

    pairs.remember(full.own, full.rows, spanOf(theirs))
    const ruled = gone(bare.differences, unwaived.differences).flatMap(({ at }) =>
      clausesAt(at).flatMap((clause) => ('as' in clause ? `${clause.at} (${clause.as})` : [])),
    )
    const paired = [
      ...gone(bare.unpaired, bare.differences).map(({ place }) => place),
      ...pairedColumns(bare.rows, bare.differences),
    ]
    const waived = gone(unwaived.differences, full.differences).flatMap(({ at }) =>
      clausesAt(at).filter((clause) => 'by' in clause),
    )
    return {
      verdict,
      differences: [...full.differences, ...mispaired],
      normalised: [...ruled, ...paired.map((place) => `${place} (paired)`)],
      waived: waived.filter((waiver) => expiryOf(waiver) > Date.now()),
    }
  })
}

function gone(before: Difference[], after: Difference[]): Difference[] {
  const left = new Set(after.map(({ place }) => place))
  return before.filter(({ place }) => !left.has(place))
}

function pairedColumns(rows: ComparedRow[], differences: Difference[]): string[] {
  const differing = differences.map(({ place }) => place)
  const places = rows.flatMap(({ at, legacy, candidate }) =>
    Object.keys(legacy ?? {}).flatMap((name) =>
      candidate && legacy?.[name] !== candidate[name] ? at.replace(/\[\d+\]$/, '[*]') + stepText(name) : [],
    ),
  )
  return [...new Set(places)].filter((place) => !differing.some((other) => other.startsWith(place)))
}

/** Finds the rules and waivers that speak for a path, or for something that holds it. */
function finderOf({ rules, waivers }: Policy): (at: string) => (Rule | Waiver)[] {
  const root = cursorOver<Rule | Waiver>([...rules, ...waivers].map((clause) => [clause.at, clause]))
  return (at) => {
    let cursor = root
    const found = [...cursor.here]
    for (const { select } of parsePath(at).steps) {
      cursor = cursor.child(select ?? -1)
      found.push(...cursor.here)
    }
    return found
  }
}
