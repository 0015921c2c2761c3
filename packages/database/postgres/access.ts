/** The row journal's triggers on each table. */
export const TRIGGERS = ['understudy_journal_rows', 'understudy_journal_truncate'] as const

/** Whether the current role may read every row and column of the table `oid`. */
export function mayRead(oid: string): string {
  return `(pg_catalog.has_table_privilege(${oid}, 'SELECT') AND NOT pg_catalog.row_security_active(${oid})
    AND pg_catalog.has_schema_privilege((SELECT relnamespace FROM pg_catalog.pg_class WHERE oid = ${oid}), 'USAGE'))`
}

/** Whether both triggers of the table `oid` fire always, and meet the further condition `also`. */
export function hasTriggers(oid: string, also = 'true'): string {
  return `((SELECT count(*) FROM pg_catalog.pg_trigger g WHERE g.tgrelid = ${oid} AND g.tgenabled = 'A'
    AND g.tgname IN ('${TRIGGERS.join("', '")}') AND ${also}) = 2)`
}
