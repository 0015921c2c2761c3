import { CLOCK, micros, PIN_SESSION } from '../../database/mysql/row-text.js'
import { firstColumn, type Run } from '../../database/run.js'
import type { DatabasePosition } from '../../model/writes/prediction.js'
import type { Unfollowed } from '../../model/writes/row-change.js'
import type { LegacyWindow, Writer } from '../attribution.js'
import { type ConsistentView, legacyReader } from '../legacy.js'
import { changesIn, SELECT_ENTRIES } from './entries.js'
import { type Client, catalogueOf } from './install.js'
import { reselect } from './reselect.js'
import { isCovered, isInstalled, LOG, SWITCH } from './schema.js'

const LOOK_BACK_MS = 2000
const MAX_NAMED = 100

/** What a position's `snapshot` holds, as JSON. */
export interface Snapshot {
  truncates: string
  /** How many entries from just before the rehearsal it saw. Any more belong to a transaction that was under way. */
  earlier?: string
}

export async function countEarlier(run: Run, from: number): Promise<string | undefined> {
  const sql = `SELECT COUNT(*) FROM ${LOG} WHERE at BETWEEN ${micros(from - LOOK_BACK_MS)} AND ${micros(from)}`
  return firstColumn(await run(sql))[0]
}

async function inSnapshot<T>(client: Client, work: (view: ConsistentView) => Promise<T>): Promise<T> {
  const { run, database } = client
  const catalogue = await catalogueOf(client)
  const schema = await catalogue.schema()
  await run(PIN_SESSION)
  await run('START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY')
  const [now] = firstColumn(await run(`SELECT ${CLOCK}`))
  const snapshotOf = (position: DatabasePosition): Snapshot => JSON.parse(position.snapshot)
  return work({
    database,
    now: Number(now) / 1000,
    async committed(position) {
      const { earlier } = snapshotOf(position)
      if (earlier === undefined || !isInstalled(schema)) return []
      return Number(await countEarlier(run, position.run.from)) > Number(earlier) ? ['under way'] : []
    },
    nameOf: async (spelled) => (await catalogue.byName(spelled))?.facts.name,
    reselect: (prediction) => reselect(run, catalogue, prediction),
    // The rehearsal's own row shows that this is the journal which it switched on.
    hasJournal: async ({ journalUntil = 0 }) =>
      isInstalled(schema) &&
      (await run(`SELECT 1 FROM ${SWITCH} WHERE armed_until = ${micros(journalUntil)}`)).length > 0,
    writers: (position, window) => writersSince(run, position, window),
    async changes(writers, except) {
      const theirs = writers.map(({ transaction, connection }) => {
        const [, first, last] = transaction.split(':')
        return `at BETWEEN ${first} AND ${last} AND connection = ${connection}`
      })
      const entries =
        theirs.length > 0 ? await run(`${SELECT_ENTRIES} WHERE ${theirs.join(' OR ')} ORDER BY at, id`) : []
      return changesIn(entries, schema, (table) => isCovered(table) && !except.includes(table.facts.name))
    },
    async uncovered(position) {
      const lacking = [...schema.tables.values()].filter((table) => !isCovered(table, position.run.from))
      const names = lacking.map(({ facts }) => facts.name).sort()
      if (catalogue.truncates !== snapshotOf(position).truncates) names.unshift('TRUNCATE')
      return names.slice(0, MAX_NAMED).map((name): Unfollowed => ({ kind: 'not-journaled', name }))
    },
  }).finally(() => run('COMMIT'))
}

export const { readLegacyWrites, wroteLate } = legacyReader(inSnapshot)

/**
 * A trigger cannot learn its transaction, so a writer is what one connection wrote during the rehearsal, or during the
 * window. Its name changes when it writes more. Connections have no application name, so any will do.
 */
async function writersSince(run: Run, position: DatabasePosition, window: LegacyWindow): Promise<Writer[]> {
  const { from, to } = position.run
  const rows = await run(`SELECT CONCAT_WS(':', connection, MIN(at), MAX(at), COUNT(*)), MIN(role), connection, MIN(at),
      COUNT(*), SUM(COALESCE(LENGTH(old_row), 0) + COALESCE(LENGTH(new_row), 0)), GROUP_CONCAT(DISTINCT HEX(relation))
    FROM ${LOG} WHERE at > ${micros(from)} AND at <= ${micros(to + window.ms)}
    GROUP BY connection, at > ${micros(to)} ORDER BY MIN(at)`)
  return (rows as string[][]).map(([transaction = '', role = '', connection, at, count, bytes, tables = '']) => ({
    transaction,
    role: role.slice(0, role.lastIndexOf('@')),
    application: window.application ?? '',
    connection: Number(connection),
    from: Number(at) / 1000,
    tables: tables.split(',').map((hex) => Buffer.from(hex, 'hex').toString()),
    rows: Number(count),
    bytes: Number(bytes),
  }))
}
