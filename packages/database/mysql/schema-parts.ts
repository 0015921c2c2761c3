import type { ColumnFacts } from '../../model/writes/row-change.js'
import { entryOf } from '../../runtime/maps.js'
import type { Run, TextRow } from '../run.js'
import { quoteText } from './row-text.js'

/** All that the journal puts into a database has a name that begins so. */
export const JOURNAL_PREFIX = 'understudy_journal_'

/** SQL for whether InnoDB itself handles foreign keys. Only MySQL 9.6 and newer run the comment. */
export const HAS_NATIVE_FOREIGN_KEYS = '1 /*!90600 AND @@innodb_native_foreign_keys */'

/** Each gives rows that begin with the name of what they describe. */
const PARTS = {
  tables: (schema) => `SELECT table_name, table_type, table_rows,
      engine IN (SELECT engine FROM information_schema.engines WHERE xa = 'YES'), engine
    FROM information_schema.tables WHERE table_schema = ${schema}`,
  columns: (schema) => `SELECT table_name, column_name, data_type, column_default, extra
    FROM information_schema.columns WHERE table_schema = ${schema} ORDER BY ordinal_position`,
  // MariaDB's JSON is text with a check. MySQL skips such a comment.
  json: (schema) => `SELECT '', '' /*M! UNION SELECT table_name, check_clause FROM information_schema.check_constraints
    WHERE constraint_schema = ${schema} */`,
  uniques: (schema) => `SELECT table_name, index_name, column_name, nullable FROM information_schema.statistics
    WHERE table_schema = ${schema} AND non_unique = 0 ORDER BY index_name <> 'PRIMARY', index_name, seq_in_index`,
  references: (schema) => `SELECT table_name, constraint_name, column_name, referenced_table_schema,
      referenced_table_name, referenced_column_name FROM information_schema.key_column_usage
    WHERE table_schema = ${schema} AND referenced_table_name IS NOT NULL ORDER BY constraint_name, ordinal_position`,
  rules: (schema) => `SELECT table_name, constraint_name, delete_rule, update_rule
    FROM information_schema.referential_constraints WHERE constraint_schema = ${schema}`,
  cascades: () => `SELECT '', ${HAS_NATIVE_FOREIGN_KEYS}`,
  triggers: (schema) => `SELECT event_object_table, trigger_name, UNIX_TIMESTAMP(created) * 1000, definer
    FROM information_schema.triggers WHERE event_object_schema = ${schema}`,
  routines: (schema) => `SELECT LOWER(routine_name) FROM information_schema.routines WHERE routine_schema = ${schema}`,
  code: (schema) => `SELECT LOWER(event_object_table), action_statement FROM information_schema.triggers
      WHERE event_object_schema = ${schema} AND trigger_name NOT LIKE '${JOURNAL_PREFIX}%'
    UNION ALL SELECT LOWER(routine_name), routine_definition FROM information_schema.routines WHERE routine_schema = ${schema}
    UNION ALL SELECT LOWER(table_name), view_definition FROM information_schema.views WHERE table_schema = ${schema}`,
  databases: (schema) => `SELECT schema_name FROM information_schema.schemata
    WHERE schema_name NOT IN (${schema}, 'mysql', 'sys', 'information_schema', 'performance_schema')`,
} satisfies Record<string, (schema: string) => string>

export type PartName = keyof typeof PARTS
/** Rows by their first column, which is left out. */
export type Part = Map<string, TextRow[]>

export function grouped(rows: TextRow[] = []): Part {
  const groups: Part = new Map()
  for (const [name, ...rest] of rows) entryOf(groups, name as string, () => []).push(rest)
  return groups
}

/** Adds the parts that `parts` lacks, so a reading that a deadline cut short is taken up where it ended. */
export async function readParts(run: Run, schema: string, parts: Map<PartName, Part>): Promise<void> {
  for (const name of Object.keys(PARTS) as PartName[]) {
    if (!parts.has(name)) parts.set(name, grouped(await run(PARTS[name](quoteText(schema)))))
  }
}

/** Describes a column from its row in information_schema. */
export function columnFacts([name, dataType, initial, extra]: TextRow, isJson: boolean): ColumnFacts {
  const type = isJson ? 'json' : (dataType as string)
  const facts: ColumnFacts = { name: name as string, type }
  const source = `${initial} ${extra}`
  if (/auto_increment|nextval\(/i.test(source)) facts.generated = 'sequence'
  else if (/uuid\w*\(|sys_guid\(/i.test(source)) facts.generated = 'uuid'
  else if (/current_timestamp|(now|curdate|curtime|sysdate|_timestamp|utc_date)\(/i.test(source))
    facts.generated = 'time'
  if (/^(date|time)/.test(type)) facts.time = true
  return facts
}
