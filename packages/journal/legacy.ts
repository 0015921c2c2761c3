import { isDeepStrictEqual } from 'node:util'
import type { Footing, Prediction } from '../model/prediction.js'
import { MAX_CHANGED_BYTES, MAX_CHANGED_ROWS, type Unfollowed } from '../model/row-change.js'
import type { SeenChanges } from './net-changes.js'
import { RETENTION_MS } from './state.js'
import { attribute, LATE_MS, type LegacyWindow, type Writer } from './writers.js'

const LAPSED: Unfollowed = { kind: 'journal-lapsed', name: 'understudy_journal' }

/** What legacy left. It holds real values: mask what is kept, and never log it. */
export interface LegacyWrites extends SeenChanges {
  /** True if all of both sides' changes were seen. Otherwise the best verdict is `partial`. */
  complete: boolean
  /** Legacy wrote more than can be compared, and `changes` are not to be used. */
  tooLarge: boolean
  /** The transactions that `changes` come from. Empty without the journal. */
  writers: Writer[]
  /** Others that committed between the rehearsal's start and the window's end. Only the journal shows them. */
  rivals: Writer[]
  /** The candidate itself committed. All rehearsals must halt. */
  candidateCommitted: boolean
}

/** One read-only snapshot of the shared database. */
export interface Reading {
  database: string
  now: number
  /** Those that have committed, of the rehearsal's transaction and the ones that were under way when it began. */
  committed(footing: Footing): Promise<string[]>
  /** The full name of a table that a statement names. */
  nameOf(spelled: string): Promise<string | undefined>
  /** Runs the prediction's SELECTs again, to see what has become of the rows that the candidate would have written. */
  reselect(prediction: Prediction, footing: Footing): Promise<SeenChanges>
  hasJournal(footing: Footing): Promise<boolean>
  /** The writers in the journal whose changes the rehearsal did not see. */
  writers(footing: Footing, window: LegacyWindow): Promise<Writer[]>
  /** Their net changes, leaving out the tables named in `except`. */
  changes(writers: Writer[], except: string[]): Promise<SeenChanges>
  /** What the journal may have missed between the rehearsal and now. */
  uncovered(footing: Footing): Promise<Unfollowed[]>
}

/** Each takes a connection that is in no transaction. */
export interface LegacyReader<C> {
  /** Reads legacy's net row changes. Call it once the window has ended. */
  readLegacyWrites(client: C, prediction: Prediction, window: LegacyWindow): Promise<LegacyWrites>
  /**
   * Says whether legacy went on writing after `read` was taken or the window ended. Call it `LATE_MS` after the window.
   * `quietMs` is how long after the window no other write request reached legacy; what began later is not counted.
   */
  wroteLate(
    client: C,
    prediction: Prediction,
    window: LegacyWindow,
    read: LegacyWrites,
    quietMs?: number,
  ): Promise<boolean>
}

export function legacyReader<C>(
  inSnapshot: <T>(client: C, work: (reading: Reading) => Promise<T>) => Promise<T>,
): LegacyReader<C> {
  return {
    readLegacyWrites: (client, prediction, window) =>
      inSnapshot(client, (reading) => readWrites(reading, prediction, window)),
    async wroteLate(client, prediction, window, read, quietMs = LATE_MS) {
      const { footing } = prediction
      if (!footing || read.unfollowed.some(({ kind }) => kind === 'database')) return false
      return inSnapshot(client, async (reading) => {
        if (footing.journalUntil !== undefined && (await reading.hasJournal(footing))) {
          const longer = { ...window, ms: window.ms + Math.min(quietMs, LATE_MS) }
          const { legacy } = attribute(await reading.writers(footing, longer), prediction, footing, longer)
          const known = new Set(read.writers.map(({ transaction }) => transaction))
          if (legacy.some(({ transaction }) => !known.has(transaction))) return true
        }
        // A SELECT cannot tell when a row was written, so it proves nothing once another request has come.
        if (quietMs < LATE_MS) return false
        const { changes } = await reading.reselect(prediction, footing)
        const earlier = read.changes.filter((change) => prediction.selects.some(({ table }) => table === change.table))
        const texts = (list: unknown[]): string[] => list.map((change) => JSON.stringify(change)).sort()
        return !isDeepStrictEqual(texts(changes), texts(earlier))
      })
    },
  }
}

async function readWrites(reading: Reading, prediction: Prediction, window: LegacyWindow): Promise<LegacyWrites> {
  const { footing } = prediction
  const writes: LegacyWrites = {
    changes: [],
    tables: [],
    unfollowed: [],
    writers: [],
    rivals: [],
    complete: false,
    tooLarge: false,
    candidateCommitted: false,
  }
  if (!footing || footing.database !== reading.database) {
    return { ...writes, unfollowed: [{ kind: 'database', name: footing?.database ?? 'none' }] }
  }
  const committed = await reading.committed(footing)
  writes.candidateCommitted = committed.includes(footing.transaction)
  const strayed = await Promise.all(prediction.strays.tables.map(reading.nameOf))
  const add = ({ changes, tables, unfollowed }: SeenChanges): void => {
    writes.changes = writes.changes.concat(changes)
    writes.tables.push(...tables)
    writes.unfollowed.push(...unfollowed)
    // A write for no request, during the rehearsal, to a table that this request writes: it was the rehearsal's.
    writes.candidateCommitted ||= [...tables, ...prediction.tables].some(({ name }) => strayed.includes(name))
  }
  add(await reading.reselect(prediction, footing))
  writes.tooLarge = writes.changes.length > MAX_CHANGED_ROWS
  if (footing.journalUntil === undefined || !(await reading.hasJournal(footing))) {
    // Rows that the rehearsal took from a journal which is gone since have no SELECT to find them again.
    if (footing.journalUntil) writes.unfollowed.push(LAPSED)
    return writes
  }

  const all = await reading.writers(footing, window)
  const { legacy, rivals, escaped } = attribute(all, prediction, footing, window)
  const unlogged = committed.filter((id) => id !== footing.transaction && !all.some((w) => w.transaction === id))
  writes.writers = legacy
  writes.rivals = [...rivals, ...unlogged.map((transaction) => unknownWriter(transaction, footing))]
  writes.candidateCommitted ||= escaped
  const total = (size: 'rows' | 'bytes'): number => legacy.reduce((sum, writer) => sum + writer[size], 0)
  writes.tooLarge ||= total('rows') > MAX_CHANGED_ROWS || total('bytes') > MAX_CHANGED_BYTES
  if (writes.tooLarge) return writes

  const selected = prediction.selects.map(({ table }) => table)
  add(await reading.changes(legacy, selected))
  writes.unfollowed.push(...(await reading.uncovered(footing)))
  if (footing.run.to + window.ms > footing.journalUntil || reading.now - footing.run.from > RETENTION_MS) {
    writes.unfollowed.push(LAPSED)
  }
  const gaps = [writes.unfollowed, prediction.unfollowed, prediction.selects]
  return { ...writes, complete: gaps.every(({ length }) => length === 0) }
}

function unknownWriter(transaction: string, { run }: Footing): Writer {
  return { transaction, role: '', application: '', connection: 0, from: run.from, tables: [], rows: 0, bytes: 0 }
}
