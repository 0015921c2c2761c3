import type { Api } from '../../../packages/apis/directory.js'
import { contextOf } from '../../../packages/judge/context.js'
import type { Exchange } from '../../../packages/model/traffic/exchange.js'
import type { Outcome } from '../../../packages/model/verdicts/outcome.js'
import { isAgreement } from '../../../packages/model/verdicts/verdict.js'
import type { Allowance, Answer } from '../../../packages/replay/client.js'
import type { Replay } from '../../../packages/replay/permit.js'
import { createBackoff } from '../../../packages/runtime/backoff.js'
import type { Result } from '../context.js'
import { weighAgreement } from '../evidence/agreement.js'
import type { CapturedRead } from '../intake.js'
import { exampleQuota } from '../recording/examples.js'
import type { PendingRecord } from '../recording/verdict-queue.js'
import type { ReadContext } from './context.js'
import { doubtAbout } from './doubt.js'
import type { Retries } from './retry.js'
import type { WritingReads } from './writing-reads.js'

/** The answers of an overloaded server, or of the proxy in front of a dead one. */
const OVERLOADED = new Set([429, 502, 503, 504])

export interface ReadVerifierOptions extends ReadContext {
  retries: Retries
  answered(answer: Answer): void
  replayed: WritingReads['note']
}

/** An exchange with legacy's response, and the candidate's answer to the same request. */
interface Answered {
  exchange: Exchange
  answer: Answer
}

/** Replays a read and compares the answers. It adds exactly one outcome to the record. */
export function createReadVerifier(
  options: ReadVerifierOptions,
): (read: CapturedRead, record: PendingRecord, allowance: Allowance) => Promise<void> {
  const { candidate, legacy, maxAgeMs, judgeOf, run, retries, sampler } = options
  const backoff = createBackoff()
  const wantsExample = exampleQuota()

  async function askCandidate(
    api: Api,
    exchange: Exchange,
    replay: Replay,
    allowance: Allowance,
  ): Promise<Answered | Result> {
    if (!backoff.allows(api.id, Date.now())) return { verdict: 'skipped', reason: 'backoff' }
    const answer = await candidate.ask(replay, allowance)
    const failed =
      typeof answer === 'string' || (OVERLOADED.has(answer.status) && answer.status !== exchange.response.status)
    backoff.report(api.id, failed, Date.now())
    if (typeof answer === 'string') return { verdict: 'error', reason: answer }
    options.answered(answer)
    return { exchange, answer }
  }

  async function askLegacy(served: Exchange, replay: Replay, allowance: Allowance): Promise<Answered | Result> {
    const response = await legacy?.ask(replay, allowance)
    if (!response || typeof response === 'string') return { verdict: 'skipped', reason: 'no-response' }
    return {
      exchange: { ...served, response, latencyMs: response.latencyMs },
      answer: { ...served.response, latencyMs: served.latencyMs ?? 0 },
    }
  }

  return async ({ kind, api: { name }, exchange: captured, legacyHost = legacy?.system.host }, record, allowance) => {
    const directory = options.directory()
    const api = directory.named(name)
    const { request, at } = captured
    const judge = judgeOf(directory.global, api)
    const wasServed = kind === 'cut-over-read'
    const build = wasServed ? judge.buildOf(captured.response) : undefined
    const end = (result: Result): void => record.add({ api, at, count: 1, build, ...result })

    const started = Date.now()
    const replay = options.replayOf(directory, api, request, kind === 'read' ? {} : { toLegacy: options.toLegacy })
    if ('verdict' in replay) return end(replay)
    if (started - at > maxAgeMs) return end({ verdict: 'skipped', reason: 'expired' })
    const answered = await (kind === 'read'
      ? askCandidate(api, captured, replay, allowance)
      : askLegacy(captured, replay, allowance))
    if ('verdict' in answered) return end(answered)

    const { exchange, answer } = answered
    const systems = { legacy: legacyHost, candidate: candidate.system.host }
    const pair = { legacy: exchange.response, candidate: answer, context: contextOf(exchange, systems) }
    const comparison = await run(api, 'compare', pair)
    if (!wasServed) options.replayed(api, exchange, answer, comparison?.verdict !== 'match')
    if (!comparison) return end({ verdict: 'skipped', reason: 'too-large' })

    const { differences } = comparison
    const doubt = comparison.verdict === 'mismatch' && doubtAbout(answer)
    const { verdict, reason } = doubt ? { verdict: 'inconclusive' as const, reason: doubt } : comparison
    const timing = { build: judge.buildOf(answer), legacyMs: exchange.latencyMs, candidateMs: answer.latencyMs }
    const outcome: Outcome = { api, at, verdict, reason, count: 1, answer: timing }
    if (isAgreement(verdict)) Object.assign(outcome, await weighAgreement(options, api, pair, comparison.waivers))
    if (reason === 'not-modified') outcome.excused = exchange.response.status === 304
    if (verdict === 'match') outcome.sample = sampler.matched(directory.global, api, exchange, outcome.success)
    const provisional = verdict === 'mismatch' && retries.claim(api, exchange, answer)
    if (wasServed && !provisional) options.judgedServed(outcome)
    if (verdict !== 'mismatch') return record.add(outcome)

    sampler.mismatched(api.id)
    const first = { exchange, answer, systems, delayMs: Math.max(0, started - at), wasServed }
    outcome.sightings = judge.sightings(differences, false)
    if (provisional || wantsExample(api.id, outcome.sightings, request, started)) {
      const { delayMs } = first
      const sides = { legacy: exchange.response, candidate: answer }
      outcome.example = await run(api, 'keepExample', {
        exchange: { at, request },
        ...sides,
        differences,
        systems,
        delayMs,
        intermittent: false,
        provisional,
      })
    }
    record.add(outcome, provisional ? retries.prepare(api, first, outcome) : undefined)
  }
}
