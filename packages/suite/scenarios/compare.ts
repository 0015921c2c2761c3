import type { Api, Directory } from '../../apis/directory.js'
import type { Comparison } from '../../compare/comparison.js'
import type { Equivalence } from '../../compare/rows/equivalence.js'
import type { ComparedRow } from '../../compare/rows/rows.js'
import { createJudge, type Judge } from '../../judge/judge.js'
import { requestOf } from '../../judge/kept.js'
import { observationOf, shapeNameOf } from '../../judge/masked.js'
import type { Judgement, Pair } from '../../judge/pair.js'
import { type ApiPolicy, policyOf } from '../../judge/policy.js'
import { cursorOver } from '../../model/paths/cursor.js'
import { parsePath, stepText } from '../../model/paths/path.js'
import { isSelector } from '../../model/paths/selector.js'
import { expiryOf, type Rule, type Waiver } from '../../model/settings/rule.js'
import { withoutHeaders } from '../../model/traffic/headers.js'
import type { Difference } from '../../model/verdicts/difference.js'
import { type KeptObservation, type KeptRequest, MASK_EDITION } from '../../model/verdicts/example.js'
import type { Span } from '../../model/writes/prediction.js'
import type { Baseline, KeptStep } from './baseline.js'
import { callsValue, NO_REQUEST, OWN_HOSTS, observationIn } from './kept-values.js'
import { alignedChanges, createPairs, tablesOf } from './pairing.js'
import type { ExecutedStep, Run } from './run.js'

export interface StepComparison extends Pick<Comparison, 'verdict' | 'differences'> {
  /** What a rule or pairing made equal, such as `$.body.requestId (uuid)`. */
  normalised: string[]
  waived: Waiver[]
  /** The step's request as it may be shown, if the run's own may not. */
  request?: KeptRequest
}

/** The judge of an API, and two stricter ones that show what its waivers and rules did. */
interface Judges {
  full: Judge
  unwaived: Judge
  strict: Judge
  clausesAt(at: string): (Rule | Waiver)[]
}

export function spanOf({ from, ms }: KeptStep): Span {
  return { from: Date.parse(from), to: Date.parse(from) + ms }
}

function judgesOf(policy: ApiPolicy, maskKey: Buffer): Judges {
  const full = createJudge(policy, maskKey)
  const unwaived = policy.waivers.length > 0 ? createJudge({ ...policy, waivers: [] }, maskKey) : full
  const strict = policy.rules.length > 0 ? createJudge({ ...policy, rules: [], waivers: [] }, maskKey) : unwaived
  return { full, unwaived, strict, clausesAt: finderOf(policy) }
}

function pairOf(ours: KeptStep, { kept: theirs, request: sent }: ExecutedStep): Pair<KeptObservation> {
  // Each side was sent its own validators, so a 304 on one side alone is a difference.
  const headers = withoutHeaders(
    sent?.headers ?? [],
    (name) => name === 'if-none-match' || name === 'if-modified-since',
  )
  const request = sent ? requestOf({ ...sent, headers }) : NO_REQUEST
  return {
    legacy: observationIn(ours.response),
    candidate: observationIn(theirs.response),
    calls: { legacy: callsValue(ours), candidate: callsValue(theirs) },
    context: { ...OWN_HOSTS, request, at: spanOf(ours).to, replayedAt: spanOf(theirs).to },
  }
}

/** Compares each step that a run took with the baseline's, which must be of the same scenario. */
export function compareRuns(
  baseline: Pick<Baseline, 'steps' | 'tables'>,
  run: Run,
  { directory, maskKey }: { directory: Directory; maskKey: Buffer },
): StepComparison[] {
  const tables = tablesOf(
    [...baseline.tables, ...run.tables],
    [...baseline.steps, ...run.steps.map(({ kept }) => kept)],
  )
  const pairs = createPairs()
  const judgesByApi = new Map<Api, Judges>()

  return run.steps.map((executed, i) => {
    const { api, kept: theirs } = executed
    const ours = baseline.steps[i] as KeptStep
    const judges = judgesByApi.get(api) ?? judgesOf(policyOf(directory.global, api.settings), maskKey)
    judgesByApi.set(api, judges)
    // A suite is recorded and checked under one set of rules.
    const tried = judges.full.policy.rules.map(shapeNameOf)
    const notes = [ours, theirs].map((step) => ({ ...step, tried }))
    const messages = pairOf(ours, executed)
    let own: Equivalence | undefined
    const rows: Pair['rows'] = {
      ...alignedChanges(ours.rows ?? [], theirs.rows ?? [], tables, pairs.with()),
      tables,
      partlySeen: [],
      runs: { legacy: spanOf(ours), candidate: spanOf(theirs) },
      separateDatabases: true,
      withEarlier(paired) {
        own = paired
        return pairs.with(paired)
      },
    }
    const judged = (judge: Judge): Judgement => judge.compareKept({ ...messages, rows }, notes)
    const full = judged(judges.full)
    const unwaived = judges.unwaived === judges.full ? full : judged(judges.unwaived)
    const strict = judges.strict === judges.unwaived ? unwaived : judged(judges.strict)
    if (own) pairs.remember(own, full.write?.rows ?? [], spanOf(theirs))

    const ruled = gone(strict.differences, unwaived.differences).flatMap(({ at, place }) =>
      isSelector(at)
        ? `${place} (rule)`
        : judges.clausesAt(at).flatMap((clause) => ('as' in clause ? `${clause.at} (${clause.as})` : [])),
    )
    const paired = [
      ...gone(judges.strict.compareKept(messages, notes).differences, strict.differences).map(({ place }) => place),
      ...pairedColumns(strict.write?.rows ?? [], strict.differences),
    ]
    const isUsedInPage = ({ at }: Waiver): boolean =>
      (isSelector(at) || at.startsWith('$.body')) && Boolean(full.waivers?.some((used) => used.at === at))
    const waived = gone(unwaived.differences, full.differences).flatMap(({ at }) =>
      isSelector(at)
        ? judges.full.policy.waivers.filter(isUsedInPage)
        : judges.clausesAt(at).filter((clause) => 'by' in clause),
    )
    return {
      verdict: full.verdict,
      differences: full.differences,
      ...(run.maskEdition < MASK_EDITION && maskedAnew(judges.full, executed, messages, full)),
      normalised: [...ruled, ...paired.map((place) => `${place} (paired)`)],
      waived: waived.filter((waiver) => expiryOf(waiver) > Date.now()),
    }
  })
}

/** What is shown of a run that was masked as an older baseline is, masked under today's defaults. */
function maskedAnew(
  { masker }: Judge,
  { request: sent }: ExecutedStep,
  { legacy, candidate }: Pair<KeptObservation>,
  { differences, write }: Judgement,
): Pick<StepComparison, 'differences' | 'request'> {
  const request = sent ? requestOf(sent) : NO_REQUEST
  const shown = masker.evidence(request, observationOf(legacy), observationOf(candidate), differences, write?.rows)
  return { differences: shown.differences, request: sent && shown.request }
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
function finderOf({ rules, waivers }: ApiPolicy): (at: string) => (Rule | Waiver)[] {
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
