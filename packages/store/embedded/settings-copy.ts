import { audit, RESTORE_ACTION, RESTORE_AUTHOR } from '../access/audit.js'
import type { Sql } from '../sql.js'

const SET_APIS = `source <> 'discovered' or overrides <> '{}' or criteria <> '{}' or id in (select api_id from schedules)`
/** The rows that people have set, and what a cutover is watched against. A table comes after those that it refers to. */
const COPIED = {
  settings: 'true',
  apis: SET_APIS,
  legacy_answers: `api_id in (select id from apis where ${SET_APIS})`,
  tokens: 'true',
  schedules: 'true',
  alerts: 'true',
}
type Table = keyof typeof COPIED
const TABLES = Object.keys(COPIED) as Table[]

/** All that a store made anew must be given for the settings to stay in force. */
export interface SettingsCopy {
  /** When the store was made, which tells one store from another. */
  made: string
  version: number
  rows: Record<Table, object[]>
}

export async function copySettings(sql: Sql): Promise<SettingsCopy> {
  const tables = TABLES.map(
    (table) => `'${table}', (select coalesce(jsonb_agg(copied), '[]') from ${table} as copied where ${COPIED[table]})`,
  )
  const [copy] = await sql<SettingsCopy>(
    `select (select min(at) from migrations) as made, version, jsonb_build_object(${tables}) as rows from settings`,
  )
  return copy as SettingsCopy
}

/** Whether the open transaction, or one shortly before it, wrote to a table that is copied. It reads no table. */
export async function mayHaveChangedSettings(sql: Sql): Promise<boolean> {
  const written = await sql(
    `select from unnest($1::regclass[]) as id where pg_stat_get_xact_tuples_inserted(id)
       + pg_stat_get_xact_tuples_updated(id) + pg_stat_get_xact_tuples_deleted(id) > 0`,
    // Traffic changes this one all the time, and gateways too are given it only with a change of settings.
    [TABLES.filter((table) => table !== 'legacy_answers')],
  )
  return written.length > 0
}

/** Puts `copy` into the store, unless it is the store that the copy came from and has lost nothing. Gives whether it did. */
export async function restoreSettings(sql: Sql, copy: SettingsCopy): Promise<boolean> {
  const stored = await copySettings(sql)
  if (stored.made === copy.made && stored.version >= copy.version) return false
  // Deleting an API would delete its counts.
  await sql(
    `update apis set source = 'discovered', selector = null, from_file = '{}', overrides = '{}', criteria = '{}'`,
  )
  for (const table of TABLES) {
    const rows = copy.rows[table]
    if (table !== 'apis') await sql(`delete from ${table}`)
    if (!rows[0]) continue
    const columns = Object.keys(rows[0]).map((column) => `"${column}" = excluded."${column}"`)
    const replacing = table === 'apis' ? `on conflict (id) do update set ${columns}` : ''
    await sql(`insert into ${table} select * from jsonb_populate_recordset(null::${table}, $1) ${replacing}`, [
      JSON.stringify(rows),
    ])
  }
  // A mark holds the counts of the store that is gone.
  await sql('update schedules set mark = null')
  await audit(sql, RESTORE_AUTHOR, [{ action: RESTORE_ACTION, target: 'All APIs' }])
  return true
}
