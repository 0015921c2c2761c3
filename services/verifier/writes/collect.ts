import { setTimeout as sleep } from 'node:timers/promises'
import type { Predictions } from '../../../packages/coordination/redis/predictions.js'
import type { Turns } from '../../../packages/coordination/turns.js'
import { LATE_MS, type LegacyWindow } from '../../../packages/journal/attribution.js'
import type { LegacyWrites } from '../../../packages/journal/driver.js'
import type { SharedDatabase } from '../../../packages/journal/shared-database.js'
import type { Prediction } from '../../../packages/model/writes/prediction.js'
import { openPrediction } from '../../../packages/rehearsal/protocol/reply.js'
import type { CompletedRehearsal, FailedRehearsal } from '../../../packages/rehearsal/protocol/report.js'
import { type Log, outageLog } from '../../../packages/runtime/log.js'
import type { Keys } from '../../../packages/secret/keys.js'

/** Without the journal, changed rows are watched this long, with the write lock held, for another writer. */
const WATCH_MS = 120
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

/** All that is known of one write. It holds real values. */
export interface WriteFacts {
  rehearsal: CompletedRehearsal
  /** The rows that the candidate would have written. */
  prediction: Prediction
  /** The rows that legacy did write, and who else committed. */
  writes: LegacyWrites
  /** Whether rows that the journal does not cover may have been changed by another writer. */
  stillMoving: boolean
  /** Whether legacy went on writing after the window, with no new request to explain it. */
  late: boolean
}

/**
 * Gives the function that does all the I/O and waiting of a write. It releases the write lock as soon as the next write
 * can do no harm, unless the candidate has committed: the caller then halts rehearsals first.
 */
export function createCollector(
  options: CollectorOptions,
): (rehearsal: CompletedRehearsal, window: LegacyWindow, release: () => void) => Promise<WriteFacts | FailedRehearsal> {
  const { database, turns } = options
  const outage = outageLog(options.log, 'Reading the shared database')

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
    // A SELECT shows the present, so for it any write since the window explains a change, however much later it came.
    return next === undefined
      ? Number.POSITIVE_INFINITY
      : Math.min(Math.max(0, next - closedAt - NOTE_LAG_MS), LATE_MS - 1)
  }

  return async (rehearsal, window, release) => {
    if (!database) return { verdict: 'skipped', reason: 'not-rehearsing', detail: 'this verifier has no --database' }
    const sealed = rehearsal.sealedPrediction ?? (await options.predictions?.get(rehearsal.id).catch(() => undefined))
    const prediction = sealed && openPrediction(options.keys, rehearsal.id, sealed)
    if (!prediction)
      return { verdict: 'error', reason: 'prediction-lost', detail: "it is not in this verifier's Redis" }

    const writes = await orUndefined(database.readLegacyWrites(prediction, window))
    if (!writes) return UNREADABLE
    if (writes.candidateCommitted) return { verdict: 'error', reason: 'committed' }
    if (writes.tooLarge) return { verdict: 'skipped', reason: 'too-large' }
    if (prediction.position && writes.unfollowed.some(({ kind }) => kind === 'database')) {
      return { verdict: 'skipped', reason: 'other-database', detail: "the candidate's is not --database" }
    }
    const wroteLate = (quiet?: number): Promise<boolean | undefined> =>
      orUndefined(database.wroteLate(prediction, window, writes, quiet))

    let stillMoving = false
    if (prediction.selects.length > 0 && mayDiffer(prediction, writes)) {
      await sleep(WATCH_MS)
      stillMoving = (await wroteLate()) !== false || Number.isFinite(await quietMs(rehearsal))
    }
    release()

    await sleep(Math.max(0, Math.min(rehearsal.legacyRun.to - Date.now(), 0) + LATE_MS))
    const quiet = await quietMs(rehearsal)
    let late = await wroteLate(quiet)
    // A write that arrived during that check may explain what it found.
    const quietSince = late && !Number.isFinite(quiet) ? await quietMs(rehearsal) : quiet
    if (quietSince !== quiet) late = await wroteLate(quietSince)
    return late === undefined ? UNREADABLE : { rehearsal, prediction, writes, stillMoving, late }
  }
}

/** A rough look, before any rule is applied: whether the two sides' rows differ in more than ids and times. */
function mayDiffer({ changes, tables }: Prediction, writes: LegacyWrites): boolean {
  const generated = new Set(
    tables.flatMap(({ columns, foreignKeys }) => [
      ...columns.filter((column) => column.generated || column.time).map(({ name }) => name),
      ...foreignKeys.flatMap((key) => key.columns),
    ]),
  )
  const text = (list: Prediction['changes']): string =>
    list
      .map(
        ({ table, after }) => table + JSON.stringify(after, (name, value) => (generated.has(name) ? undefined : value)),
      )
      .sort()
      .join()
  return text(changes) !== text(writes.changes)
}
