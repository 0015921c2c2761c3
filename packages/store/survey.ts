import { connectClient } from '../database/postgres/connect.js'
import { pendingMigrations } from './migrate.js'

export interface StoreSurvey {
  version: string
  /** By the server's clock. */
  now: number
  isReplica: boolean
  /** Whether this role may create tables in the schema or, if there is none yet, the schema. */
  mayCreate: boolean
  /** How many migrations the store has, and how many it lacks. */
  applied: number
  pending: number
}

const SURVEY = `select split_part(current_setting('server_version'), ' ', 1) as version,
  date_part('epoch', clock_timestamp()) * 1000 as now, pg_is_in_recovery() as "isReplica",
  coalesce(has_schema_privilege(to_regnamespace('understudy'), 'create'),
    has_database_privilege(current_database(), 'create')) as "mayCreate",
  exists (select from pg_tables where schemaname = 'understudy' and tablename = 'migrations') as begun`

/** Looks at a store without migrating it, as `openStore` would. */
export async function surveyStore(url: string): Promise<StoreSurvey> {
  const client = await connectClient(url, { application_name: 'understudy' })
  try {
    const { begun, ...server } = (await client.query(SURVEY)).rows[0]
    const applied =
      begun && server.mayCreate ? (await client.query('select from understudy.migrations')).rows.length : 0
    return { ...server, applied, pending: (await pendingMigrations(applied)).length }
  } finally {
    await client.end()
  }
}
