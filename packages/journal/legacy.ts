import { isDeepStrictEqual } from 'node:util'
import type { SeenChanges } from '../database/net-changes.js'
import { lacksJournal, type Prediction } from '../model/writes/prediction.js'
import { MAX_CHANGED_ROWS, type Unfollowed } from '../model/writes/row-change.js'
import { areTooLarge, attribute, type LegacyWindow } from './attribution.js'
import type { ConsistentView } from './consistent-view.js'
import type { Driver, LaterWrites, LegacyWrites } from './driver.js'
import { netChangesOf } from './logged.js'
import { conflictsWith, footprintOf } from './rivals.js'
import { RETENTION_MS } from './state.js'

/** The name under which the journal itself is `unfollowed`. */
export const JOURNAL = 'understudy_journal'
const LAPSED: Unfollowed = { kind: 'journal-lapsed', name: JOURNAL }

export function legacyReader<C>(
  inSnapshot: <T>(client: C, work: (view: ConsistentView) => Promise<T>, prediction: Prediction) => Promise<T>,
): Pick<Driver<C>['operations'], 'readLegacyWrites' | 'readLaterWrites'> {
  return {
    readLegacyWrites: (client, prediction, window) =>
      inSnapshot(client, (view) => readWrites(view, prediction, window), prediction),
    readLaterWrites: (client, ...args) => inSnapshot(client, (view) => readLater(view, ...args), args[0]),
  }
}

async function readLater(
  view: ConsistentView,
  prediction: Prediction,
  window: LegacyWindow,
  read: LegacyWrites,
  quietMs: number,
): Promise<LaterWrites> {
  const { position } = prediction
  const later: LaterWrites = { writers: [], changed: false }
  if (!position || read.unfollowed.some(({ kind }) => kind === 'database')) return later
  const state = position.journalUntil === undefined ? undefined : await view.journalState(position)
  if (state === 'gone') later.lapsed = true
  if (state === 'readable') {
    const extraMs = Math.min(quietMs, RETENTION_MS)
    const logged = await view.writers(position, window, extraMs)
    const { legacy } = attribute(logged, [], { ...prediction, position }, { ...window, ms: window.ms + extraMs })
    const known = new Set(read.writers.map(({ transaction }) => transaction))
    later.writers = legacy.filter(({ transaction }) => !known.has(transaction))
  }
  // A SELECT or a counter cannot tell when a row was written, so it proves nothing once another request has come.
  if (Number.isFinite(quietMs)) return later
  const { changes } = await view.reselect(prediction, position)
  const earlier = read.changes.filter((change) => prediction.selects.some(({ table }) => table === change.table))
  const texts = (list: unknown[]): string[] => list.map((change) => JSON.stringify(change)).sort()
  const counted = read.counted && position.counter ? await view.count(position, position.counter) : undefined
  return { ...later, changed: !isDeepStrictEqual(texts(changes), texts(earlier)), counted }
}

async function readWrites(view: ConsistentView, prediction: Prediction, window: LegacyWindow): Promise<LegacyWrites> {
  const { position } = prediction
  const writes: LegacyWrites = {
    changes: [],
    tables: [],
    unfollowed: [],
    writers: [],
    others: [],
    conflicts: [],
    complete: false,
    tooLarge: false,
    candidateCommitted: false,
  }
  if (!position || position.database !== view.database) {
    return { ...writes, unfollowed: [{ kind: 'database', name: position?.database ?? 'none' }] }
  }
  if (lacksJournal(prediction) && position.counter) writes.counted = await view.count(position, position.counter)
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
  if (position.journalUntil === undefined) return writes
  const state = await view.journalState(position)
  if (state !== 'readable') {
    // Rows that the rehearsal took from the journal have no SELECT to find them again.
    writes.unfollowed.push(state === 'gone' ? LAPSED : { kind: 'unreadable', name: JOURNAL })
    return writes
  }

  const underWay = committed.filter((id) => id !== position.transaction)
  const logged = await view.writers(position, window, 0)
  const { legacy, others, concurrent } = attribute(logged, underWay, { position }, window)
  Object.assign(writes, { writers: legacy, others })
  writes.tooLarge ||= areTooLarge(legacy)
  if (writes.tooLarge) return writes

  const selected = prediction.selects.map(({ table }) => table)
  add(netChangesOf(await view.writes(legacy, selected)))
  writes.conflicts = await conflictsWith(view, concurrent, prediction, footprintOf(prediction, writes))
  writes.unfollowed.push(...(await view.uncovered(position)))
  if (position.run.to + window.ms > position.journalUntil || view.now - position.run.from > RETENTION_MS) {
    writes.unfollowed.push(LAPSED)
  }
  const gaps = [writes.unfollowed, prediction.unfollowed, prediction.selects]
  return { ...writes, complete: gaps.every(({ length }) => length === 0) }
}
