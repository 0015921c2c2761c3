import { setTimeout as sleep } from 'node:timers/promises'
import { shortName } from '../../packages/compare/rows/values.js'
import { compareWrite } from '../../packages/compare/rows/write.js'
import type { Predictions } from '../../packages/coordination/redis-predictions.js'
import type { Turns } from '../../packages/coordination/turns.js'
import { LATE_MS, type LegacyWrites, type SharedDatabase } from '../../packages/journal/index.js'
import { maskWrite } from '../../packages/mask/write.js'
import type { Api, Directory } from '../../packages/model/directory.js'
import type { Log } from '../../packages/model/log.js'
import { outageLog } from '../../packages/model/outage-log.js'
import { type Outcome, type Sighting, successOf } from '../../packages/model/outcome.js'
import { stepText } from '../../packages/model/path.js'
import type { Prediction, Span } from '../../packages/model/prediction.js'
import { rateLimiter } from '../../packages/model/rate.js'
import type { Unfollowed } from '../../packages/model/row-change.js'
import { contextOf, type JudgeOf } from '../../packages/replay/judge.js'
import type { Keys } from '../../packages/secret/keys.js'
import { openPrediction } from '../../packages/secret/rehearsal-reply.js'
import { type CompletedTrial, type FailedTrial, readTrial } from '../../packages/traffic/trial.js'
import type { Page } from './books.js'
import type { Examine } from './examiner.js'
import { exampleQuota, type Sampler } from './examples.js'
import type { Captured } from './intake.js'
import { journalShowsRival, writeVerdict } from './write-verdict.js'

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

  function explain(api: Api, { verdict, reason, detail }: FailedTrial): Result {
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
  async function quietMs({ closedAt }: CompletedTrial): Promise<number> {
    if (closedAt === undefined) return 0
    const next = await turns.nextWriteAfter(closedAt).catch(() => closedAt)
    return Math.max(0, (next ?? Number.POSITIVE_INFINITY) - closedAt - NOTE_LAG_MS)
  }

  async function verify(
    api: Api,
    { exchange, legacy }: Captured,
    trial: CompletedTrial,
    release: () => void,
  ): Promise<Result> {
    if (!database)
      return explain(api, { verdict: 'skipped', reason: 'not-rehearsing', detail: 'this verifier has no --database' })
    const sealed = trial.sealedPrediction ?? (await options.predictions?.get(trial.id).catch(() => undefined))
    const prediction = sealed && openPrediction(options.keys, trial.id, sealed)
    if (!prediction) {
      return explain(api, { verdict: 'error', reason: 'prediction-lost', detail: "it is not in this verifier's Redis" })
    }
    const { global } = options.directory()
    const window = { ms: trial.windowMs, ...global.legacyWriter }
    const writes = await reading(database.readLegacyWrites(prediction, window))
    if (!writes) return { verdict: 'error', reason: 'database-unreadable' }
    if (writes.candidateCommitted) return { verdict: 'error', reason: 'committed' }
    if (writes.tooLarge) return { verdict: 'skipped', reason: 'too-large' }
    if (prediction.footing && writes.unfollowed.some(({ kind }) => kind === 'database')) {
      return explain(api, { verdict: 'skipped', reason: 'other-database', detail: "the candidate's is not --database" })
    }

    const judge = options.judgeOf(global, api)
    const unfollowed = [...prediction.unfollowed, ...writes.unfollowed]
    const context = contextOf(exchange, legacy, trial.candidate)
    const answers = await examine(api, 'compare', exchange.response, trial.response, context, true)
    if (!answers) return { verdict: 'skipped', reason: 'too-large' }
    const comparison = compareWrite(
      {
        legacy: writes.changes,
        candidate: prediction.changes,
        tables: [...writes.tables, ...prediction.tables],
        partlySeen: unfollowed.filter(({ kind }) => kind !== 'not-journaled').map(({ name }) => name),
        runs: runsOf(trial, prediction),
        responses: { legacy: exchange.response, candidate: trial.response },
        context,
      },
      () => answers,
      judge.compareValues,
    )

    const answeredAt = (prediction.footing?.run.to ?? 0) + trial.answeredMs
    const isNamed = window.role !== undefined || window.application !== undefined
    let disturbed = trial.overlapped || journalShowsRival(writes, answeredAt, isNamed ? new Set() : usualRoles)
    if (comparison.verdict === 'mismatch' && !disturbed && prediction.selects.length > 0) {
      await sleep(WATCH_MS)
      const moved = await reading(database.wroteLate(prediction, window, writes))
      disturbed = moved !== false || Number.isFinite(await quietMs(trial))
    }
    release()

    await sleep(Math.max(0, Math.min(trial.legacyRun.to - Date.now(), 0) + LATE_MS))
    const late = await wroteLate(database, prediction, window, writes, trial)
    if (late === undefined) return { verdict: 'error', reason: 'database-unreadable' }
    const facts = { comparison, prediction, writes, trial, legacyStatus: exchange.response.status, disturbed, late }
    const { from, to } = trial.candidateRun
    const result: Result = {
      ...writeVerdict(facts),
      answer: { build: judge.buildOf(trial.response), legacyMs: exchange.latencyMs, candidateMs: to - from },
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
        candidate: trial.response,
        differences: comparison.differences,
      }
      result.example = await examine(api, 'keepExample', {
        ...pair,
        delayMs: 0,
        intermittent: false,
        provisional: false,
      })
      const journal = prediction.footing?.journalUntil !== undefined
      const seen = {
        rows: comparison.rows,
        statements: prediction.statements,
        outbound: trial.outbound,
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
    trial: CompletedTrial,
  ): Promise<boolean | undefined> {
    // A SELECT shows the present, so for it any write since the window explains a change, however much later it came.
    const explained = (quiet: number): number => (Number.isFinite(quiet) ? Math.min(quiet, LATE_MS - 1) : quiet)
    const quiet = explained(await quietMs(trial))
    const late = await reading(shared.wroteLate(prediction, window, writes, quiet))
    const quietSince = late && !Number.isFinite(quiet) ? explained(await quietMs(trial)) : quiet
    return quietSince === quiet ? late : reading(shared.wroteLate(prediction, window, writes, quietSince))
  }

  return async (write, page) => {
    const api = options.directory().named(write.api.name)
    const trial = readTrial(write.exchange.trial as Buffer)
    let turn = 'verdict' in trial ? undefined : trial.turn
    function release(): void {
      if (turn) turns.release(turn).catch(() => {})
      turn = undefined
    }
    try {
      const result = 'verdict' in trial ? explain(api, trial) : await verify(api, write, trial, release)
      if (result.reason === 'committed') await options.halt(api)
      page.add({ api, at: write.exchange.at, count: 1, ...result })
    } finally {
      release()
    }
  }
}

/** A time may come from the database's clock or from an application's, so each run spans both. */
function runsOf(
  { candidateRun, legacyRun, windowMs }: CompletedTrial,
  { footing }: Prediction,
): { legacy: Span; candidate: Span } {
  if (!footing) return { legacy: legacyRun, candidate: candidateRun }
  const { from, to } = footing.run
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
