import { setTimeout as sleep } from 'node:timers/promises'
import type { Predictions } from '../../../packages/coordination/redis/predictions.js'
import type { Turns } from '../../../packages/coordination/turns.js'
import { LATE_MS, type LegacyWindow } from '../../../packages/journal/attribution.js'
import type { LaterWrites, LegacyWrites } from '../../../packages/journal/driver.js'
import type { Conflict } from '../../../packages/journal/footprint.js'
import { UNKNOWN_CONFLICT } from '../../../packages/journal/rivals.js'
import type { SharedDatabase } from '../../../packages/journal/shared-database.js'
import { lacksJournal, type Prediction } from '../../../packages/model/writes/prediction.js'
import { openPrediction } from '../../../packages/rehearsal/protocol/reply.js'
import type { CompletedRehearsal, FailedRehearsal } from '../../../packages/rehearsal/protocol/report.js'
import { type Log, outageLog } from '../../../packages/runtime/log.js'
import type { Keys } from '../../../packages/secret/keys.js'
import { type CountedWrite, usualCounts } from './usual-counts.js'
import { writerHistory } from './writer-history.js'

/** A gateway notes a write without waiting, so legacy may have it a little sooner. */
const NOTE_LAG_MS = 100
const UNREADABLE: FailedRehearsal = { verdict: 'error', reason: 'database-unreadable' }

export interface CollectorOptions {
  database?: SharedDatabase
  predictions?: Predictions
  turns: Turns
  keys: Keys
  log: Log
}

/** A write that legacy has answered. */
export interface AnsweredWrite {
  apiId: string
  legacyStatus: number
  rehearsal: CompletedRehearsal
  legacyWriter: Pick<LegacyWindow, 'role' | 'application'>
}

/** All that is known of one write. None of it depends on whether the two sides agree. It holds real values. */
export interface WriteFacts {
  rehearsal: CompletedRehearsal
  /** The rows that the candidate would have written. */
  prediction: Prediction
  /** The rows that legacy did write, and who else committed. */
  writes: LegacyWrites
  /** Where another writer changed, or may have changed, the data that this write depends on. */
  conflicts: Conflict[]
  /** Whether some of `writes` may not be legacy's. */
  doubtful: boolean
  /** Whether legacy went on writing after the window, with no new request to explain it. */
  late: boolean
}

/**
 * Gives the function that does all the I/O and waiting of a write. It releases the write lock as soon as the next write
 * can do no harm, unless the candidate has committed: the caller then halts rehearsals first.
 */
