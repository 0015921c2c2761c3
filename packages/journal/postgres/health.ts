import { createHash } from 'node:crypto'
import { type Run, runForJson } from '../../database/run.js'
import type { DatabasePosition } from '../../model/writes/prediction.js'
import { writtenSince } from './reselect.js'
import { MARKER, RECORD, SCHEMA } from './schema.js'

/** Digests of the trigger function's body: today's, and that of release 0.1. */
const CURRENT = createHash('sha256').update(RECORD).digest('hex')
const RELEASED = '2cf6861af674fd3d54cd05988cf02f282d3f87ba1cf5e6bd2f931950c9106f59'
const LOG_COLUMNS = '{xid,at,role,application,pid,relation,old_row,new_row}'

const relation = (name: string): string =>
  `LEFT JOIN pg_class ${name} ON ${name}.relnamespace = n.oid AND ${name}.relname = '${name}'`
const routine = (name: string): string =>
  `LEFT JOIN pg_proc ${name} ON ${name}.pronamespace = n.oid AND ${name}.proname = '${name}' AND ${name}.prosecdef`

// Only the catalogue is read, and by oid, so any role can ask and no fault makes the question fail.
const PARTS = `pg_namespace n ${['log', 'entries', 'armed_until', 'failed_at'].map(relation).join(' ')}
  ${['record', 'arm', 'prune', 'clear'].map(routine).join(' ')},
  encode(sha256(convert_to(record.prosrc, 'UTF8')), 'hex') digest WHERE n.nspname = '${SCHEMA}'`

const FAULT = `CASE
  WHEN pg_is_in_recovery() THEN 'the server is a standby, which gets no entries'
  WHEN num_nulls(log.oid, entries.oid, armed_until.oid, record.oid, arm.oid, prune.oid) > 0
    OR (digest = '${CURRENT}' AND num_nulls(failed_at.oid, clear.oid) > 0) THEN 'a part of it is missing'
  WHEN digest NOT IN ('${CURRENT}', '${RELEASED}') THEN 'its trigger function was changed'
  WHEN log.relrowsecurity OR log.relhasrules OR log.relhastriggers OR log.relchecks > 0 OR '${LOG_COLUMNS}' <> ARRAY(
    SELECT attname FROM pg_attribute WHERE attrelid = log.oid AND attnum > 0 ORDER BY attnum) THEN 'its log was altered'
  WHEN log.relowner <> ANY (ARRAY[entries.relowner, armed_until.relowner, failed_at.relowner,
    record.proowner, arm.proowner, prune.proowner, clear.proowner]) THEN 'its parts have different owners'
  WHEN NOT (has_table_privilege(log.relowner, log.oid, 'SELECT') AND has_table_privilege(log.relowner, log.oid, 'INSERT')
    AND has_table_privilege(log.relowner, log.oid, 'UPDATE') AND has_table_privilege(log.relowner, log.oid, 'DELETE')
    AND has_sequence_privilege(log.relowner, armed_until.oid, 'UPDATE')
    AND has_sequence_privilege(log.relowner, failed_at.oid, 'UPDATE')) THEN 'its owner has lost rights on it'
  WHEN NOT (has_schema_privilege('public', n.oid, 'USAGE') AND has_table_privilege('public', entries.oid, 'SELECT')
    AND has_sequence_privilege('public', armed_until.oid, 'SELECT') AND has_sequence_privilege('public', failed_at.oid, 'SELECT')
    AND has_function_privilege('public', arm.oid, 'EXECUTE') AND has_function_privilege('public', prune.oid, 'EXECUTE')
    AND has_function_privilege('public', clear.oid, 'EXECUTE')) THEN 'its grants are missing, as after a restore without them'
  END`

/** Whether there is a journal, and it can log and be read. */
export const WORKING = `EXISTS (SELECT FROM ${PARTS} AND ${FAULT} IS NULL)`

export interface Health {
  /** Why it does not work. */
  fault?: string
  /** Release 0.1 installed it. */
  outdated: boolean
  /** Other roles than its owner may read the log itself, and so every table's values. */
  exposed: boolean
  owner: string
}

const HEALTH = `SELECT json_strip_nulls(json_build_object('fault', ${FAULT}, 'outdated', digest IS NOT DISTINCT FROM '${RELEASED}',
  'exposed', EXISTS (SELECT FROM aclexplode(log.relacl) WHERE grantee <> log.relowner),
  'owner', pg_get_userbyid(n.nspowner))) FROM ${PARTS}`

/** Undefined if there is no journal. */
export function healthOf(run: Run): Promise<Health | undefined> {
  return runForJson<Health>(run, HEALTH, [], 'understudy_health')
}

/** Whether the journal that the rehearsal switched on has worked ever since, and still has all that it logged. */
export async function isIntact(
  run: Run,
  { transaction, journalUntil, run: { from } }: DatabasePosition,
): Promise<boolean> {
  const health = await healthOf(run)
  if (!health || health.fault) return false
  // A part that was broken and mended meanwhile has a new row in the catalogue, and so has a log that was truncated.
  const mended = `EXISTS (SELECT FROM (
    SELECT xmin FROM pg_namespace WHERE nspname = '${SCHEMA}'
    UNION ALL SELECT xmin FROM pg_class WHERE oid IN ('${SCHEMA}.log'::regclass, '${SCHEMA}.armed_until'::regclass)
    UNION ALL SELECT xmin FROM pg_proc WHERE oid = '${SCHEMA}.record'::regproc) part WHERE ${writtenSince('part', transaction)})`
  const kept = health.outdated
    ? 'pg_postmaster_start_time() < to_timestamp($2::float8 / 1000)'
    : `EXISTS (SELECT FROM ${SCHEMA}.entries WHERE ${MARKER} AND at <= $2::float8)
      AND coalesce(pg_sequence_last_value('${SCHEMA}.failed_at'), 0) < $2::float8`
  const sql = `SELECT pg_sequence_last_value('${SCHEMA}.armed_until') >= $1 AND NOT ${mended} AND ${kept}`
  return (await run(sql, [journalUntil, from]))[0]?.[0] === 't'
}
