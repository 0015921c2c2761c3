import { setTimeout as sleep } from 'node:timers/promises'
import type { Api, Directory } from '../../../packages/apis/directory.js'
import { shortName } from '../../../packages/compare/rows/values.js'
import { compareWrite } from '../../../packages/compare/rows/write.js'
import type { Predictions } from '../../../packages/coordination/redis/predictions.js'
import type { Turns } from '../../../packages/coordination/turns.js'
import type { LegacyWrites } from '../../../packages/journal/legacy.js'
import type { SharedDatabase } from '../../../packages/journal/shared-database.js'
import { LATE_MS } from '../../../packages/journal/writers.js'
import { contextOf, type JudgeOf } from '../../../packages/judge/judge.js'
import { maskWrite } from '../../../packages/mask/write.js'
import { stepText } from '../../../packages/model/paths/path.js'
import { type Outcome, type Sighting, successOf } from '../../../packages/model/verdicts/outcome.js'
import type { Prediction, Span } from '../../../packages/model/writes/prediction.js'
import type { Unfollowed } from '../../../packages/model/writes/row-change.js'
import { openPrediction } from '../../../packages/rehearsal/protocol/reply.js'
import {
  type CompletedRehearsal,
  type FailedRehearsal,
  readRehearsalReport,
} from '../../../packages/rehearsal/protocol/report.js'
import type { Log } from '../../../packages/runtime/log.js'
import { outageLog } from '../../../packages/runtime/outage-log.js'
import { rateLimiter } from '../../../packages/runtime/rate.js'
import type { Keys } from '../../../packages/secret/keys.js'
import type { Captured } from '../intake.js'
import type { Examine } from '../offload.js'
import { exampleQuota, type Sampler } from '../recording/examples.js'
import type { Page } from '../recording/verdict-queue.js'
import { journalShowsRival, writeVerdict } from './verdict.js'

/** Without the journal, a row that looks wrong is watched this long, with the turn held, for another writer. */
const WATCH_MS = 120
/** A gateway notes a write without waiting, so legacy may have it a little sooner. */
const NOTE_LAG_MS = 100
/** Findings are for names that someone can act on, and a schema may lack the journal on hundreds of tables. */
const MAX_UNFOLLOWED = 10

export interface WriteVerifierOptions {
  database?: SharedDatabase
  predictions?: Predictions
  turns: Turns
  keys: Keys
  log: Log
  directory(): Directory
  judgeOf: JudgeOf
  examine: Examine
  sampler: Sampler
  /** Halts all rehearsals, because one of this API's was committed. */
  halt(api: Api): Promise<void>
}

type Result = Omit<Outcome, 'api' | 'at' | 'count'>

