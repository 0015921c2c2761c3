import { randomUUID } from 'node:crypto'
import { NO_BYTES } from '../../http/message.js'
import type { CapturedRequest } from '../../model/traffic/exchange.js'
import { withoutHeaders } from '../../model/traffic/headers.js'
import type { Origin } from '../../model/traffic/origin.js'
import { LINGER_MS } from '../../rehearsal/protocol/proxy-command.js'
import type { FailedRehearsal } from '../../rehearsal/protocol/report.js'
import { withDeadline } from '../../runtime/deadline.js'
import type { Keys } from '../../secret/keys.js'
import { failureOf, proxyFailureOf, unproven } from './failure.js'
import { instanceAt } from './instance.js'
import { type Proof, prove, RECONNECTED } from './proof.js'
import { proxyControl } from './proxy-control.js'
import type { RehearsalResult, RehearsalTarget, RehearseOptions } from './target.js'

/** The part of the budget in which the proxy rolls back, and the time for its reply to travel. */
const MARGIN_MS = 25
const GRACE_MS = 100

const STILL_PROVING = unproven("the instance's way to the proxy is still being proved")

export interface ProxyTargetOptions {
  /** The rehearsal-only instance. */
  candidate: Origin
  dbProxy: Origin
  /** The path of a GET that queries the database. Without it, clients' own reads serve. */
  probe?: string
}

/** An instance with no library, whose connection string names `understudy db-proxy`. */
export function proxyTarget(
  { candidate, dbProxy, probe }: ProxyTargetOptions,
  keys: Keys,
  budgetMs: number,
): RehearsalTarget {
  const instance = instanceAt(candidate, budgetMs + LINGER_MS / 2)
  const control = proxyControl(dbProxy, keys, budgetMs + LINGER_MS / 2)
  let proof: Proof | undefined
  let proving: Promise<Proof | FailedRehearsal> | undefined
  let busy = false
  /** A commit that came to light after its write had gone on to legacy. */
  let lateCommit: FailedRehearsal | undefined

  function readsFor({ headers }: CapturedRequest, { reads }: RehearseOptions): CapturedRequest[] {
    const bodiless = withoutHeaders(headers, (name) => name.startsWith('content-'))
    return probe ? [{ method: 'GET', url: probe, headers: bodiless, body: NO_BYTES }] : reads()
  }

  /** A proof that takes longer than `ms` goes on, for the next write. */
  function proveWithin(ms: number, reads: CapturedRequest[]): Promise<Proof | FailedRehearsal> {
    proof = undefined
    proving ??= prove(instance, control, reads).then((result) => {
      proving = undefined
      proof = 'verdict' in result ? undefined : result
      return result
    })
    return withDeadline(ms, 'The instance', proving).catch(() => STILL_PROVING)
  }

  async function rehearseOnce(
    request: CapturedRequest,
    options: RehearseOptions,
    deadline: number,
  ): Promise<RehearsalResult | FailedRehearsal> {
    // An earlier proof holds for as long as the same process answers, with the same connections to the proxy.
    const earlier = proof?.connection && proof.connection === instance.connection() ? proof : undefined
    const spareMs = deadline - performance.now() - options.budgetMs / 2
    const proven = earlier ?? (await proveWithin(spareMs, readsFor(request, options)))
    if ('verdict' in proven) return proven

    const turn = randomUUID()
    const left = deadline - performance.now() - MARGIN_MS
    const args = { turn, connections: earlier?.connections, budgetMs: left, watchMs: options.watchMs + MARGIN_MS }
    const [opened] = await control.send('open', args)
    if (opened.outcome === 'changed') {
      proof = undefined
      return rehearseOnce(request, options, deadline)
    }
    if (opened.outcome !== 'open') return proxyFailureOf(opened)
    proven.connections = opened.connections

    const from = Date.now()
    const answer = performance.now() < deadline ? await instance.ask(request, proven.connection) : 'timeout'
    const accepted = typeof answer !== 'string' && answer.status < 400
    // Past the deadline legacy has the request, and its commit must not be taken for the instance's.
    const alone = (await options.isAlone()) && performance.now() < deadline
    const runningAt = performance.now()
    const [finished, sealedPrediction] = await control.send('finish', { turn, alone, accepted })
    const arrived = performance.now()
    // A request that sent the proxy nothing may have been served from elsewhere.
    if (finished.outcome !== 'rehearsed' || finished.statements === 0) proof = undefined
    if (finished.outcome !== 'rehearsed') return proxyFailureOf(finished)
    if (typeof answer === 'string') return answer === 'reconnected' ? RECONNECTED : failureOf(answer)

    const { status, headers, body } = answer
    const { outcome, outbound, urgent, ageMs } = finished
    const run = { from, to: Date.now() }
    const reply = { outcome, response: { status, headers, body }, outbound, run, urgent, sealedPrediction }
    return { id: turn, runningAt, reply: { ...reply, endedAt: arrived - ageMs } }
  }

  return {
    candidate,
    async rehearse(request, options) {
      const commit = lateCommit
      lateCommit = undefined
      if (commit) return commit
      // What is left of a request that timed out would run in the next rehearsal, and be taken for part of it.
      if (busy) return { verdict: 'skipped', reason: 'no-turn', detail: 'the instance is still at an earlier write' }
      busy = true
      const rehearsing = rehearseOnce(request, options, performance.now() + options.budgetMs).finally(() => {
        busy = false
      })
      return withDeadline(options.budgetMs + GRACE_MS, 'The instance', rehearsing).catch(() => {
        void rehearsing.then((result) => {
          if ('verdict' in result && result.reason === 'committed') lateCommit = result
        })
        return failureOf('timeout')
      })
    },
    async close() {
      await Promise.all([instance.close(), control.close()])
    },
  }
}
