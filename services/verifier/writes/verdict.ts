import type { WriteComparison } from '../../../packages/compare/rows/write.js'
import type { LegacyWrites } from '../../../packages/journal/legacy.js'
import type { Reason, Verdict } from '../../../packages/model/verdicts/verdict.js'
import type { Prediction } from '../../../packages/model/writes/prediction.js'
import type { CompletedRehearsal } from '../../../packages/rehearsal/protocol/report.js'

export interface WriteFacts {
  comparison: WriteComparison
  prediction: Prediction
  writes: LegacyWrites
  rehearsal: CompletedRehearsal
  legacyStatus: number
  /** Whether another writer is known to have been at work where it could matter. */
  disturbed: boolean
  /** Whether legacy went on writing after the window, with no new request to explain it. */
  late: boolean
}

export function writeVerdict(facts: WriteFacts): { verdict: Verdict; reason?: Reason } {
  const { comparison, prediction, writes, rehearsal } = facts
  const { verdict, reason } = comparison
  const inconclusive = (why: Reason): { verdict: Verdict; reason: Reason } => ({ verdict: 'inconclusive', reason: why })
  if (comparison.beforeImagesDiffer) return inconclusive('before-images-differ')
  if (verdict === 'mismatch' && facts.disturbed) return inconclusive('rival')
  if (facts.late) return inconclusive('late-write')
  if (verdict === 'mismatch') {
    const gaveUp = rehearsal.response.status >= 400 && rehearsal.response.status !== facts.legacyStatus
    if (gaveUp && rehearsal.outbound.some(({ outcome }) => outcome === 'blocked')) return inconclusive('blocked-call')
    const lapsed = writes.unfollowed.some(({ kind }) => kind === 'journal-lapsed')
    return lapsed && !comparison.responsesDiffer ? inconclusive('journal-lapsed') : { verdict }
  }
  if (verdict === 'skipped' || (writes.complete && prediction.unfollowed.length === 0)) return { verdict, reason }
  // A team may accept `partial` as evidence, so what needed a waiver must not pass for it.
  if (verdict === 'waived') return { verdict }
  const named = writes.unfollowed.length + prediction.unfollowed.length > 0
  return { verdict: 'partial', reason: named ? 'unfollowed' : 'no-journal' }
}

/**
 * Whether the journal shows another writer. One that began after legacy's answer and last write changed nothing that
 * legacy did. Unless legacy's role is named, any role beside the usual one, or a second one, is another writer's.
 */
export function journalShowsRival(
  { writers, rivals }: LegacyWrites,
  answeredAt: number,
  usualRoles: ReadonlySet<string>,
): boolean {
  const lastChance = Math.max(answeredAt, ...writers.map(({ from }) => from))
  const roles = new Set(writers.map(({ role }) => role))
  const isStranger = usualRoles.size > 0 && [...roles].some((role) => !usualRoles.has(role))
  return rivals.some(({ from }) => from <= lastChance) || roles.size > 1 || isStranger
}
