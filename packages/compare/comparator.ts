import { contentOf, formatOf } from '../body/content.js'
import type { Agrees, Content } from '../body/format.js'
import { FULL_LIMITS, TooLarge } from '../body/limits.js'
import { mediaOf } from '../body/media.js'
import type { Value } from '../body/value.js'
import { parsePath } from '../model/paths/path.js'
import type { Observation } from '../model/traffic/exchange.js'
import { headerValue } from '../model/traffic/headers.js'
import { unlessThrown } from '../runtime/unless-thrown.js'
import { type Comparison, comparisonOf } from './comparison.js'
import { type Context, type ValueContext, waiverTimeOf } from './context.js'
import { Report, trailAt } from './differences.js'
import { differingHeaders, type HeaderMap, headerMap, IGNORED_HEADERS, inStep } from './headers.js'
import { createPageComparator } from './pages/pages.js'
import { type Clause, type Clauses, clauseOf, compilePolicy, type Policy } from './policy.js'
import { usedWaivers } from './waivers.js'
import { Walk } from './walk.js'

/** `uncapped` lists every difference, however many. */
export type Comparator = (
  legacy: Observation,
  candidate: Observation,
  context: Context,
  uncapped?: boolean,
) => Comparison

/** Compares two trees as the values at `root`, such as `$.rows.orders`. It lists every difference. */
export type ValueComparator = (
  legacy: Value | undefined,
  candidate: Value | undefined,
  root: string,
  context: ValueContext,
) => Comparison

const STATUS = trailAt('$.status')
const HEADERS = trailAt('$.headers')
const BODY = trailAt('$.body')

export function createComparator(policy: Policy, limits = FULL_LIMITS): Comparator {
  const clauses = compilePolicy(policy)
  const comparePages = createPageComparator(policy)
  const ignored = new Set([...IGNORED_HEADERS, ...policy.ignoreHeaders])
  const isIrrelevant = (name: string): boolean =>
    name !== 'content-encoding' && name !== 'content-type' && ignored.has(name)

  return (legacy, candidate, context, uncapped = false) => {
    const sameStatus = legacy.status === candidate.status
    const sameBytes = legacy.body.equals(candidate.body)
    const sameHeaders = context.request.method !== 'HEAD' && inStep(legacy.headers, candidate.headers, isIrrelevant)
    if (sameStatus && sameBytes && sameHeaders) return comparisonOf([])
    if (!sameStatus && validatorsDiffer(legacy, candidate, context))
      return { ...comparisonOf([]), verdict: 'skipped', reason: 'not-modified' }

    return walked(context, uncapped, (walk) => {
      if (!sameStatus && !walk.outright('status', legacy.status, candidate.status, clauses.child('status'), STATUS))
        return
      let [sameReading, sameEncoding] = [true, true]
      if (!sameHeaders) {
        const [ours, theirs] = [headerMap(legacy.headers), headerMap(candidate.headers)]
        walk.values(...differingHeaders(ours, theirs, ignored, context), clauses.child('headers'), HEADERS)
        sameReading = readAlike(ours, theirs)
        sameEncoding = ours.get('content-encoding') === theirs.get('content-encoding')
      }
      if (sameBytes && sameReading && sameEncoding) return
      const [ourBody, theirBody] = [contentOf(legacy, limits), contentOf(candidate, limits)]
      const asPages = comparePages(
        walk,
        [ourBody, theirBody],
        [legacy.headers, candidate.headers],
        clauses.child('body'),
      )
      if (asPages === undefined) compareBodies(walk, ourBody, theirBody, sameReading, clauses.child('body'))
    })
  }
}

export function createValueComparator(policy: Pick<Policy, 'rules' | 'waivers'>): ValueComparator {
  const clauses = compilePolicy(policy)
  return (legacy, candidate, root, context) => {
    // A waiver of a whole table covers each row, so the descent stops at one.
    const below = parsePath(root).steps.reduce(
      (cursor, { select }) => (clauseOf(cursor, 'waived', waiverTimeOf(context)) ? cursor : cursor.child(select ?? -1)),
      clauses,
    )
    return walked(context, true, (walk) =>
      walk.values(legacy, candidate, below, { at: root, place: root.replace(/\[\d+\]/g, '[*]') }),
    )
  }
}

function walked(context: ValueContext, uncapped: boolean, compare: (walk: Walk) => void): Comparison {
  const report = new Report(!uncapped)
  const walk = new Walk(context, report)
  try {
    compare(walk)
  } catch (error) {
    // JSON inside strings can nest further than any one text does, until the stack runs out.
    if (!(error instanceof TooLarge || error instanceof RangeError)) throw error
    report.truncated = true
  }
  return comparisonOf(report.differences, {
    truncated: report.truncated,
    waivers: usedWaivers(walk.waived),
    undecided: walk.undecided,
  })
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
  const fallback = formatOf(ours)?.charsetIn ? undefined : 'utf-8'
  return (ours.charset ?? fallback) === (theirs.charset ?? fallback) && ours.boundary === theirs.boundary
}

/** Compares at the highest level that both bodies reach: structure, then text, then bytes. */
function compareBodies(walk: Walk, ours: Content, theirs: Content, sameReading: boolean, clauses: Clauses): boolean {
  const sameBytes = ours.bytes.equals(theirs.bytes)
  const asBytes = (): boolean =>
    sameBytes
      ? walk.outright('bytes', ours.bytes, theirs.bytes, clauses, BODY)
      : walk.values(ours.bytes, theirs.bytes, clauses, BODY)
  if (!ours.intact || !theirs.intact) return asBytes()
  if (sameBytes && sameReading) return true

  const agrees: Agrees<Clause> = (a, b, place) => walk.plainlyAgree(a, b, place, BODY)
  // After an error too, reading both bodies whole decides.
  if (ours.format === theirs.format && unlessThrown(() => ours.format?.skim?.(ours, theirs, clauses, agrees)))
    return true

  const ourTree = ours.format === theirs.format ? ours.structure() : undefined
  const theirTree = ourTree === undefined ? undefined : theirs.structure()
  if (theirTree !== undefined) return walk.values(ourTree, theirTree, clauses, BODY)

  const ourText = ours.text()
  const theirText = theirs.text()
  if (ourText !== undefined && theirText !== undefined) return walk.texts(ourText, theirText, clauses, BODY)
  // A charset means nothing on a type that is not text.
  return (sameBytes && !ours.format) || asBytes()
}
