import { isDeepStrictEqual } from 'node:util'
import type { SeenChanges } from '../database/net-changes.js'
import type { DatabasePosition, Prediction } from '../model/writes/prediction.js'
import { MAX_CHANGED_BYTES, MAX_CHANGED_ROWS, type Unfollowed } from '../model/writes/row-change.js'
import { attribute, LATE_MS, type LegacyWindow, type Writer } from './attribution.js'
import type { Driver, LegacyWrites } from './driver.js'
import { RETENTION_MS } from './state.js'

const LAPSED: Unfollowed = { kind: 'journal-lapsed', name: 'understudy_journal' }

/** One read-only snapshot of the shared database. */
export interface ConsistentView {
  database: string
  now: number
  /** Those that have committed, of the rehearsal's transaction and the ones that were under way when it began. */
  committed(position: DatabasePosition): Promise<string[]>
  /** The full name of a table that a statement names. */
  nameOf(spelled: string): Promise<string | undefined>
  /** Runs the prediction's SELECTs again, to see what has become of the rows that the candidate would have written. */
  reselect(prediction: Prediction, position: DatabasePosition): Promise<SeenChanges>
  hasJournal(position: DatabasePosition): Promise<boolean>
  /** The writers in the journal whose changes the rehearsal did not see. */
  writers(position: DatabasePosition, window: LegacyWindow): Promise<Writer[]>
  /** Their net changes, leaving out the tables named in `except`. */
  changes(writers: Writer[], except: string[]): Promise<SeenChanges>
  /** What the journal may have missed between the rehearsal and now. */
  uncovered(position: DatabasePosition): Promise<Unfollowed[]>
}

export function legacyReader<C>(
  inSnapshot: <T>(client: C, work: (view: ConsistentView) => Promise<T>) => Promise<T>,
): Pick<Driver<C>['operations'], 'readLegacyWrites' | 'wroteLate'> {
  return {
    readLegacyWrites: (client, prediction, window) =>
      inSnapshot(client, (view) => readWrites(view, prediction, window)),
    async wroteLate(client, prediction, window, read, quietMs = LATE_MS) {
      const { position } = prediction
      if (!position || read.unfollowed.some(({ kind }) => kind === 'database')) return false
      return inSnapshot(client, async (view) => {
        if (position.journalUntil !== undefined && (await view.hasJournal(position))) {
          const longer = { ...window, ms: window.ms + Math.min(quietMs, LATE_MS) }
          const { legacy } = attribute(await view.writers(position, longer), [], { ...prediction, position }, longer)
          const known = new Set(read.writers.map(({ transaction }) => transaction))
          if (legacy.some(({ transaction }) => !known.has(transaction))) return true
        }
        // A SELECT cannot tell when a row was written, so it proves nothing once another request has come.
        if (quietMs < LATE_MS) return false
        const { changes } = await view.reselect(prediction, position)
        const earlier = read.changes.filter((change) => prediction.selects.some(({ table }) => table === change.table))
        const texts = (list: unknown[]): string[] => list.map((change) => JSON.stringify(change)).sort()
        return !isDeepStrictEqual(texts(changes), texts(earlier))
      })
    },
  }
}

async function readWrites(view: ConsistentView, prediction: Prediction, window: LegacyWindow): Promise<LegacyWrites> {
  const { position } = prediction
  const writes: LegacyWrites = {
    changes: [],
    tables: [],
    unfollowed: [],
    writers: [],
    rivals: [],
    disturbed: false,
    complete: false,
    tooLarge: false,
    candidateCommitted: false,
  }
  if (!position || position.database !== view.database) {
    return { ...writes, unfollowed: [{ kind: 'database', name: position?.database ?? 'none' }] }
  }
  const committed = await view.committed(position)
  writes.candidateCommitted = committed.includes(position.transaction)
  const strayed = await Promise.all(prediction.strays.tables.map(view.nameOf))
  const add = ({ changes, tables, unfollowed }: SeenChanges): void => {
    writes.changes = writes.changes.concat(changes)
    writes.tables.push(...tables)
    writes.unfollowed.push(...unfollowed)
    // A write for no request, during the rehearsal, to a table that this request writes: it was the rehearsal's.
    writes.candidateCommitted ||= [...tables, ...prediction.tables].some(({ name }) => strayed.includes(name))
  }
  add(await view.reselect(prediction, position))
  writes.tooLarge = writes.changes.length > MAX_CHANGED_ROWS
  if (position.journalUntil === undefined || !(await view.hasJournal(position))) {
    // Rows that the rehearsal took from a journal which is gone since have no SELECT to find them again.
    if (position.journalUntil) writes.unfollowed.push(LAPSED)
    return writes
  }

  const underWay = committed.filter((id) => id !== position.transaction)
  const logged = await view.writers(position, window)
  const { legacy, rivals, disturbed, escaped } = attribute(logged, underWay, { ...prediction, position }, window)
  Object.assign(writes, { writers: legacy, rivals, disturbed })
  writes.candidateCommitted ||= escaped
  const total = (size: 'rows' | 'bytes'): number => legacy.reduce((sum, writer) => sum + writer[size], 0)
  writes.tooLarge ||= total('rows') > MAX_CHANGED_ROWS || total('bytes') > MAX_CHANGED_BYTES
  if (writes.tooLarge) return writes

  const selected = prediction.selects.map(({ table }) => table)
  add(await view.changes(legacy, selected))
  writes.unfollowed.push(...(await view.uncovered(position)))
  if (position.run.to + window.ms > position.journalUntil || view.now - position.run.from > RETENTION_MS) {
    writes.unfollowed.push(LAPSED)
  }
  const gaps = [writes.unfollowed, prediction.unfollowed, prediction.selects]
  return { ...writes, complete: gaps.every(({ length }) => length === 0) }
}
