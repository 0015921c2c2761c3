import pg from 'pg'
import type { Log } from '../../../packages/runtime/log.js'
import type { Store } from '../../../packages/store/store.js'
import { type Entry, record } from '../../../packages/store/verdicts/record.js'

/** The SQLSTATE classes that blame the data: a bad value, a broken constraint, a limit. */
const REFUSAL = /^(22|23|54)/
// A store that was restored may not have reached the earlier id, and asking about a future one is an error.
const FATE = `select id::text, case when $1::xid8 < id then pg_xact_status($1::xid8) = 'committed' end as committed
  from pg_current_xact_id() as id`

/** Hears of each run of entries that the store now holds, in order, and of those among them that it holds whole and new. */
type Written<T> = (entries: T[], fresh: T[]) => void

/**
 * Gives the function that puts entries into the store. It rejects only while the store is away, and is then called
 * again with what is not yet written. An entry that the store will never take is cut down until it does.
 */
export function createBatchWriter<T extends Entry>(
  store: Store,
  log: Log,
): (entries: T[], written: Written<T>) => Promise<void> {
  /** A transaction that was sent its commit, and did not answer. */
  let inDoubt: { id: string; fresh: Entry[] } | undefined

  /** The entries that this process was the first to record. */
  const ours = new WeakSet<Entry>()

  /** Gives the entries that are new, with those that seem repeats only because the answer to a commit was lost. */
  async function recordWhole(entries: T[]): Promise<T[]> {
    const fresh = await store.transaction(async (sql) => {
      const counted = await record({ ...store, transaction: (work) => work(sql) }, entries)
      // This transaction holds the lock on the counts, so the one in doubt is over.
      const [row] = await sql<{ id: string; committed: boolean }>(FATE, [inDoubt?.id])
      if (inDoubt && row?.committed) for (const entry of inDoubt.fresh) ours.add(entry)
      inDoubt = row && { id: row.id, fresh: counted }
      return counted
    })
    inDoubt = undefined
    for (const entry of fresh) ours.add(entry)
    return entries.filter((entry) => ours.has(entry))
  }

  async function write(entries: T[], written: Written<T>): Promise<void> {
    try {
      return written(entries, await recordWhole(entries))
    } catch (error) {
      const cause = causeOfRefusal(error)
      if (entries.length === 1) {
        const [entry] = entries as [T]
        await recordCutDown(entry)
        log.error(
          { cause, position: entry.position },
          'The store refused a record, which is counted without its details',
        )
        return written(entries, [])
      }
    }
    const half = entries.length >> 1
    await write(entries.slice(0, half), written)
    await write(entries.slice(half), written)
  }

  /** Keeps as much as the store takes: the findings without examples, or bare counts, or only that it was refused. */
  async function recordCutDown({ batch, position, outcomes }: Entry): Promise<void> {
    const lesser = [
      outcomes.map(({ example: _example, sample: _sample, ...rest }) => rest),
      outcomes.map(({ api, at, verdict, reason, count, excused }) => ({ api, at, verdict, reason, count, excused })),
    ]
    for (const each of lesser) {
      const taken = await record(store, [{ batch, position, outcomes: each }]).catch(
        (error) => void causeOfRefusal(error),
      )
      if (taken) return
    }
    await record(store, [{ batch, position, outcomes: [], unreadable: 'refused by the store' }])
  }

  return write
}

/** Throws the error again if another try might work. PostgreSQL's messages can quote a value; its codes cannot. */
function causeOfRefusal(error: unknown): string | undefined {
  if (error instanceof pg.DatabaseError && REFUSAL.test(error.code ?? '')) return error.code
  if (error instanceof RangeError || error instanceof TypeError) return error.name
  throw error
}
