import type { Runs } from '../../../packages/compare/rows/times.js'
import { JOURNAL } from '../../../packages/journal/legacy.js'
import { contextOf } from '../../../packages/judge/context.js'
import type { Judgement, Pair } from '../../../packages/judge/pair.js'
import type { Exchange } from '../../../packages/model/traffic/exchange.js'
import type { Difference } from '../../../packages/model/verdicts/difference.js'
import type { Systems } from '../../../packages/model/verdicts/example.js'
import type { Reason } from '../../../packages/model/verdicts/verdict.js'
import { ANY_TABLE, type Prediction, type Span } from '../../../packages/model/writes/prediction.js'
import type { Unfollowed } from '../../../packages/model/writes/row-change.js'
import type { Result } from '../context.js'
import type { WriteFacts } from './collect.js'

/** What could not be seen, of either side. */
export function unfollowedIn({ prediction, writes }: WriteFacts): Unfollowed[] {
  return [...prediction.unfollowed, ...writes.unfollowed]
}

/** A write as the judge takes it. */
export function pairOf(exchange: Exchange, systems: Systems, facts: WriteFacts): Pair {
  const { rehearsal, prediction, writes } = facts
  return {
    legacy: exchange.response,
    candidate: rehearsal.response,
    context: contextOf(exchange, systems),
    rows: {
      legacy: writes.changes,
      candidate: prediction.changes,
      tables: [...writes.tables, ...prediction.tables],
      partlySeen: unfollowedIn(facts).flatMap(({ kind, name }) =>
        kind === 'not-journaled' || kind === 'deferred' ? [] : name,
      ),
      runs: runsOf(facts),
    },
  }
}

/** A time may come from the database's clock or from an application's, so each run spans both. */
function runsOf({ rehearsal: { candidateRun, legacyRun, windowMs }, prediction: { position } }: WriteFacts): Runs {
  if (!position) return { legacy: legacyRun, candidate: candidateRun }
  const { to } = position.run
  const spanning = (a: Span, b: Span): Span => ({ from: Math.min(a.from, b.from), to: Math.max(a.to, b.to) })
  return {
    legacy: spanning(legacyRun, { from: to, to: to + windowMs }),
    candidate: spanning(candidateRun, position.run),
  }
}

/** The judge's verdict, unless the facts leave doubt that both sides were seen whole and undisturbed. */
export function writeVerdict(judgement: Judgement, facts: WriteFacts, legacyStatus: number): Result {
  const { verdict, reason, differences, write, waivers } = judgement
  const { rehearsal, prediction, writes } = facts
  const doubt = doubtAbout(facts, write?.beforeImagesDiffer === true)
  if (doubt) return { verdict: 'inconclusive', reason: doubt }
  if (verdict === 'mismatch') {
    if (isUncertain(differences, prediction)) return { verdict: 'inconclusive', reason: 'background-work' }
    // This names the cause and excuses nothing: readiness counts it against the candidate.
    const gaveUp = rehearsal.response.status >= 400 && rehearsal.response.status !== legacyStatus
    const wasBlocked = gaveUp && rehearsal.outbound.some(({ outcome }) => outcome === 'blocked')
    return wasBlocked ? { verdict: 'inconclusive', reason: 'blocked-call' } : { verdict }
  }
  // A team may accept `partial` as evidence, so what needed a broad waiver must not pass for it.
  const counts = verdict === 'match' || (verdict === 'waived' && !waivers?.some(({ broad }) => broad))
  if (!counts || (writes.complete && prediction.unfollowed.length === 0)) return { verdict, reason }
  if (unfollowedIn(facts).length === 0) return { verdict: 'partial', reason: 'no-journal' }
  return { verdict: 'partial', reason: 'unfollowed', excused: prediction.unfollowed.length === 0 }
}

/** Whether a difference is in a table whose predicted changes may not be this request's, or not all of them. */
function isUncertain(differences: Difference[], { uncertain = [] }: Prediction): boolean {
  const tables = differences.flatMap(({ at }) => /^\$\.rows(\.[^.[]+|\[".*?"\])/.exec(at)?.[1]?.toLowerCase() ?? [])
  const bare = tables.map((step) =>
    step
      .replace(/[\\"[\]]/g, '')
      .split('.')
      .at(-1),
  )
  return uncertain.some((name) => name === ANY_TABLE || bare.includes(name))
}

/** Why a write does not count. It must not depend on whether the two sides agree, or only agreements would count. */
function doubtAbout(facts: WriteFacts, beforeImagesDiffer: boolean): Reason | undefined {
  if (hidesNewRows(facts)) return 'unreadable-table'
  if (facts.writes.unfollowed.some(({ kind }) => kind === 'journal-lapsed')) return 'journal-lapsed'
  if (beforeImagesDiffer) return 'before-images-differ'
  if (facts.conflicts.length > 0) return 'rival'
  if (facts.late) return 'late-write'
  return facts.doubtful ? 'unknown-writer' : undefined
}

/** Whether a table that one side cannot read may have new rows. Their ids could not be paired, wherever they show. */
function hidesNewRows(facts: WriteFacts): boolean {
  const changes = [...facts.prediction.changes, ...facts.writes.changes]
  const isUnseen = (table: string): boolean => changes.every((change) => change.table !== table)
  return unfollowedIn(facts).some(
    ({ kind, name }) =>
      kind === 'unreadable' &&
      (name === JOURNAL ||
        changes.some(({ table, before }) => table === name && !before) ||
        (isUnseen(name) && facts.prediction.unfollowed.some((each) => each.name === name))),
  )
}
