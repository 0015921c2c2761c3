export const JOURNAL_SCHEMA = 'understudy_journal'
/** The row journal's triggers on each table. */
export const TRIGGERS = ['understudy_journal_rows', 'understudy_journal_truncate'] as const

/** Whether the current role may read every row and column of the table `oid`. */
export function mayRead(oid: string): string {
  return `(pg_catalog.has_table_privilege(${oid}, 'SELECT') AND NOT pg_catalog.row_security_active(${oid})
    AND pg_catalog.has_schema_privilege((SELECT relnamespace FROM pg_catalog.pg_class WHERE oid = ${oid}), 'USAGE'))`
}

const IN_JOURNAL = `(SELECT oid FROM pg_catalog.pg_namespace WHERE nspname = '${JOURNAL_SCHEMA}')`
/** A trigger follows a function or a switch that is renamed, so its name does not show that it is this journal's. */
const IS_WIRED = `g.tgfoid IN (SELECT oid FROM pg_catalog.pg_proc WHERE proname = 'record' AND pronamespace = ${IN_JOURNAL})
  AND (SELECT oid FROM pg_catalog.pg_class WHERE relname = 'armed_until' AND relnamespace = ${IN_JOURNAL})
    = ANY (ARRAY(SELECT refobjid FROM pg_catalog.pg_depend WHERE classid = g.tableoid AND objid = g.oid))`

/** Whether both triggers of the table `oid` fire always, and meet the further condition `also`. */
export function hasTriggers(oid: string, also = 'true'): string {
  return `((SELECT count(*) FROM pg_catalog.pg_trigger g WHERE g.tgrelid = ${oid} AND g.tgenabled = 'A'
    AND g.tgname IN ('${TRIGGERS.join("', '")}') AND ${IS_WIRED} AND ${also}) = 2)`
}
