import { z } from 'zod'

export const verdictSchema = z.enum(['match', 'waived', 'partial', 'mismatch', 'inconclusive', 'error', 'skipped'])
export type Verdict = z.infer<typeof verdictSchema>
export const VERDICTS: readonly Verdict[] = verdictSchema.options

/** Whether the two sides agreed in all that was compared. */
export function isAgreement(verdict: Verdict): boolean {
  return verdict === 'match' || verdict === 'waived' || verdict === 'partial'
}

export const countsSchema = z.record(verdictSchema, z.int())
export type Counts = z.infer<typeof countsSchema>

export function zeroCounts(): Counts {
  return { match: 0, waived: 0, partial: 0, mismatch: 0, inconclusive: 0, error: 0, skipped: 0 }
}

/** Why a request was not compared. */
export type SkipReason =
  | 'paused'
  | 'off'
  | 'unsafe-method'
  | 'action'
  | 'window'
  | 'ratio'
  | 'rate'
  | 'no-settings'
  | 'too-large'
  | 'stream'
  | 'aborted'
  | 'no-response'
  | 'malformed'
  | 'overload'
  | 'expired'
  | 'backoff'
  | 'not-modified'
  | 'cutover'
  // A gateway counts these two as it does skips, but their verdict is `error`.
  | 'fell-back'
  | 'cutover-failed'
  | 'not-rehearsing'
  | 'halted'
  | 'no-turn'
  | 'unproven'
  | 'unsafe-statement'
  | 'unsafe-database'
  | 'procedure-commits'
  | 'unsupported'
  | 'network-write'
  | 'uncontained'
  | 'serving'
  | 'other-database'
  // Only a replayed file has these.
  | 'replay-wrote'
  | 'no-body'
  | 'other-host'
  | 'masked-request'

/** What qualifies a verdict. Reasons are a closed list, so they can be logged and used as metric labels. */
export type Reason =
  | SkipReason
  // match
  | 'after-retry'
  // partial
  | 'no-journal'
  | 'unfollowed'
  // mismatch
  | 'intermittent'
  // inconclusive
  | 'noise'
  | 'legacy-status-changed'
  | 'rival'
  | 'before-images-differ'
  | 'late-write'
  | 'unknown-writer'
  | 'unreadable-table'
  | 'blocked-call'
  | 'background-work'
  | 'rehearsed-state'
  | 'journal-lapsed'
  | 'masked-value'
  | 'other-secret'
  // error
  | 'unreachable'
  | 'timeout'
  | 'no-credentials'
  | 'no-library'
  | 'no-proxy'
  | 'bypass'
  | 'not-isolated'
  | 'wrong-secret'
  | 'rehearsal-failed'
  | 'committed'
  | 'database-unreadable'
  | 'prediction-lost'
  | 'internal'
