import { errnoOf } from '../../database/mysql/connection.js'
import { CLOCK, micros, PIN_SESSION } from '../../database/mysql/row-text.js'
import { firstColumn, type Run } from '../../database/run.js'
import { type DatabasePosition, lacksJournal, type Prediction } from '../../model/writes/prediction.js'
import type { Unfollowed } from '../../model/writes/row-change.js'
import { LATE_MS, type LegacyWindow, type Writer } from '../attribution.js'
import type { ConsistentView } from '../consistent-view.js'
import { legacyReader } from '../legacy.js'
import { countOthers } from './counter.js'
import { SELECT_ENTRIES, writesIn } from './entries.js'
import { faultOf } from './health.js'
import { type Client, catalogueOf } from './install.js'
import { isUnreadable, reselect } from './reselect.js'
import { isCovered, isInstalled, LOG, SWITCH } from './schema.js'

const LOOK_BACK_MS = 2000
const MAX_NAMED = 100
const NO_SUCH_TABLE = 1146

/** What a position's `snapshot` holds, as JSON. */
export interface Snapshot {
  truncates: string
  /** The time of each connection's last entry that it saw, of those just before it. Later ones were still uncommitted. */
  seen?: [connection: number, at: number][]
}

export async function latestEntries(run: Run, from: number): Promise<Snapshot['seen']> {
  const rows = await run(`SELECT connection, MAX(at) FROM ${LOG}
    WHERE at BETWEEN ${micros(from - LOOK_BACK_MS)} AND ${micros(from)} GROUP BY connection`)
  return rows.map(([connection, at]) => [Number(connection), Number(at)])
}

function snapshotOf(position: DatabasePosition): Snapshot {
  return JSON.parse(position.snapshot)
}

async function inSnapshot<T>(
  client: Client,
  work: (view: ConsistentView) => Promise<T>,
  prediction: Prediction,
): Promise<T> {
  const { run, database } = client
  const catalogue = await catalogueOf(client)
  const schema = await catalogue.schema()
  // The probe would be counted as another's write, where writes are counted because the journal has gaps anyway.
  const reliesOnJournal = !lacksJournal(prediction) && [...schema.tables.values()].every((table) => isCovered(table))
  const isBroken = reliesOnJournal && isInstalled(schema) && (await faultOf(run, schema)) !== undefined
  await run(PIN_SESSION)
  await run('START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY')
  const [now] = firstColumn(await run(`SELECT ${CLOCK}`))
  return work({
    database,
    now: Number(now) / 1000,
    // A transaction has no id here. Those that were under way are found among the writers.
    committed: async () => [],
    nameOf: async (spelled) => (await catalogue.byName(spelled))?.facts.name,
    reselect: (prediction) => reselect(run, catalogue, prediction),
    count: (_, counter) => countOthers(run, counter),
    journalState: async (position) => (isBroken ? 'gone' : journalState(run, position)),
    writers: (position, window, extraMs) => writersSince(run, position, window, extraMs),
    async writes(writers, except) {
      const theirs = writers.map(({ transaction, connection }) => {
        const [, first, last] = transaction.split(':')
        return `at BETWEEN ${first} AND ${last} AND connection = ${connection}`
      })
      const entries =
        theirs.length > 0 ? await run(`${SELECT_ENTRIES} WHERE ${theirs.join(' OR ')} ORDER BY at, id`) : []
      const { rows, unfollowed } = writesIn(entries, schema, (table) => !except.includes(table.facts.name))
      // A user who may not see a table's triggers, or all its columns, cannot tell whether its entries are whole.
      const doubted = new Set(
        [...schema.tables.values()].filter((table) => !isCovered(table)).map(({ facts }) => facts),
      )
      const unread = new Set(rows.filter(({ table }) => doubted.has(table)).map(({ table }) => table.name))
      return {
        rows: rows.filter(({ table }) => !doubted.has(table)),
        unfollowed: [...unfollowed, ...[...unread].map((name): Unfollowed => ({ kind: 'unreadable', name }))],
      }
    },
    uniqueKeys: async (table) =>
      (await catalogue.byName(table))?.uniques.map((key) => key.map(({ name }) => name)) ?? [],
    codeOf: async () => [],
    async uncovered(position) {
      const lacking = [...schema.tables.values()].filter((table) => !isCovered(table, position.run.from))
      const names = lacking.map(({ facts }) => facts.name).sort()
      if (catalogue.truncates !== snapshotOf(position).truncates) names.unshift('TRUNCATE')
      return names.slice(0, MAX_NAMED).map((name): Unfollowed => ({ kind: 'not-journaled', name }))
    },
  }).finally(() => run('COMMIT'))
}

export const { readLegacyWrites, readLaterWrites } = legacyReader(inSnapshot)

/** The rehearsal's own row shows that this is the journal which it switched on. */
async function journalState(
  run: Run,
  { journalUntil = 0 }: DatabasePosition,
): ReturnType<ConsistentView['journalState']> {
  try {
    const own = await run(
      `SELECT (SELECT old_row FROM ${LOG} LIMIT 0) FROM ${SWITCH} WHERE armed_until = ${micros(journalUntil)}`,
    )
    return own.length > 0 ? 'readable' : 'gone'
  } catch (error) {
    if (!isUnreadable(error)) throw error
    return errnoOf(error) === NO_SUCH_TABLE ? 'gone' : 'unreadable'
  }
}

/**
 * A trigger cannot learn its transaction, so a writer is what one connection wrote in one period: the rehearsal, the
 * window, the time for late writes, or after that. Its name changes when it writes more. Connections have no
 * application name, so any will do.
 */
async function writersSince(
  run: Run,
  position: DatabasePosition,
  window: LegacyWindow,
  extraMs: number,
): Promise<Writer[]> {
  const { from, to } = position.run
  const { seen } = snapshotOf(position)
  const end = to + window.ms
  const unseen = seen?.map(([connection, at]) => `AND NOT (connection = ${connection} AND at <= ${at})`) ?? []
  const rows = await run(`SELECT CONCAT_WS(':', connection, MIN(at), MAX(at), COUNT(*)), MIN(role), connection, MIN(at),
      MAX(at), COUNT(*), SUM(COALESCE(LENGTH(old_row), 0) + COALESCE(LENGTH(new_row), 0)),
      GROUP_CONCAT(DISTINCT HEX(relation))
    FROM ${LOG} WHERE at > ${micros(seen ? from - LOOK_BACK_MS : from)} AND at <= ${micros(end + extraMs)} ${unseen.join(' ')}
    GROUP BY connection, ${[to, end, end + LATE_MS].map((time) => `at > ${micros(time)}`).join()} ORDER BY MIN(at)`)
  return (rows as string[][]).map(
    ([transaction = '', role = '', connection, first, last, count, bytes, tables = '']) => ({
      transaction,
      role: role.slice(0, role.lastIndexOf('@')),
      application: window.application ?? '',
      connection: Number(connection),
      from: Number(first) / 1000,
      to: Number(last) / 1000,
      tables: tables.split(',').map((hex) => Buffer.from(hex, 'hex').toString()),
      rows: Number(count),
      bytes: Number(bytes),
      merged: first !== last,
    }),
  )
}
