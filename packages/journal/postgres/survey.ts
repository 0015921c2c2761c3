import type { ClientBase } from 'pg'
import { mayRead } from '../../database/postgres/access.js'
import { runOn } from '../../database/postgres/connection.js'
import { CLOCK } from '../../database/postgres/row-text.js'
import { runForJson } from '../../database/run.js'
import type { DatabaseSurvey } from '../state.js'
import { APPLICATION_TABLES, TABLE_NAME } from './schema.js'
import { unsafeFeatureSql } from './unsafe-features.js'

const SURVEY = `SELECT json_strip_nulls(json_build_object('now', ${CLOCK}, 'unsafeFeature', ${unsafeFeatureSql()},
  'version', split_part(current_setting('server_version'), ' ', 1), 'isReplica', pg_is_in_recovery(),
  'unreadable', ARRAY(SELECT ${TABLE_NAME} FROM ${APPLICATION_TABLES}
    AND NOT ${mayRead('coalesce(pg_partition_root(c.oid)::oid, c.oid)')} ORDER BY 1)))`

/** Finds out whether writes can be verified on this database, as this role sees it. */
export async function survey(client: ClientBase): Promise<DatabaseSurvey> {
  return { ...((await runForJson(runOn(client), SURVEY)) as DatabaseSurvey), product: 'PostgreSQL' }
}
