import { type ColumnFacts, MAX_CHANGED_ROWS, type TableFacts } from '../../model/writes/row-change.js'
import { type Run, runForJson } from '../run.js'
import { hasTriggers, mayRead, TRIGGERS } from './access.js'

/** A table, or for a partition the partitioned table that it belongs to. */
export interface Table {
  facts: TableFacts
  /** The relation that was asked for, and its columns. A partition may have them in an order of its own. */
  oid: string
  storedColumns: ColumnFacts[]
  /** The table's name as it follows FROM. */
  source: string
  keyTypes: string[]
  /** The role that asked, and whether it may read the whole table. */
  role: string
  readable: boolean
  journaled: boolean
  hasRules: boolean
  scannable: boolean
  /** It is known to have more rows than one write may change. */
  large: boolean
  triggers: string[]
  /** Tables that its foreign keys' actions write. */
  cascades: string[]
}

/** The largest table that is scanned for changed rows, when nothing else can find them: 256 MB of 8 kB pages. */
const MAX_SCANNED_PAGES = 32_768

export const nameOf = (oid: string): string =>
  `(SELECT format('%s.%I', relnamespace::regnamespace, relname) FROM pg_class WHERE oid = ${oid})`

export const namesOf = (oid: string, numbers: string): string =>
  `ARRAY(SELECT (SELECT attname FROM pg_attribute WHERE attrelid = ${oid} AND attnum = n) FROM unnest(${numbers}) n)`

const columnsOf = (oid: string): string => `ARRAY(
  SELECT json_strip_nulls(json_build_object('name', a.attname, 'type', t.typname,
    'time', CASE WHEN t.typcategory = 'D' THEN true END,
    'generated', CASE
      WHEN a.attidentity <> '' OR d.source ~ 'nextval\\(' THEN 'sequence'
      WHEN d.source ~* 'uuid\\w*\\(' THEN 'uuid'
      WHEN d.source ~* 'now\\(|_timestamp\\(|current_(date|time)|localtime' THEN 'time' END))
  FROM pg_attribute a,
    LATERAL (SELECT typname, typcategory FROM pg_type WHERE oid =
      (SELECT coalesce(nullif(typbasetype, 0), oid) FROM pg_type WHERE oid = a.atttypid) OFFSET 0) t,
    LATERAL (SELECT CASE WHEN a.atthasdef AND a.attgenerated = '' THEN
      (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = a.attrelid AND adnum = a.attnum) END
      AS source OFFSET 0) d
  WHERE a.attrelid = ${oid} AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum)`

// Every step is an index look-up for one table, so the cost does not grow with the schema. Only the plan is kept
// between rehearsals: a migration can never leave stale facts behind.
const DESCRIBE = `
SELECT json_build_object(
  'facts', json_build_object('name', ${nameOf('c.oid')}, 'key', ${namesOf('c.oid', 'k.key')},
    'columns', ${columnsOf('c.oid')},
    'foreignKeys', ARRAY(SELECT json_build_object('columns', ${namesOf('f.conrelid', 'f.conkey')},
        'table', ${nameOf('f.confrelid')}, 'references', ${namesOf('f.confrelid', 'f.confkey')})
      FROM pg_constraint f WHERE f.conrelid = c.oid AND f.contype = 'f' AND f.conparentid = 0 ORDER BY f.conname)),
  'oid', asked.oid::text,
  'storedColumns', CASE WHEN asked.oid <> c.oid THEN ${columnsOf('asked.oid')} END,
  'source', CASE WHEN c.relkind = 'r' THEN 'ONLY ' ELSE '' END || ${nameOf('c.oid')},
  'keyTypes', ARRAY(SELECT (SELECT format('%s.%I', typnamespace::regnamespace, typname) FROM pg_type
    WHERE oid = (SELECT atttypid FROM pg_attribute WHERE attrelid = c.oid AND attnum = n)) FROM unnest(k.key) n),
  'role', current_user, 'readable', ${mayRead('c.oid')},
  'journaled', leaves.journaled, 'scannable', leaves.pages <= ${MAX_SCANNED_PAGES}, 'hasRules', c.relhasrules,
  'large', leaves.tuples > ${MAX_CHANGED_ROWS},
  'triggers', ARRAY(SELECT tgname FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal AND tgenabled <> 'D'
    AND tgname NOT IN ('${TRIGGERS.join("', '")}')),
  'cascades', ARRAY(SELECT DISTINCT ${nameOf('g.tgconstrrelid')} FROM pg_trigger g
    WHERE g.tgrelid = c.oid AND g.tgisinternal AND g.tgfoid::regproc::text ~ 'RI_FKey_(cascade|set)'))
FROM (SELECT coalesce(to_regclass($1)::oid, $2::oid) AS oid OFFSET 0) asked,
  LATERAL (SELECT * FROM pg_class WHERE oid = coalesce(pg_partition_root(asked.oid)::oid, asked.oid) OFFSET 0) c,
  LATERAL (SELECT (SELECT (i.indkey::int2[])[0:i.indnkeyatts - 1] FROM pg_index i
    WHERE i.indrelid = c.oid AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL
      AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND NOT attnotnull
        AND attnum = ANY ((i.indkey::int2[])[0:i.indnkeyatts - 1]))
    ORDER BY i.indisprimary DESC, i.indexrelid LIMIT 1) AS key OFFSET 0) k,
  LATERAL (SELECT coalesce(bool_and(${hasTriggers('leaf')}), false) AS journaled,
      coalesce(sum((SELECT relpages FROM pg_class WHERE oid = leaf)), 0) AS pages,
      coalesce(sum((SELECT reltuples FROM pg_class WHERE oid = leaf)), 0) AS tuples
    FROM unnest(CASE WHEN c.relkind = 'r' THEN ARRAY[c.oid]
      ELSE ARRAY(SELECT relid::oid FROM pg_partition_tree(c.oid) WHERE isleaf) END) leaf) leaves
WHERE c.relkind IN ('r', 'p') AND c.relpersistence <> 't'`

const FIND = `SELECT (SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relname = parts[cardinality(parts)]::name AND nspname = parts[cardinality(parts) - 1]::name),
  cardinality(parts) > 1 FROM parse_ident($1) parts`

/** Finds tables by name, as SQL spells it, or by oid. Views and temporary tables give undefined. */
export interface Catalogue {
  byName(name: string): Promise<Table | undefined>
  byOid(oid: string): Promise<Table | undefined>
}

/** As `byName`, for a role that may lack USAGE on the table's schema. Asking by name would then fail its transaction. */
export async function findTable(run: Run, catalogue: Catalogue, name: string): Promise<Table | undefined> {
  const [[oid, isQualified] = []] = await run(FIND, [name])
  if (isQualified === 'f') return catalogue.byName(name)
  return oid ? catalogue.byOid(oid) : undefined
}

/** A catalogue for the length of one rehearsal or one reading. */
export function openCatalogue(run: Run): Catalogue {
  const known = new Map<string, Table | undefined>()
  async function describe(name: string | null, oid: string | null): Promise<Table | undefined> {
    const table = await runForJson<Table>(run, DESCRIBE, [name, oid], 'understudy_describe')
    if (table) {
      table.storedColumns ??= table.facts.columns
      known.set(table.oid, table)
    }
    return table
  }
  return {
    byName: (name) => describe(name, null),
    async byOid(oid) {
      if (!known.has(oid)) known.set(oid, await describe(null, oid))
      return known.get(oid)
    },
  }
}
