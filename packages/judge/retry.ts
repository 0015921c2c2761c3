import type { UsedWaiver } from '../compare/comparison.js'
import type { Context } from '../compare/context.js'
import { capped } from '../compare/differences.js'
import { isSelector } from '../model/paths/selector.js'
import type { Difference } from '../model/verdicts/difference.js'
import type { Reason } from '../model/verdicts/verdict.js'
import type { Judge } from './judge.js'
import type { Pair } from './pair.js'

type Answers = Pick<Pair, 'legacy' | 'candidate'>

export interface RetryJudgement {
  verdict: 'match' | 'waived' | 'mismatch' | 'inconclusive'
  reason?: Reason
  /** What stands against the candidate. */
  differences: Difference[]
  /** Where the two differ, but legacy also differs from itself. */
  noise: Difference[]
  /** Present if the verdict is `waived`. */
  waivers?: UsedWaiver[]
  /** The pair that both lists come from. */
  shown: 'first' | 'fresh'
}

const LAST_INDEX = /\[\d+\]$| line \d+$/
const WORD_BREAK = /([\s,;|<>"'=&]+)/

/** Judges a pair that mismatched, in the light of a fresh pair for the same request. */
export function judgeRetry({ compare }: Judge, context: Context, first: Answers, fresh: Answers): RetryJudgement {
  const before = compare({ ...first, context }, true).differences
  const after = compare({ ...fresh, context }, true)
  if (after.verdict === 'skipped') return judgement('mismatch', undefined, 'first', before, [])

  const recurring = new Set(before.filter(({ kind }) => kind !== 'bytes').map(signature))
  const recurs = (difference: Difference): boolean => recurring.has(signature(difference))
  if (first.legacy.status !== fresh.legacy.status) {
    const steady = after.differences.filter(recurs)
    if (steady.length) return judgement('mismatch', undefined, 'fresh', steady, [])
    return judgement('inconclusive', 'legacy-status-changed', 'first', [], [])
  }

  // Positions are those of the left-hand side, so legacy's movement is taken once from each end.
  const ownContext = { ...context, candidateHosts: context.legacyHosts }
  const movement = (from: Answers, to: Answers): Difference[] =>
    compare({ legacy: from.legacy, candidate: to.legacy, context: ownContext }, true).differences
  const now = sift(after.differences, movement(fresh, first), recurs)
  if (now.steady.length) return judgement('mismatch', undefined, 'fresh', now.steady, now.noise)
  const then = sift(before, movement(first, fresh), () => false)
  if (then.steady.length) return judgement('mismatch', 'intermittent', 'first', then.steady, then.noise)
  if (now.noise.length) return judgement('inconclusive', 'noise', 'fresh', [], now.noise)
  return { ...judgement(after.verdict, 'after-retry', 'fresh', [], []), waivers: after.waivers }
}

function judgement(
  verdict: RetryJudgement['verdict'],
  reason: Reason | undefined,
  shown: RetryJudgement['shown'],
  differences: Difference[],
  noise: Difference[],
): RetryJudgement {
  return { verdict, ...(reason && { reason }), differences: capped(differences), noise: capped(noise), shown }
}

function signature({ kind, place, legacy, candidate }: Difference): string {
  return `${kind} ${place} ${legacy} ${candidate}`
}

/** Parts the differences that legacy's own movement explains from those that it does not. */
function sift(
  differences: Difference[],
  movement: Difference[],
  isSteady: (difference: Difference) => boolean,
): { steady: Difference[]; noise: Difference[] } {
  const moves = new Map(movement.map((move) => [positionOf(move), move]))
  for (const move of movement) {
    // A list that lost an item has changed its members just as one that gained one has.
    const gap = move.candidate === undefined && LAST_INDEX.test(move.at) && positionOf({ ...move, legacy: undefined })
    if (gap && !moves.has(gap)) moves.set(gap, move)
  }
  const movedInPage = pageMovement(movement)
  const steady: Difference[] = []
  const noise: Difference[] = []
  for (const difference of differences) {
    const recurs = isSteady(difference)
    if (isSelector(difference.at) ? movedInPage(difference, recurs) : !recurs && explanation(difference, moves))
      noise.push(difference)
    else steady.push(difference)
  }
  return { steady, noise }
}

/**
 * Tells whether legacy's movement explains a difference in a page. A list that changes again between two answers has
 * its rows at other positions, so rows that came, went or moved explain all within that list's rows, and the reverse.
 */
function pageMovement(movement: Difference[]): (difference: Difference, recurs: boolean) => boolean {
  const isOfRows = ({ kind, at }: Difference): boolean => /^(?:missing|extra|order)$/.test(kind) && !/ [@$]/.test(at)
  const holders = ({ place }: Difference): string[] =>
    [...place.matchAll(/ |$/g)].map(({ index }) => place.slice(0, index))
  // The order is reported at the list, one step above its rows.
  const listOf = ({ kind, place }: Difference): string =>
    kind === 'order' ? place : place.replace(/ > \w+\[\*\]$/, '')
  const byPosition = new Map(movement.map((move) => [move.at, move]))
  const changedLists = new Set(movement.filter(isOfRows).map(listOf))
  const places = new Set(movement.map(({ place }) => place))
  const withMovedRows = new Set(movement.filter(({ place }) => place.includes('[*]')).flatMap(holders))
  const rowOf = ({ place, legacy, candidate }: Difference): string => `${place} ${legacy ?? candidate}`
  const movedRows = new Set(movement.filter(isOfRows).map(rowOf))
  return (difference, recurs) => {
    // Two writes may each add the same row.
    if (recurs) return isOfRows(difference) && movedRows.has(rowOf(difference))
    if (holders(difference).some((place) => changedLists.has(place))) return true
    if (isOfRows(difference)) return withMovedRows.has(difference.place)
    const move = byPosition.get(difference.at)
    return move ? wordsMoved(difference, move) : places.has(difference.place)
  }
}

/** An extra item has no position in legacy's list, and an offset into bytes says nothing of what follows it. */
function positionOf({ at, legacy }: Difference): string {
  return legacy === undefined ? at.replace(LAST_INDEX, '[+]') : at.replace(/ byte \d+$/, '')
}

function explanation(difference: Difference, moves: Map<string, Difference>): Difference | undefined {
  const position = positionOf(difference)
  const move = moves.get(position)
  if (move?.kind === 'text' && difference.kind === 'text') return wordsMoved(difference, move) ? move : undefined
  if (move && (move.kind === difference.kind || replacesWhole(move))) return move
  for (const { index } of position.matchAll(/[.[]/g)) {
    const above = moves.get(position.slice(0, index))
    if (above && replacesWhole(above)) return above
  }
  return undefined
}

/** A value that only changed, or a list that only changed its order, explains no other kind of difference. */
function replacesWhole({ kind }: Difference): boolean {
  return kind === 'missing' || kind === 'extra' || kind === 'null' || kind === 'type'
}

/** Whether, within one line, the candidate departs from legacy only in words that legacy itself changed. */
function wordsMoved(difference: Difference, move: Difference): boolean {
  if (difference.legacy === undefined || move.candidate === undefined) return true
  const [line = [], again = [], theirs = []] = [difference.legacy, move.candidate, difference.candidate].map((text) =>
    text?.split(WORD_BREAK),
  )
  if (line.length !== again.length) return theirs.length > 0
  return theirs.length === line.length && line.every((word, i) => word === theirs[i] || word !== again[i])
}
