import { switchedOff } from '../../../packages/apis/admission.js'
import type { Api, Directory } from '../../../packages/apis/directory.js'
import { contextOf, type JudgeOf } from '../../../packages/judge/judge.js'
import type { Exchange } from '../../../packages/model/traffic/exchange.js'
import type { Origin } from '../../../packages/model/traffic/origin.js'
import { type Outcome, successOf } from '../../../packages/model/verdicts/outcome.js'
import type { Reason, Verdict } from '../../../packages/model/verdicts/verdict.js'
import type { Allowance, Answer, Client } from '../../../packages/replay/client.js'
import { mayBeDisguisedWrite } from '../../../packages/replay/disguise.js'
import { replayOf } from '../../../packages/replay/request.js'
import { createBackoff } from '../../../packages/runtime/backoff.js'
import type { Captured } from '../intake.js'
import type { Examine } from '../offload.js'
import { exampleQuota, type Sampler } from '../recording/examples.js'
import type { Page } from '../recording/verdict-queue.js'
import type { Retries } from './retry.js'

/** The answers of an overloaded server, or of the proxy in front of a dead one. */
const DISTRESS = new Set([429, 502, 503, 504])

export interface ReadVerifierOptions {
  candidate: Client
  legacy?: Origin
  /** Asked only about a read that the candidate served. */
  legacyClient?: Client
  rewriteHost?: boolean
  maxAgeMs: number
  directory(): Directory
  judgeOf: JudgeOf
  examine: Examine
  mark(): string
  retries: Retries
  sampler: Sampler
  answered(answer: Answer): void
}

interface Pair {
  /** With legacy's response. */
  exchange: Exchange
  answer: Answer
}
type Unpaired = { verdict: Verdict; reason: Reason }

/** Replays a read and compares the answers. It adds exactly one outcome to the page. */
export function createReadVerifier(
  options: ReadVerifierOptions,
): (read: Captured, page: Page, allowance: Allowance) => Promise<void> {
  const { candidate, maxAgeMs, judgeOf, examine, retries, sampler } = options
  const backoff = createBackoff()
  const wantsExample = exampleQuota()

  async function askCandidate(
    api: Api,
    exchange: Exchange,
    now: number,
    allowance: Allowance,
  ): Promise<Pair | Unpaired> {
    const replay = replayOf(exchange.request, api.settings.candidate, options.mark())
    if (!replay) return { verdict: 'error', reason: 'no-credentials' }
    if (!backoff.allows(api.id, now)) return { verdict: 'skipped', reason: 'backoff' }
    const answer = await candidate.ask(replay, allowance)
    const failed =
      typeof answer === 'string' || (DISTRESS.has(answer.status) && answer.status !== exchange.response.status)
    backoff.report(api.id, failed, Date.now())
    if (typeof answer === 'string') return { verdict: 'error', reason: answer }
    options.answered(answer)
    return { exchange, answer }
  }

  async function askLegacy(
    { request, response, latencyMs = 0, at }: Exchange,
    allowance: Allowance,
  ): Promise<Pair | Unpaired> {
    const replay = replayOf(request, { keepHost: !options.rewriteHost }, options.mark())
    const answer = replay && (await options.legacyClient?.ask(replay, allowance))
    if (!answer || typeof answer === 'string') return { verdict: 'skipped', reason: 'no-response' }
    return {
      exchange: { at, request, response: answer, latencyMs: answer.latencyMs },
      answer: { ...response, latencyMs },
    }
  }

  return async ({ api: { name }, exchange: captured, legacy = options.legacy }, page, allowance) => {
    // The settings may have changed since the gateway captured this.
    const directory = options.directory()
    const api = directory.named(name)
    const { request, at } = captured
    const end = (verdict: Verdict, reason?: Reason): void => page.add({ api, at, verdict, reason, count: 1 })

    const started = Date.now()
    const off = switchedOff(directory, api, request.method)
    if (off) return end('skipped', off)
    if (mayBeDisguisedWrite(request)) return end('skipped', 'unsafe-method')
    if (started - at > maxAgeMs) return end('skipped', 'expired')
    const pair = await (captured.byCandidate
      ? askLegacy(captured, allowance)
      : askCandidate(api, captured, started, allowance))
    if ('verdict' in pair) return end(pair.verdict, pair.reason)
    const { exchange, answer } = pair
    const { response } = exchange

    const judge = judgeOf(directory.global, api)
    const comparison = await examine(api, 'compare', response, answer, contextOf(exchange, legacy, candidate.system))
    if (!comparison) return end('skipped', 'too-large')
    const { verdict, reason, differences } = comparison
    const timing = { build: judge.buildOf(answer), legacyMs: exchange.latencyMs, candidateMs: answer.latencyMs }
    const outcome: Outcome = { api, at, verdict, reason, count: 1, answer: timing, success: successOf(exchange) }
    if (verdict === 'match') outcome.sample = sampler.matched(api.id, judge, exchange, outcome.success)
    if (verdict !== 'mismatch') return page.add(outcome)

    sampler.mismatched(api.id)
    const delayMs = Math.max(0, started - at)
    const provisional = retries.claim(api, exchange, answer)
    outcome.sightings = judge.sightings(differences, false)
    if (provisional || wantsExample(api.id, outcome.sightings, request, started)) {
      const shown = { exchange, legacy: response, candidate: answer, differences, delayMs }
      outcome.example = await examine(api, 'keepExample', { ...shown, intermittent: false, provisional })
    }
    page.add(outcome, provisional ? retries.prepare(api, { exchange, answer, legacy, delayMs }, outcome) : undefined)
  }
}
