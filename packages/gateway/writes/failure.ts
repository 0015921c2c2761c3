import type { StopReason } from '../../model/writes/prediction.js'
import type { ProxyReplies } from '../../rehearsal/protocol/proxy-command.js'
import type { RehearsalReply, Rehearsed } from '../../rehearsal/protocol/reply.js'
import type { FailedRehearsal } from '../../rehearsal/protocol/report.js'
import type { Failure } from '../../replay/client.js'
import type { Undelivered } from './proxy-control.js'

const STOPS: Record<StopReason, Omit<FailedRehearsal, 'detail'>> = {
  deadline: { verdict: 'error', reason: 'timeout' },
  committed: { verdict: 'error', reason: 'committed' },
  'handler-failed': { verdict: 'error', reason: 'rehearsal-failed' },
  'database-failed': { verdict: 'error', reason: 'rehearsal-failed' },
  rival: { verdict: 'inconclusive', reason: 'rival' },
  'too-large': { verdict: 'skipped', reason: 'too-large' },
  'unsafe-statement': { verdict: 'skipped', reason: 'unsafe-statement' },
  'unsafe-database': { verdict: 'skipped', reason: 'unsafe-database' },
  'procedure-commits': { verdict: 'skipped', reason: 'procedure-commits' },
  unsupported: { verdict: 'skipped', reason: 'unsupported' },
  'second-database': { verdict: 'skipped', reason: 'other-database' },
  'network-write': { verdict: 'skipped', reason: 'network-write' },
  uncontained: { verdict: 'skipped', reason: 'uncontained' },
  serving: { verdict: 'skipped', reason: 'serving' },
}

/** The verdict of a write whose rehearsal gave no prediction. */
export function failureOf(result: Failure | Exclude<RehearsalReply, Rehearsed>): FailedRehearsal {
  if (typeof result === 'string') return { verdict: result === 'too-large' ? 'skipped' : 'error', reason: result }
  if (result.outcome === 'stopped') return { ...STOPS[result.stop.reason], detail: result.stop.detail }
  const { reason } = result
  if (reason === 'too-large') return { verdict: 'skipped', reason }
  if (reason === 'no-library' || reason === 'wrong-secret') return { verdict: 'error', reason }
  const detail = `the candidate found the request ${reason}; check its clock`
  return { verdict: 'error', reason: 'rehearsal-failed', detail }
}

/** The verdict of a write that is not rehearsed because the instance is not known to use the proxy. */
export function unproven(detail: string): FailedRehearsal {
  return { verdict: 'skipped', reason: 'unproven', detail }
}

/** The verdict of a write that the rehearsal-only instance did not answer. */
export function unanswered(failure: Failure | 'reconnected'): FailedRehearsal {
  if (failure !== 'reconnected') return failureOf(failure)
  return unproven('the instance closed the connection on which its way to the proxy was proved')
}

/** The verdict of a write for which the database proxy did not do as it was asked. */
export function proxyFailureOf(
  answer: Exclude<ProxyReplies['open'], { outcome: 'open' | 'changed' }> | Undelivered,
): FailedRehearsal {
  switch (answer.outcome) {
    case 'stopped':
      return failureOf({ ...answer, outbound: [] })
    case 'bypass':
      return { verdict: 'error', reason: 'bypass', detail: answer.detail }
    case 'busy':
      return { verdict: 'skipped', reason: 'no-turn', detail: 'another proof or rehearsal has the database proxy' }
    case 'undelivered': {
      const { reason, detail } = answer
      return { verdict: reason === 'too-large' ? 'skipped' : 'error', reason, detail }
    }
  }
}
