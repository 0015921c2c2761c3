import type { Api } from '../../../packages/apis/directory.js'
import { shortName } from '../../../packages/compare/rows/values.js'
import { partsOf } from '../../../packages/journal/footprint.js'
import { footprintOf } from '../../../packages/journal/rivals.js'
import type { Judgement } from '../../../packages/judge/pair.js'
import { stepText } from '../../../packages/model/paths/path.js'
import type { Exchange } from '../../../packages/model/traffic/exchange.js'
import type { Difference } from '../../../packages/model/verdicts/difference.js'
import type { Systems } from '../../../packages/model/verdicts/example.js'
import type { Sighting } from '../../../packages/model/verdicts/outcome.js'
import { isAgreement } from '../../../packages/model/verdicts/verdict.js'
import type { Unfollowed } from '../../../packages/model/writes/row-change.js'
import type { FailedRehearsal } from '../../../packages/rehearsal/protocol/report.js'
import { rateLimiter } from '../../../packages/runtime/rate.js'
import type { Result, VerifierContext } from '../context.js'
import { weighAgreement } from '../evidence/agreement.js'
import type { Captured, CapturedRead, CapturedWrite } from '../intake.js'
import { exampleQuota } from '../recording/examples.js'
import type { PendingRecord } from '../recording/verdict-queue.js'
import { type CollectorOptions, createCollector, type WriteFacts } from './collect.js'
import { recurrence } from './recurrence.js'
import { pairOf, unfollowedIn, writeVerdict } from './verdict.js'

/** Findings are for names that someone can act on, and a schema may lack the journal on hundreds of tables. */
const MAX_UNFOLLOWED = 10

export interface WriteVerifierOptions extends VerifierContext, CollectorOptions {
  /** Halts all rehearsals, because one of this API's was committed. */
  halt(api: Api): Promise<void>
}

/**
 * Verifies a write in three steps: it collects both sides' rows, judges them, and keeps the evidence. It adds exactly
 * one outcome to the record.
 */
export function createWriteVerifier(
  options: WriteVerifierOptions,
): (write: Exclude<Captured, CapturedRead>, record: PendingRecord) => Promise<void> {
  const { turns, run, sampler, log } = options
  const collect = createCollector(options)
  const wantsExample = exampleQuota()
  const mayLog = rateLimiter()
  const recurring = recurrence()

  async function verify(
    api: Api,
    { exchange, rehearsal, legacyHost }: CapturedWrite,
    release: () => void,
  ): Promise<Result> {
    const { legacyWriter } = options.directory().global
    const facts = await collect(
      { apiId: api.id, legacyStatus: exchange.response.status, rehearsal, legacyWriter },
      release,
    )
    if ('verdict' in facts) return failed(api, facts)

    const systems = { legacy: legacyHost, candidate: rehearsal.candidate.host }
    const pair = pairOf(exchange, systems, facts)
    const judgement = await run(api, 'compare', pair)
    if (!judgement) return { verdict: 'skipped', reason: 'too-large' }
    const result = writeVerdict(judgement, facts, exchange.response.status)
    if (isAgreement(result.verdict)) Object.assign(result, await weighAgreement(options, api, pair, judgement.waivers))
    return { ...result, ...(await evidenceOf(api, result, { exchange, systems, facts, judgement })) }
  }

  async function evidenceOf(
    api: Api,
    { verdict, reason, success }: Result,
    {
      exchange,
      systems,
      facts,
      judgement,
    }: { exchange: Exchange; systems: Systems; facts: WriteFacts; judgement: Judgement },
  ): Promise<Partial<Result>> {
    const { global } = options.directory()
    const { response: candidate, candidateRun, outbound } = facts.rehearsal
    const { differences, write } = judgement
    const judge = options.judgeOf(global, api)
    const unfollowed = unfollowedIn(facts)
    const answer = {
      build: judge.buildOf(candidate),
      legacyMs: exchange.latencyMs,
      candidateMs: candidateRun.to - candidateRun.from,
    }
    const scope = `${api.id} ${answer.build}`
    // Which overlapped writes get a verdict depends on what legacy wrote, so they are no fair sample of the others.
    if (verdict !== 'inconclusive' && !facts.rehearsal.overlapped)
      recurring.decided(scope, () => partsOf(footprintOf(facts.prediction, facts.writes)))
    if (verdict === 'match') return { answer, sample: sampler.matched(global, api, exchange, success) }

    function sightingsOfWrite(): Sighting[] {
      if (verdict === 'mismatch') return judge.sightings(differences, false)
      if (verdict === 'partial' || reason === 'unreadable-table') return sightingsOf(unfollowed)
      if (verdict !== 'inconclusive' || reason === 'journal-lapsed') return []
      const { standing, explained } = recurring.inconclusive(scope, differences, facts.conflicts)
      const disturbed = explained.map(({ at, place }): Difference => ({ kind: 'disturbed', at, place }))
      return [...judge.sightings(standing, false), ...judge.sightings(disturbed, true)]
    }

    if (verdict === 'mismatch') sampler.mismatched(api.id)
    const sightings = sightingsOfWrite()
    if (sightings.length === 0) return { answer }
    if (!wantsExample(api.id, sightings, exchange.request, Date.now())) return { answer, sightings }
    const { statements, position } = facts.prediction
    const example = await run(api, 'keepExample', {
      exchange,
      legacy: exchange.response,
      candidate,
      differences,
      systems,
      write: {
        rows: write?.rows ?? [],
        statements,
        outbound,
        unfollowed,
        journal: position?.journalUntil !== undefined,
        inconclusive: verdict === 'inconclusive' ? reason : undefined,
      },
      delayMs: 0,
      intermittent: false,
      provisional: false,
    })
    return { answer, sightings, example }
  }

  async function failed(api: Api, { verdict, reason, detail }: FailedRehearsal): Promise<Result> {
    if ((detail || verdict === 'error') && mayLog(Date.now(), 0.2, 10)) {
      log.warn({ api: api.id, reason, detail }, 'A write could not be verified')
    }
    if (reason === 'committed') await options.halt(api)
    return { verdict, reason }
  }

  return async (write, record) => {
    const api = options.directory().named(write.api.name)
    let lock = write.kind === 'write' ? write.rehearsal.turn : undefined
    function release(): void {
      if (lock) turns.release(lock).catch(() => {})
      lock = undefined
    }
    const result = await (write.kind === 'write' ? verify(api, write, release) : failed(api, write.failure)).finally(
      release,
    )
    record.add({ api, at: write.exchange.at, count: 1, ...result })
  }
}

function sightingsOf(unfollowed: Unfollowed[]): Sighting[] {
  const places = new Set(unfollowed.map(({ name }) => `$.rows${stepText(shortName(name))}`))
  return [...places].slice(0, MAX_UNFOLLOWED).map((place) => ({ kind: 'unfollowed', place, noise: true }))
}
