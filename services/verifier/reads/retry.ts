import { randomUUID } from 'node:crypto'
import { deserialize, serialize } from 'node:v8'
import type { Api } from '../../../packages/apis/directory.js'
import type { Coordination } from '../../../packages/coordination/coordination.js'
import { contextOf } from '../../../packages/judge/context.js'
import type { Exchange } from '../../../packages/model/traffic/exchange.js'
import type { Systems } from '../../../packages/model/verdicts/example.js'
import type { Outcome } from '../../../packages/model/verdicts/outcome.js'
import type { Answer } from '../../../packages/replay/client.js'
import { rateLimiter } from '../../../packages/runtime/rate.js'
import { weighAgreement } from '../evidence/agreement.js'
import type { VerdictQueue } from '../recording/verdict-queue.js'
import type { ReadContext } from './context.js'
import { doubtAbout } from './doubt.js'

const QUEUE = 'retries'
const MAX_BODY_BYTES = 2 ** 20
/** A burst of mismatches may queue for this long at the capped rate. */
const BURST_SECONDS = 10

export interface RetryOptions extends ReadContext {
  coordination: Coordination
  verdicts: VerdictQueue
  /** Across all verifiers. */
  perSecond: number
}

interface FirstPair {
  exchange: Exchange
  answer: Answer
  systems: Systems
  delayMs: number
  /** The candidate gave its answer to a client. */
  wasServed: boolean
}

interface Job extends FirstPair {
  /** The mismatch as it was counted. */
  standing: Outcome
  attempt: number
}

export interface Retries {
  /** Whether this mismatch is to be retried; if so, it has taken its share of the rate. */
  claim(api: Api, exchange: Exchange, answer: Answer): boolean
  /** Gives the function to call once the mismatch is counted. */
  prepare(api: Api, first: FirstPair, mismatch: Outcome): () => void
  /** Starts taking jobs, if it has not yet. */
  start(): void
  stop(): Promise<void>
}

/**
 * A mismatch is counted first and retried afterwards. The result takes it back and puts another verdict in its
 * place in one transaction, so each request has one verdict throughout, and a retry that is lost leaves the mismatch standing.
 */
export function createRetries(options: RetryOptions): Retries {
  const { coordination, verdicts, candidate, legacy, replayOf, perSecond, run, log } = options
  const source = `retries ${randomUUID()}`
  const underRate = rateLimiter()
  const running = new Set<Promise<void>>()
  let sequence = 0
  let state: 'idle' | 'working' | 'stopped' = 'idle'

  function enqueue(api: Api, payload: Buffer): void {
    coordination.enqueue(QUEUE, payload, api.settings.retry.delayMs).catch(() => {})
  }

  /** Gives the outcome that now stands, or undefined if there is to be another attempt. */
  async function retry(job: Job): Promise<Outcome | undefined> {
    const { exchange, standing, attempt } = job
    const { request } = exchange
    const directory = options.directory()
    const api = directory.named(standing.api.name)
    const { attempts, delayMs } = api.settings.retry
    if (state === 'stopped' || attempt > attempts) return standing
    if (Date.now() - exchange.at > options.maxAgeMs + attempt * delayMs) return standing
    const toLegacy = replayOf(directory, api, request, { toLegacy: options.toLegacy })
    const toCandidate = replayOf(directory, api, request)
    if (!legacy || 'verdict' in toLegacy || 'verdict' in toCandidate) return standing
    const [freshLegacy, freshCandidate] = await Promise.all([legacy.ask(toLegacy), candidate.ask(toCandidate)])
    if (typeof freshLegacy === 'string' || typeof freshCandidate === 'string' || doubtAbout(freshCandidate))
      return standing

    const judge = options.judgeOf(directory.global, api)
    const pairs = {
      first: { legacy: exchange.response, candidate: job.answer },
      fresh: { legacy: freshLegacy, candidate: freshCandidate },
    }
    const context = contextOf(exchange, { candidate: candidate.system.host, ...job.systems })
    const judgement = await run(api, 'judgeRetry', context, pairs.first, pairs.fresh)
    if (!judgement) return standing
    const { verdict, reason, differences, noise, shown } = judgement
    // The data may only have moved between the two questions.
    if (reason === 'noise' && attempt < attempts) return void enqueue(api, serialize({ ...job, attempt: attempt + 1 }))

    const sightings = [...judge.sightings(differences, false), ...judge.sightings(noise, true)]
    const amended: Outcome = { ...standing, withdraws: undefined, verdict, reason, sightings }
    if (verdict !== 'mismatch') amended.excused = await run(api, 'isVouchedFor', context, pairs.first, freshLegacy)
    if (reason === 'after-retry')
      Object.assign(amended, await weighAgreement(options, api, { ...pairs.fresh, context }, judgement.waivers))
    if (sightings.length > 0) {
      const evidence = { ...job, ...pairs[shown], differences: [...differences, ...noise] }
      amended.example = await run(api, 'keepExample', {
        ...evidence,
        intermittent: reason === 'intermittent',
        provisional: false,
      })
    }
    const record = verdicts.open({ batch: { source, sequence: sequence++ } })
    record.add({ ...standing, count: -1 })
    record.add(amended)
    record.done()
    return amended
  }

  return {
    claim({ settings }, { request, response }, answer) {
      if (settings.retry.attempts === 0 || !legacy) return false
      const fits = Math.max(request.body.length, response.body.length, answer.body.length) <= MAX_BODY_BYTES
      return fits && underRate(Date.now(), perSecond, BURST_SECONDS * perSecond)
    },
    prepare(api, first, { example, ...mismatch }) {
      const standing = { ...mismatch, api: { id: api.id, name: api.name }, withdraws: example?.id }
      const payload = serialize({ ...first, standing, attempt: 1 } satisfies Job)
      return () => enqueue(api, payload)
    },
    start() {
      if (state !== 'idle') return
      state = 'working'
      if (!legacy) return log.warn({}, 'Retry is on, but this verifier has no --legacy to ask, so mismatches stand')
      coordination.work(QUEUE, { perSecond }, async (payload) => {
        const job: Job = deserialize(payload)
        const work = retry(job).then((outcome) => void (outcome && job.wasServed && options.judgedServed(outcome)))
        running.add(work)
        await work.finally(() => running.delete(work))
      })
    },
    async stop() {
      state = 'stopped'
      await Promise.allSettled(running)
    },
  }
}