/** Compares a rehearsal's prediction with what legacy then left. It adds exactly one outcome to the page. */
export function createWriteVerifier(options: WriteVerifierOptions): (write: Captured, page: Page) => Promise<void> {
  const { database, turns, examine, log } = options
  const outage = outageLog(log, 'Reading the shared database')
  const wantsExample = exampleQuota()
  const mayLog = rateLimiter()
  /** The roles that wrote alone in writes that agreed. */
  const usualRoles = new Set<string>()

  function explain(api: Api, { verdict, reason, detail }: FailedRehearsal): Result {
    if ((detail || verdict === 'error') && mayLog(Date.now(), 0.2, 10)) {
      log.warn({ api: api.id, reason, detail }, 'A write could not be verified')
    }
    return { verdict, reason }
  }

  async function reading<T>(read: Promise<T>): Promise<T | undefined> {
    try {
      const result = await read
      outage.recovered()
      return result
    } catch (error) {
      return void outage.failed((error as NodeJS.ErrnoException).code ?? error)
    }
  }

  /** How long after the window no other write reached legacy; 0 if that cannot be told. */
  async function quietMs({ closedAt }: CompletedRehearsal): Promise<number> {
    if (closedAt === undefined) return 0
    const next = await turns.nextWriteAfter(closedAt).catch(() => closedAt)
    return Math.max(0, (next ?? Number.POSITIVE_INFINITY) - closedAt - NOTE_LAG_MS)
  }

  async function verify(
    api: Api,
    { exchange, legacy }: Captured,
    rehearsal: CompletedRehearsal,
    release: () => void,
  ): Promise<Result> {
    if (!database)
      return explain(api, { verdict: 'skipped', reason: 'not-rehearsing', detail: 'this verifier has no --database' })
    const sealed = rehearsal.sealedPrediction ?? (await options.predictions?.get(rehearsal.id).catch(() => undefined))
    const prediction = sealed && openPrediction(options.keys, rehearsal.id, sealed)
    if (!prediction) {
      return explain(api, { verdict: 'error', reason: 'prediction-lost', detail: "it is not in this verifier's Redis" })
    }
    const { global } = options.directory()
    const window = { ms: rehearsal.windowMs, ...global.legacyWriter }
    const writes = await reading(database.readLegacyWrites(prediction, window))
    if (!writes) return { verdict: 'error', reason: 'database-unreadable' }
    if (writes.candidateCommitted) return { verdict: 'error', reason: 'committed' }
    if (writes.tooLarge) return { verdict: 'skipped', reason: 'too-large' }
    if (prediction.position && writes.unfollowed.some(({ kind }) => kind === 'database')) {
      return explain(api, { verdict: 'skipped', reason: 'other-database', detail: "the candidate's is not --database" })
    }

    const judge = options.judgeOf(global, api)
    const unfollowed = [...prediction.unfollowed, ...writes.unfollowed]
    const context = contextOf(exchange, legacy, rehearsal.candidate)
    const answers = await examine(api, 'compare', exchange.response, rehearsal.response, context, true)
    if (!answers) return { verdict: 'skipped', reason: 'too-large' }
    const comparison = compareWrite(
      {
        legacy: writes.changes,
        candidate: prediction.changes,
        tables: [...writes.tables, ...prediction.tables],
        partlySeen: unfollowed.filter(({ kind }) => kind !== 'not-journaled').map(({ name }) => name),
        runs: runsOf(rehearsal, prediction),
        responses: { legacy: exchange.response, candidate: rehearsal.response },
        context,
      },
      () => answers,
      judge.compareValues,
    )

    const answeredAt = (prediction.position?.run.to ?? 0) + rehearsal.answeredMs
    const isNamed = window.role !== undefined || window.application !== undefined
    let disturbed = rehearsal.overlapped || journalShowsRival(writes, answeredAt, isNamed ? new Set() : usualRoles)
    if (comparison.verdict === 'mismatch' && !disturbed && prediction.selects.length > 0) {
      await sleep(WATCH_MS)
      const moved = await reading(database.wroteLate(prediction, window, writes))
      disturbed = moved !== false || Number.isFinite(await quietMs(rehearsal))
    }
    release()

    await sleep(Math.max(0, Math.min(rehearsal.legacyRun.to - Date.now(), 0) + LATE_MS))
    const late = await wroteLate(database, prediction, window, writes, rehearsal)
    if (late === undefined) return { verdict: 'error', reason: 'database-unreadable' }
    const facts = { comparison, prediction, writes, rehearsal, legacyStatus: exchange.response.status, disturbed, late }
    const { from, to } = rehearsal.candidateRun
    const result: Result = {
      ...writeVerdict(facts),
      answer: { build: judge.buildOf(rehearsal.response), legacyMs: exchange.latencyMs, candidateMs: to - from },
      success: successOf(exchange),
    }
    if (result.verdict === 'match') for (const { role } of writes.writers) usualRoles.add(role)
    if (result.verdict === 'match') result.sample = options.sampler.matched(api.id, judge, exchange, result.success)
    if (result.verdict === 'mismatch') options.sampler.mismatched(api.id)
    if (result.verdict === 'mismatch') result.sightings = judge.sightings(comparison.differences, false)
    if (result.verdict === 'partial') result.sightings = sightingsOf(unfollowed)
    if (result.sightings && wantsExample(api.id, result.sightings, exchange.request, Date.now())) {
      const pair = {
        exchange,
        legacy: exchange.response,
        candidate: rehearsal.response,
        differences: comparison.differences,
      }
      result.example = await examine(api, 'keepExample', {
        ...pair,
        delayMs: 0,
        intermittent: false,
        provisional: false,
      })
      const journal = prediction.position?.journalUntil !== undefined
      const seen = {
        rows: comparison.rows,
        statements: prediction.statements,
        outbound: rehearsal.outbound,
        unfollowed,
        journal,
      }
      if (result.example) result.example.content.write = maskWrite(judge.masker, seen)
    }
    return result
  }

  async function wroteLate(
    shared: SharedDatabase,
    prediction: Prediction,
    window: { ms: number },
    writes: LegacyWrites,
    rehearsal: CompletedRehearsal,
  ): Promise<boolean | undefined> {
    // A SELECT shows the present, so for it any write since the window explains a change, however much later it came.
    const explained = (quiet: number): number => (Number.isFinite(quiet) ? Math.min(quiet, LATE_MS - 1) : quiet)
    const quiet = explained(await quietMs(rehearsal))
    const late = await reading(shared.wroteLate(prediction, window, writes, quiet))
    const quietSince = late && !Number.isFinite(quiet) ? explained(await quietMs(rehearsal)) : quiet
    return quietSince === quiet ? late : reading(shared.wroteLate(prediction, window, writes, quietSince))
  }

  return async (write, page) => {
    const api = options.directory().named(write.api.name)
    const rehearsal = readRehearsalReport(write.exchange.rehearsal as Buffer)
    let turn = 'verdict' in rehearsal ? undefined : rehearsal.turn
    function release(): void {
      if (turn) turns.release(turn).catch(() => {})
      turn = undefined
    }
    try {
      const result = 'verdict' in rehearsal ? explain(api, rehearsal) : await verify(api, write, rehearsal, release)
      if (result.reason === 'committed') await options.halt(api)
      page.add({ api, at: write.exchange.at, count: 1, ...result })
    } finally {
      release()
    }
  }
}

/** A time may come from the database's clock or from an application's, so each run spans both. */
function runsOf(
  { candidateRun, legacyRun, windowMs }: CompletedRehearsal,
  { position }: Prediction,
): { legacy: Span; candidate: Span } {
  if (!position) return { legacy: legacyRun, candidate: candidateRun }
  const { from, to } = position.run
  const spanning = (a: Span, b: Span): Span => ({ from: Math.min(a.from, b.from), to: Math.max(a.to, b.to) })
  return {
    legacy: spanning(legacyRun, { from: to, to: to + windowMs }),
    candidate: spanning(candidateRun, { from, to }),
  }
}

function sightingsOf(unfollowed: Unfollowed[]): Sighting[] {
  const places = new Set(unfollowed.map(({ name }) => `$.rows${stepText(shortName(name))}`))
  return [...places].slice(0, MAX_UNFOLLOWED).map((place) => ({ kind: 'unfollowed', place, noise: true }))
}
