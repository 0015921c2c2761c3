import type { Reason } from './verdict.js'

/**
 * What a reason means for readiness.
 *
 * - `none`: it does not count against the candidate, since neither the candidate nor the agreement decided it.
 * - `outage`: the candidate could not be asked, or gave no answer. One brief outage is forgiven.
 * - `fault`: the request was set aside for what the candidate did, or because the two sides differed.
 */
export type Weight = 'none' | 'outage' | 'fault'

/** Where one reason has several causes, the verifier marks the outcomes with an innocent one as `excused`. */
export const WEIGHTS: Record<Reason, Weight> = {
  // The operator's settings decided.
  paused: 'none',
  off: 'none',
  'unsafe-method': 'none',
  action: 'none',
  'replay-wrote': 'none',
  window: 'none',
  ratio: 'none',
  rate: 'none',
  'no-settings': 'none',
  cutover: 'none',
  'not-rehearsing': 'none',
  unproven: 'none',
  serving: 'none',
  'unsafe-database': 'none',
  'no-journal': 'none',

  // The client, legacy, another writer or the journal decided.
  stream: 'none',
  aborted: 'none',
  'no-response': 'none',
  malformed: 'none',
  rival: 'none',
  'before-images-differ': 'none',
  'late-write': 'none',
  'journal-lapsed': 'none',
  'unknown-writer': 'none',

  // Only a replayed file has these, and it has no bearing on readiness.
  'no-body': 'none',
  'other-host': 'none',
  'masked-request': 'none',
  'masked-value': 'none',
  'other-secret': 'none',

  // It counts already, as a mismatch.
  intermittent: 'none',

  unreachable: 'outage',
  timeout: 'outage',
  backoff: 'outage',
  halted: 'outage',
  'fell-back': 'outage',
  'cutover-failed': 'outage',
  'rehearsal-failed': 'outage',
  'no-library': 'outage',
  'wrong-secret': 'outage',
  // The set-up failed, and what the candidate would have done is unknown.
  'no-credentials': 'outage',
  'no-proxy': 'outage',
  'not-isolated': 'outage',
  'database-unreadable': 'outage',
  'prediction-lost': 'outage',
  'unreadable-table': 'outage',
  // Excused unless the candidate is slow.
  overload: 'outage',
  expired: 'outage',
  'no-turn': 'outage',

  committed: 'fault',
  bypass: 'fault',
  'unsafe-statement': 'fault',
  'procedure-commits': 'fault',
  unsupported: 'fault',
  'network-write': 'fault',
  uncontained: 'fault',
  'other-database': 'fault',
  'blocked-call': 'fault',
  'background-work': 'fault',
  'rehearsed-state': 'fault',
  // Equal bodies are never opened, so only an answer that differs can break a comparison.
  internal: 'fault',
  // Excused if the gateway could not capture the request or legacy's answer.
  'too-large': 'fault',
  // Excused if it was legacy that answered 304.
  'not-modified': 'fault',
  // Excused if only legacy's side could not be followed.
  unfollowed: 'fault',
  // Only a mismatch is retried. It is excused if legacy then gives the answer that the candidate gave at first.
  'after-retry': 'fault',
  noise: 'fault',
  'legacy-status-changed': 'fault',
}
