import { firstColumn, type Run } from '../../database/run.js'
import type { DatabasePosition } from '../../model/writes/prediction.js'
import type { Counted } from '../consistent-view.js'

/** Each statement of a rehearsal uses up transaction ids of its own, so the range can be long. */
const MAX_IDS = 200_000
const DATABASE = '(SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database())'

/** Changes whenever a connection to this database comes or goes. */
export const CONNECTIONS = `pg_catalog.pg_stat_get_db_sessions(${DATABASE}) || ' '
  || pg_catalog.pg_stat_get_db_numbackends(${DATABASE})`

/** What a position's `counter` holds, as JSON. */
export interface Counter {
  /** The snapshot and the backend at the rehearsal's end, and `CONNECTIONS` at its start. */
  snapshot: string
  backend: number
  connections?: string
}

const COMMITS = `SELECT count(*) FILTER (WHERE pg_visible_in_snapshot(id, $2)),
    count(*) FILTER (WHERE NOT pg_visible_in_snapshot(id, $2))
  FROM (SELECT pg_snapshot_xip($1) UNION ALL SELECT n::text::xid8
    FROM generate_series(pg_snapshot_xmax($1)::text::bigint, $3::bigint - 1) n) ids (id)
  WHERE pg_xact_status(id) = 'committed'`

// A role that may not see what a connection does gets no times, and so takes each for active.
const AT_MOST_ONE_ACTIVE = `SELECT ${CONNECTIONS} = $1 AND count(*) <= 1 FROM pg_stat_activity
  WHERE datname = current_database() AND pid <> $2 AND application_name <> current_setting('application_name')
    AND (state = 'idle' AND state_change < to_timestamp($3::float8 / 1000)) IS NOT TRUE`

/**
 * The commits of the whole server during the rehearsal, and since. Undefined if no more than one connection to this
 * database has been active, since that one is legacy's and any further commits were in other databases.
 */
export async function countOthers(run: Run, position: DatabasePosition, counter: string): Promise<Counted | undefined> {
  const { snapshot, backend, connections }: Counter = JSON.parse(counter)
  const [next] = firstColumn(await run('SELECT pg_snapshot_xmax(pg_current_snapshot())'))
  if (firstColumn(await run(AT_MOST_ONE_ACTIVE, [connections, backend, position.run.from]))[0] === 't') return undefined
  if (Number(next) - Number(position.transaction) > MAX_IDS) return { during: 0, since: MAX_IDS }
  const [[during, since] = []] = await run(COMMITS, [position.snapshot, snapshot, next])
  return { during: Number(during), since: Number(since) }
}
