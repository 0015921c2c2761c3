import { contentOf, structureOf } from '../body/content.js'
import { TooLarge } from '../body/limits.js'
import { mediaOf, textOf } from '../body/media.js'
import type { Value } from '../body/value.js'
import { parsePath } from '../model/paths/path.js'
import type { Observation } from '../model/traffic/exchange.js'
import { headerValue } from '../model/traffic/headers.js'
import type { Difference } from '../model/verdicts/difference.js'
import { Report, trailAt } from './differences.js'
import { type Context, differingHeaders, type HeaderMap, headerMap, IGNORED_HEADERS, inStep } from './headers.js'
import { type Clauses, clauseOf, compilePolicy, type Policy } from './policy.js'
import { Walk } from './walk.js'

export interface Comparison {
  verdict: 'match' | 'waived' | 'mismatch' | 'skipped'
  reason?: 'not-modified' | 'too-large'
  /** With real values: mask them before they are kept or shown. */
  differences: Difference[]
  /** Whether there were more differences than are listed. */
  truncated: boolean
  /** Set on a mismatch in which a waiver accepted some other difference. */
  waived?: true
}

/** `uncapped` lists every difference, however many. */
export type Comparator = (
  legacy: Observation,
  candidate: Observation,
  context: Context,
  uncapped?: boolean,
) => Comparison

/** Compares two trees as the values at `root`, such as `$.rows.orders`. Waivers expire against the time `at`. */
export type ValueComparator = (
  legacy: Value | undefined,
  candidate: Value | undefined,
  root: string,
  at: number,
  recording?: Pick<Context, 'replayedAt' | 'isMasked' | 'fitted'>,
) => Comparison

const STATUS = trailAt('$.status')
const HEADERS = trailAt('$.headers')
const BODY = trailAt('$.body')

export function createComparator(policy: Policy): Comparator {
  const clauses = compilePolicy(policy)
  const ignored = new Set([...IGNORED_HEADERS, ...policy.ignoreHeaders])
  const isIrrelevant = (name: string): boolean => name !== 'content-encoding' && ignored.has(name)

  return (legacy, candidate, context, uncapped = false) => {
    const sameStatus = legacy.status === candidate.status
    const sameBytes = legacy.body.equals(candidate.body)
    const isHead = context.request.method === 'HEAD'
    if (sameStatus && sameBytes && !isHead && inStep(legacy.headers, candidate.headers, isIrrelevant)) {
      return { verdict: 'match', differences: [], truncated: false }
    }
    if (!sameStatus && validatorsDiffer(legacy, candidate, context)) return skipped('not-modified')

    return judge(context, uncapped, (walk) => {
      if (!sameStatus && !walk.outright('status', legacy.status, candidate.status, clauses.child('status'), STATUS))
        return
      const ours = headerMap(legacy.headers)
      const theirs = headerMap(candidate.headers)
      walk.values(...differingHeaders(ours, theirs, ignored, context), clauses.child('headers'), HEADERS)
      const sameReading = readAlike(ours, theirs)
      if (sameBytes && sameReading && ours.get('content-encoding') === theirs.get('content-encoding')) return
      compareBodies(walk, legacy, candidate, sameReading, clauses.child('body'))
    })
  }
}

export function createValueComparator(policy: Pick<Policy, 'rules' | 'waivers'>): ValueComparator {
  const clauses = compilePolicy(policy)
  return (legacy, candidate, root, at, recording) => {
    // A waiver of a whole table covers each row, so the descent stops at one.
    const below = parsePath(root).steps.reduce(
      (cursor, { select }) =>
        clauseOf(cursor, 'waived', recording?.replayedAt ?? at) ? cursor : cursor.child(select ?? -1),
      clauses,
    )
    return judge({ ...recording, at }, false, (walk) =>
      walk.values(legacy, candidate, below, { at: root, place: root.replace(/\[\d+\]/g, '[*]') }),
    )
  }
}

function judge(
  { at, replayedAt = at, isMasked, fitted }: Pick<Context, 'at' | 'replayedAt' | 'isMasked' | 'fitted'>,
  uncapped: boolean,
  compare: (walk: Walk) => void,
): Comparison {
  const report = new Report(!uncapped)
  const walk = new Walk(replayedAt, report, replayedAt - at, isMasked, fitted)
  try {
    compare(walk)
  } catch (error) {
    // JSON inside strings can nest further than any one text does, until the stack runs out.
    if (!(error instanceof TooLarge || error instanceof RangeError)) throw error
    if (report.differences.length === 0) return skipped('too-large')
    report.truncated = true
  }
  const { differences, truncated } = report
  if (walk.undecided && differences.length === 0) return skipped(undefined)
  if (differences.length && walk.waived) return { verdict: 'mismatch', differences, truncated, waived: true }
  return { verdict: differences.length ? 'mismatch' : walk.waived ? 'waived' : 'match', differences, truncated }
}

function skipped(reason: Comparison['reason']): Comparison {
  return { verdict: 'skipped', reason, differences: [], truncated: false }
}

/** The request's validators came from legacy, so the candidate may rightly answer them otherwise. */
function validatorsDiffer(legacy: Observation, candidate: Observation, { request }: Context): boolean {
  const byTag = headerValue(request.headers, 'if-none-match') !== undefined
  const byDate = headerValue(request.headers, 'if-modified-since') !== undefined
  if (legacy.status === 304) return (byTag || byDate) && (candidate.status === 200 || candidate.status === 206)
  return legacy.status === 200 && candidate.status === 304 && byDate && !byTag
}

/** Whether the same bytes would be the same content on both sides. */
function readAlike(legacy: HeaderMap, candidate: HeaderMap): boolean {
  const ours = mediaOf(legacy.get('content-type'))
  const theirs = mediaOf(candidate.get('content-type'))
  const fallback = ours.format === 'xml' ? undefined : 'utf-8'
  return (ours.charset ?? fallback) === (theirs.charset ?? fallback) && ours.boundary === theirs.boundary
}

/** Compares at the highest level that both bodies reach: structure, then text, then bytes. */
function compareBodies(
  walk: Walk,
  legacy: Observation,
  candidate: Observation,
  sameReading: boolean,
  clauses: Clauses,
): boolean {
  const ours = contentOf(legacy)
  const theirs = contentOf(candidate)
  const sameBytes = ours.bytes.equals(theirs.bytes)
  const asBytes = (): boolean =>
    sameBytes
      ? walk.outright('bytes', ours.bytes, theirs.bytes, clauses, BODY)
      : walk.values(ours.bytes, theirs.bytes, clauses, BODY)
  if (!ours.intact || !theirs.intact) return asBytes()
  if (sameBytes && sameReading) return true

  const ourTree = ours.media.format === theirs.media.format ? structureOf(ours) : undefined
  const theirTree = ourTree === undefined ? undefined : structureOf(theirs)
  if (theirTree !== undefined) return walk.values(ourTree, theirTree, clauses, BODY)
  if (ours.media.format === 'multipart') return asBytes()

  const ourText = textOf(ours.bytes, ours.media)
  const theirText = textOf(theirs.bytes, theirs.media)
  if (ourText !== undefined && theirText !== undefined) return walk.texts(ourText, theirText, clauses, BODY)
  // A charset means nothing on a type that is not text.
  return (sameBytes && ours.media.format === 'other') || asBytes()
}