export function createCollector(
  options: CollectorOptions,
): (write: AnsweredWrite, release: () => void) => Promise<WriteFacts | FailedRehearsal> {
  const { database, turns } = options
  const outage = outageLog(options.log, 'Reading the shared database')
  const history = writerHistory()
  const counts = usualCounts()

  async function orUndefined<T>(read: Promise<T>): Promise<T | undefined> {
    try {
      const result = await read
      outage.recovered()
      return result
    } catch (error) {
      return void outage.failed((error as NodeJS.ErrnoException).code ?? error)
    }
  }

  /** How long after the window no other write reached legacy: Infinity if none has yet, and 0 if that cannot be told. */
  async function quietMs({ closedAt }: CompletedRehearsal): Promise<number> {
    if (closedAt === undefined) return 0
    const next = await turns.nextWriteAfter(closedAt).catch(() => closedAt)
    return next === undefined ? Number.POSITIVE_INFINITY : Math.max(0, next - closedAt - NOTE_LAG_MS)
  }

  /** Reads what was written after the window, up to the next request. */
  async function readLater(
    rehearsal: CompletedRehearsal,
    read: (quietMs: number) => Promise<LaterWrites>,
  ): Promise<LaterWrites | undefined> {
    const quiet = await quietMs(rehearsal)
    const later = await orUndefined(read(quiet))
    if (Number.isFinite(quiet) || !later || !(later.changed || later.writers.length > 0 || later.counted)) return later
    // A request that arrived during that read may explain what it found.
    const quietSince = await quietMs(rehearsal)
    return quietSince === quiet ? later : orUndefined(read(quietSince))
  }

  return async (write, release) => {
    if (!database) return { verdict: 'skipped', reason: 'not-rehearsing', detail: 'this verifier has no --database' }
    const { rehearsal, legacyWriter } = write
    const sealed = rehearsal.sealedPrediction ?? (await options.predictions?.get(rehearsal.id).catch(() => undefined))
    const prediction = sealed && openPrediction(options.keys, rehearsal.id, sealed)
    if (!prediction)
      return { verdict: 'error', reason: 'prediction-lost', detail: "it is not in this verifier's Redis" }

    const { windowMs, answeredMs, overlapped } = rehearsal
    const window: LegacyWindow = { ms: windowMs, answeredMs, isJob: history.isJob, ...legacyWriter }
    const first = usable(prediction, await orUndefined(database.readLegacyWrites(prediction, window)))
    if ('verdict' in first) return first
    release()

    const { from, to } = prediction.position?.run ?? { from: 0, to: 0 }
    const rehearsed = new Set(prediction.changes.map(({ table }) => table))
    const counted = countedWrite(write, prediction, first)
    if (!overlapped) {
      const all = [...first.writers, ...first.others]
      history.observe({
        duringRehearsal: all.filter((writer) => writer.from <= to),
        inWindow: all.filter((writer) => writer.from > to),
        ratio: (to - from) / windowMs,
        // After a conflict, a job may be the only one to have written what the rehearsal did.
        rehearsed: first.conflicts.length > 0 ? new Set() : rehearsed,
      })
      if (counted) counts.observe(counted)
    }

    const watch = (): Promise<LaterWrites | undefined> =>
      readLater(rehearsal, (quiet) => database.readLaterWrites(prediction, window, first, quiet))
    await sleep(Math.max(0, Math.min(rehearsal.legacyRun.to - Date.now(), 0) + LATE_MS))
    let later = await watch()
    // A job goes on writing, while legacy's late writes come to an end.
    if (later?.writers.length && !Number.isFinite(await quietMs(rehearsal))) later = await sleep(LATE_MS).then(watch)
    if (!later) return UNREADABLE
    const isUnprompted = (writer: { from: number }): boolean => writer.from > to + windowMs + LATE_MS
    if (!overlapped) history.observeUnprompted(later.writers.filter(isUnprompted))
    if (counted && later.counted && later.counted.since > counted.since) counts.observeUnprompted(counted)
    const lateWriters = later.writers.filter((writer) => !isUnprompted(writer) && !history.isJob(writer))

    // The journal is read again to take late writes in, to leave out a writer that has turned out to be a job, and to
    // report that it has failed.
    const lateMs = Math.max(0, ...lateWriters.map((writer) => Math.ceil(writer.to - to - windowMs)))
    const isOutdated = later.lapsed || (!lacksJournal(prediction) && (lateMs > 0 || first.writers.some(history.isJob)))
    const longer = { ...window, ms: windowMs + lateMs }
    const writes = isOutdated
      ? usable(prediction, await orUndefined(database.readLegacyWrites(prediction, longer)))
      : first
    if ('verdict' in writes) return writes

    const isMixed = overlapped && !areOfOneRequest(writes, prediction, write.legacyStatus)
    const isCrowded = counted !== undefined && counts.showsOthers(counted)
    return {
      rehearsal: { ...rehearsal, windowMs: longer.ms },
      prediction,
      writes,
      conflicts: isMixed || isCrowded ? [...writes.conflicts, UNKNOWN_CONFLICT] : writes.conflicts,
      doubtful: history.areDoubtful(writes.writers, rehearsed, Boolean(legacyWriter.role ?? legacyWriter.application)),
      late: later.changed || lateWriters.length > 0,
    }
  }
}

function usable(prediction: Prediction, writes: LegacyWrites | undefined): LegacyWrites | FailedRehearsal {
  if (!writes) return UNREADABLE
  if (writes.candidateCommitted) return { verdict: 'error', reason: 'committed' }
  if (writes.tooLarge) return { verdict: 'skipped', reason: 'too-large' }
  if (prediction.position && writes.unfollowed.some(({ kind }) => kind === 'database')) {
    return { verdict: 'skipped', reason: 'other-database', detail: "the candidate's is not --database" }
  }
  return writes
}

/**
 * The rows of two requests cannot be told apart. But if this request was accepted and has something to write, a single
 * transaction is its own, and the other request wrote nothing.
 */
function areOfOneRequest({ writers, complete }: LegacyWrites, { changes }: Prediction, legacyStatus: number): boolean {
  const ownTransactions = changes.length > 0 && legacyStatus < 400 ? 1 : 0
  return complete && writers.length <= ownTransactions && !writers.some(({ merged }) => merged)
}

function countedWrite(
  { apiId, legacyStatus }: AnsweredWrite,
  { position, selects }: Prediction,
  { counted }: LegacyWrites,
): CountedWrite | undefined {
  if (!counted) return undefined
  const own = legacyStatus >= 400 ? 0 : Math.max(1, position?.ownWrites ?? 0)
  return { ...counted, own, kind: JSON.stringify([apiId, legacyStatus, own, selects.map(({ table }) => table)]) }
}
