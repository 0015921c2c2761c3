import type { ClientBase } from 'pg'
import { hasTriggers } from '../../database/postgres/access.js'
import { findTable, nameOf, namesOf, openCatalogue } from '../../database/postgres/catalogue.js'
import { inTransaction, runOn } from '../../database/postgres/connection.js'
import { CLOCK, PIN_PRINT_SETTINGS } from '../../database/postgres/row-text.js'
import { firstColumn, type Run, runForJson } from '../../database/run.js'
import type { DatabasePosition } from '../../model/writes/prediction.js'
import type { Unfollowed } from '../../model/writes/row-change.js'
import type { Writer } from '../attribution.js'
import type { ConsistentView } from '../consistent-view.js'
import { legacyReader } from '../legacy.js'
import { countOthers } from './counter.js'
import { SELECT_ENTRIES, writesIn } from './entries.js'
import { isIntact } from './health.js'
import { reselect, writtenSince } from './reselect.js'
import { APPLICATION_TABLES, SCHEMA, TABLE_NAME } from './schema.js'
import { codeOf } from './stored-code.js'

const BEGIN = `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; ${PIN_PRINT_SETTINGS};
  SET LOCAL statement_timeout = '10s'; SET LOCAL jit = off`

// An expression in an index has no name, and an exclusion constraint need not compare its columns for equality.
const UNIQUE_KEYS = `SELECT to_json(CASE WHEN indisunique
    THEN array_remove(${namesOf('indrelid', '(indkey::int2[])[0:indnkeyatts - 1]')}, NULL) ELSE '{}' END)
  FROM pg_index WHERE (indisunique OR indisexclusion) AND indrelid = to_regclass($1)`

function inSnapshot<T>(client: ClientBase, work: (view: ConsistentView) => Promise<T>): Promise<T> {
  const run = runOn(client)
  const catalogue = openCatalogue(run)
  return inTransaction(run, BEGIN, async () => {
    const [[database, now] = []] = await run(`SELECT current_database(), ${CLOCK}`)
    return work({
      database: database as string,
      now: Number(now),
      committed: ({ transaction, underWay }) => committedAmong(run, [transaction, ...underWay]),
      nameOf: async (spelled) => (await findTable(run, catalogue, spelled))?.facts.name,
      reselect: (prediction, position) => reselect(run, catalogue, prediction, position),
      count: (position, counter) => countOthers(run, position, counter),
      journalState: async (position) => ((await isIntact(run, position)) ? 'readable' : 'gone'),
      writers: (position) => writersSince(run, position),
      async writes(writers, except) {
        const entries = await run(`${SELECT_ENTRIES} WHERE xid = ANY ($1)`, [writers.map((w) => w.transaction)])
        return writesIn(entries, catalogue, except)
      },
      uncovered: (position) => uncovered(run, position),
      uniqueKeys: async (table) => firstColumn(await run(UNIQUE_KEYS, [table])).map((key) => JSON.parse(key)),
      codeOf: (names) => codeOf(run, names),
    })
  })
}

export const { readLegacyWrites, readLaterWrites } = legacyReader(inSnapshot)

async function committedAmong(run: Run, transactions: string[]): Promise<string[]> {
  const sql = "SELECT id FROM unnest($1::xid8[]) id WHERE pg_xact_status(id) = 'committed'"
  return firstColumn(await run(sql, [transactions]))
}

/** The transactions in the journal whose changes the rehearsal did not see. */
async function writersSince(run: Run, position: DatabasePosition): Promise<Writer[]> {
  const sql = `SELECT json_agg(to_jsonb(w) - 'relations' || jsonb_build_object('tables', ARRAY(
      SELECT DISTINCT coalesce(${nameOf('coalesce(pg_partition_root(r)::oid, r)')}, 'dropped table ' || r)
      FROM unnest(relations) r)) ORDER BY w."from") FROM (
    SELECT xid::text AS transaction, min(role::text) AS role, min(application) AS application, min(pid) AS connection,
      min(at) AS "from", max(at) AS "to", count(*) AS rows, array_agg(DISTINCT relation) AS relations,
      sum(coalesce(octet_length(old_row), 0) + coalesce(octet_length(new_row), 0)) AS bytes
    FROM ${SCHEMA}.entries
    WHERE xid >= pg_snapshot_xmin($1) AND NOT pg_visible_in_snapshot(xid, $1) AND at <= $2 GROUP BY xid) w`
  return (await runForJson<Writer[]>(run, sql, [position.snapshot, position.journalUntil])) ?? []
}

/** Tables whose triggers were not in place and enabled from the rehearsal until now. */
async function uncovered(run: Run, { transaction }: DatabasePosition): Promise<Unfollowed[]> {
  const covered = hasTriggers('c.oid', `NOT ${writtenSince('g', transaction)}`)
  const names = await run(`SELECT ${TABLE_NAME} FROM ${APPLICATION_TABLES} AND NOT ${covered} ORDER BY 1 LIMIT 100`)
  return firstColumn(names).map((name) => ({ kind: 'not-journaled', name }))
}
