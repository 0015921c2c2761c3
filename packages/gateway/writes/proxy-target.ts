import { randomUUID } from 'node:crypto'
import { NO_BYTES } from '../../http/message.js'
import type { CapturedRequest, Observation } from '../../model/traffic/exchange.js'
import { headerValue, withoutHeaders } from '../../model/traffic/headers.js'
import type { Origin } from '../../model/traffic/origin.js'
import { LINGER_MS } from '../../rehearsal/protocol/proxy-command.js'
import { REFUSAL_HEADER, REHEARSING } from '../../rehearsal/protocol/reply.js'
import type { FailedRehearsal } from '../../rehearsal/protocol/report.js'
import { withDeadline } from '../../runtime/deadline.js'
import type { Keys } from '../../secret/keys.js'
import { failureOf, proxyFailureOf, unanswered, unproven } from './failure.js'
import { instanceAt } from './instance.js'
import { isIsolated, NOT_ISOLATED, sendIsolated } from './isolated.js'
import { type Proof, prove } from './proof.js'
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
  /** The operator has contained the instance, so it need not run under `understudy isolate`. */
  contained?: boolean
  /** For such an instance, the path of a GET that queries the database. Without it, clients' own reads serve. */
  probe?: string
}

/** An instance with no library, whose queries go to the database proxy. It is sent no write unless it is contained. */
export function proxyTarget(
  { candidate, dbProxy, contained, probe }: ProxyTargetOptions,
  keys: Keys,
  budgetMs: number,
): RehearsalTarget {
  const instance = instanceAt(candidate, budgetMs + LINGER_MS / 2)
  const control = proxyControl(dbProxy, keys, budgetMs + LINGER_MS / 2)
  let proof: Proof | undefined
  let proving: Promise<Proof | FailedRehearsal> | undefined
  let busy = false
  let isPrepared = !contained
  /** A commit that came to light after its write had gone on to legacy. */
  let lateCommit: FailedRehearsal | undefined

  function readsFor({ headers }: CapturedRequest, reads: RehearseOptions['reads']): CapturedRequest[] {
    const bodiless = withoutHeaders(headers, (name) => name.startsWith('content-'))
    return probe ? [{ method: 'GET', url: probe, headers: bodiless, body: NO_BYTES }] : reads()
  }

  /** A proof that takes longer than `ms` goes on, for the next write. */
  function proveWithin(ms: number, reads: CapturedRequest[]): Promise<Proof | FailedRehearsal> {
    proving ??= prove(instance, control, reads, proof).then((result) => {
      proving = undefined
      proof = 'verdict' in result ? undefined : result
      return result
    })
    return withDeadline(ms, 'The instance', proving).catch(() => STILL_PROVING)
  }

  /** A proof holds for as long as the same process answers, with the same connections to the proxy. */
  function standingProof(): Proof | undefined {
    return !proving && proof?.connection && proof.connection === instance.connection() ? proof : undefined
  }

  /** What makes it safe to send the instance a write, when no proof stands. */
  async function establish(spareMs: number, reads: CapturedRequest[]): Promise<Proof | 'isolated' | FailedRehearsal> {
    const isolated = !proof && !proving && (await isIsolated(instance))
    if (isolated) return isolated === true ? 'isolated' : isolated
    return contained ? proveWithin(spareMs, reads) : NOT_ISOLATED
  }

  async function send(turn: string, request: CapturedRequest, proven?: Proof): Promise<Observation | FailedRehearsal> {
    if (!proven)
      return sendIsolated(instance, keys, { turn, request: { ...request, url: candidate.basePath + request.url } })
    const answer = await instance.ask(request, proven.connection)
    if (typeof answer === 'string') return unanswered(answer)
    // `understudy isolate` has taken over the address since the proof.
    return headerValue(answer.headers, REFUSAL_HEADER) === REHEARSING ? send(turn, request) : answer
  }

  async function rehearseOnce(
    request: CapturedRequest,
    options: RehearseOptions,
    deadline: number,
  ): Promise<RehearsalResult | FailedRehearsal> {
    const earlier = standingProof()
    const spareMs = deadline - performance.now() - options.budgetMs / 2
    const basis = earlier ?? (await establish(spareMs, contained ? readsFor(request, options.reads) : []))
    if (basis !== 'isolated' && 'verdict' in basis) return basis
    const proven = basis === 'isolated' ? undefined : basis

    const turn = randomUUID()
    const limits = { budgetMs: deadline - performance.now() - MARGIN_MS, watchMs: options.watchMs + MARGIN_MS }
    const [opened] = await control.send('open', {
      turn,
      connections: earlier?.connections,
      isolated: !proven,
      ...limits,
    })
    if (opened.outcome === 'changed') {
      if (proven) proven.connection = undefined
      return rehearseOnce(request, options, deadline)
    }
    if (opened.outcome !== 'open') return proxyFailureOf(opened)
    if (proven) proven.connections = opened.connections

    const from = Date.now()
    const answer = performance.now() < deadline ? await send(turn, request, proven) : failureOf('timeout')
    const accepted = 'status' in answer && answer.status < 400
    // Past the deadline legacy has the request, and its commit must not be taken for the instance's.
    const alone = proven !== undefined && (await options.isAlone()) && performance.now() < deadline
    const runningAt = performance.now()
    const [finished, sealedPrediction] = await control.send('finish', { turn, alone, accepted })
    const arrived = performance.now()
    // A request that sent the proxy nothing may have been served from elsewhere.
    if (proven && (finished.outcome !== 'rehearsed' || finished.statements === 0)) proven.connection = undefined
    if (finished.outcome !== 'rehearsed') return proxyFailureOf(finished)
    if ('verdict' in answer) return answer

    const { status, headers, body } = answer
    const { outcome, outbound, urgent, ageMs } = finished
    const run = { from, to: Date.now() }
    const reply = { outcome, response: { status, headers, body }, outbound, run, urgent, sealedPrediction }
    return { id: turn, runningAt, reply: { ...reply, endedAt: arrived - ageMs } }
  }

  return {
    candidate,
    prepare(reads) {
      const [read] = isPrepared ? [] : reads()
      if (!read) return
      isPrepared = true
      void establish(0, readsFor(read, reads))
    },
    async rehearse(request, options) {
      isPrepared = true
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
