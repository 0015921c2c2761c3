import { type ColumnFacts, MAX_CHANGED_ROWS, type TableFacts } from '../../model/writes/row-change.js'
import type { Run, TextRow } from '../run.js'
import { quoteName } from './row-text.js'
import { columnFacts, grouped, JOURNAL_PREFIX, type Part, type PartName, readParts } from './schema-parts.js'

export interface Table {
  facts: TableFacts
  /** Its name within its database, and as it follows FROM. */
  name: string
  source: string
  key: ColumnFacts[]
  uniques: ColumnFacts[][]
  autoIncrement?: ColumnFacts
  /** The columns that an INSERT without a list of them fills. */
  visible: string[]
  /** It is known to have more rows than one write may change. */
  large: boolean
  triggers: { name: string; created: number; definer: string | null }[]
  /** The foreign keys that refer to it. */
  children: Child[]
}

export interface Child {
  table: Table
  columns: string[]
  references: string[]
  onDelete: string
  onUpdate: string
}

/** What the connection's user can see of one database. */
export interface Schema {
  tables: Map<string, Table>
  views: Set<string>
  routines: Set<string>
  /** The names of its tables and views, in lower case. */
  names: Set<string>
  /** The code of each view and routine, and of each table's triggers, by name in lower case. Hidden code is empty. */
  code: Map<string, (string | null)[]>
  /** The journal's own tables, with their triggers. */
  journal: Map<string, Table['triggers']>
  /** Other databases that its triggers, routines and views name, as far as the user may read their code. */
  reaches: string[]
  /** MySQL 9.6 may not cascade for a row that REPLACE deletes, and may cascade for one that IGNORE keeps. */
  hasUnsureCascades?: boolean
  /** A table that a rollback does not reach, or stored code that reaches out of the database. */
  unsafeFeature?: string
}

export interface Catalogue {
  database: string
  /** How many TRUNCATE statements the server has run. They fire no trigger. */
  truncates: string
  schema(name?: string): Promise<Schema>
  /** Takes `table` or `database.table`, without quotes. */
  byName(name: string): Promise<Table | undefined>
}

/** What one login knows of its server's schemas. It lasts from one rehearsal or reading to the next. */
export interface SchemaCache {
  stamp?: string
  /** When the stamp was first seen, and when the schemas expire, by `performance.now()`. */
  since: number
  until: number
  schemas: Map<string, { parts: Map<PartName, Part>; schema?: Schema }>
}

/** Aurora's functions that call Lambda, and the usual loadable ones that run commands or make requests. */
export const CALLS_OUT = /\b(lambda_a?sync|sys_(exec|eval)|http_(get|post|put|delete)|gman_do\w*)\b/i
const REACHES_OUT = new RegExp(`${CALLS_OUT.source}\`?\\s*\\(|\\binto\\s+(out|dump)file\\b`, 'i')

const MIN_TRUST_MS = 1000
const COUNTERS = `SHOW GLOBAL STATUS WHERE variable_name = 'Com_truncate' OR (variable_name NOT LIKE '%temporary%'
  AND SUBSTRING_INDEX(variable_name, '_', 2) IN ('Com_create', 'Com_alter', 'Com_drop', 'Com_rename', 'Com_grant', 'Com_revoke'))`

export function emptySchemaCache(): SchemaCache {
  return { since: 0, until: 0, schemas: new Map() }
}

/**
 * Reading information_schema opens every table, so it is read again only when the server's counters of DDL have moved.
 * They move when a statement begins, so what was read is trusted only for as long again as they had stood still.
 */
export async function openCatalogue(run: Run, cache: SchemaCache, database: string): Promise<Catalogue> {
  const counters = new Map((await run(COUNTERS)) as [string, string][])
  const truncates = counters.get('Com_truncate') as string
  counters.delete('Com_truncate')
  const stamp = [...counters.values()].join()
  const now = performance.now()
  if (stamp !== cache.stamp) Object.assign(cache, { stamp, since: now, until: 0 })
  if (now > cache.until)
    Object.assign(cache, { until: now + Math.max(MIN_TRUST_MS, now - cache.since), schemas: new Map() })
  const { schemas } = cache

  async function schema(name = database): Promise<Schema> {
    const entry = schemas.get(name) ?? { parts: new Map<PartName, Part>() }
    schemas.set(name, entry)
    await readParts(run, name, entry.parts)
    entry.schema ??= assemble(name, entry.parts, (schema, table) =>
      schema === database ? table : `${schema}.${table}`,
    )
    return entry.schema
  }

  async function byName(name: string): Promise<Table | undefined> {
    const own = findTable(await schema(), name)
    const dot = name.startsWith(`${database}.`) ? database.length : name.indexOf('.')
    return own ?? (dot > 0 ? findTable(await schema(name.slice(0, dot)), name.slice(dot + 1)) : undefined)
  }

  return { database, truncates, schema, byName }
}

/** A server may be set to ignore the case of table names. On any other, such a statement fails anyway. */
export function findTable({ tables }: Schema, name: string): Table | undefined {
  return tables.get(name) ?? [...tables.values()].find((table) => sameName(table.name, name))
}

export function sameName(a: string, b: string): boolean {
  return a.toLowerCase() === b.toLowerCase()
}

export function columnsNamed({ columns }: TableFacts, names: string[]): ColumnFacts[] {
  return names.flatMap((name) => columns.filter((column) => sameName(column.name, name)))
}

/** Tables of the connection's own database go by their bare names, so that rules hold in every environment. */
function assemble(
  database: string,
  parts: Map<PartName, Part>,
  nameOf: (schema: string, table: string) => string,
): Schema {
  const rowsOf = (part: PartName, name: string): TextRow[] => parts.get(part)?.get(name) ?? []
  const routines = new Set(parts.get('routines')?.keys())
  const code = new Map([...(parts.get('code') ?? [])].map(([name, rows]) => [name, rows.flat()]))
  const text = [...code.values()].join('\n').replaceAll('`', '').toLowerCase()
  const names = new Set([...(parts.get('tables')?.keys() ?? [])].map((name) => name.toLowerCase()))
  const reaches = [...(parts.get('databases')?.keys() ?? [])].filter((name) => text.includes(`${name.toLowerCase()}.`))
  const schema: Schema = { tables: new Map(), views: new Set(), journal: new Map(), routines, names, code, reaches }
  schema.hasUnsureCascades = rowsOf('cascades', '')[0]?.[0] === '0'
  const reachingOut = [...code].find(([, texts]) => texts.some((each) => each && REACHES_OUT.test(each)))
  if (reachingOut) schema.unsafeFeature = `the stored code of ${nameOf(database, reachingOut[0])}`
  for (const [name, [[type, rows, transactional, engine] = []]] of parts.get('tables') ?? []) {
    if (type === 'VIEW') schema.views.add(name)
    else if (name.startsWith(JOURNAL_PREFIX)) schema.journal.set(name, rowsOf('triggers', name).map(triggerOf))
    else if (type === 'BASE TABLE' || type === 'SYSTEM VERSIONED') {
      if (transactional !== '1') schema.unsafeFeature ??= `the ${engine} table ${nameOf(database, name)}`
      const table = tableOf(database, name, nameOf(database, name), Number(rows), (part) => rowsOf(part, name))
      schema.tables.set(name, table)
    }
  }
  for (const table of [...schema.tables.values()].sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const rules = grouped(rowsOf('rules', table.name))
    for (const [constraint, rows] of grouped(rowsOf('references', table.name))) {
      const [, parentDatabase, parent] = rows[0] as string[]
      const [onDelete = '', onUpdate = ''] = (rules.get(constraint)?.[0] ?? []) as string[]
      const columns = rows.map((row) => row[0] as string)
      const references = rows.map((row) => row[3] as string)
      table.facts.foreignKeys.push({ columns, table: nameOf(parentDatabase as string, parent as string), references })
      if (parentDatabase !== database) continue
      schema.tables.get(parent as string)?.children.push({ table, columns, references, onDelete, onUpdate })
    }
  }
  return schema
}

function triggerOf([name, created, definer = null]: TextRow): Table['triggers'][number] {
  return { name: name as string, created: Number(created), definer }
}

function tableOf(
  database: string,
  name: string,
  fullName: string,
  rows: number,
  rowsOf: (part: PartName) => TextRow[],
): Table {
  const checks = rowsOf('json').map(([clause]) => clause)
  const described = rowsOf('columns')
  const columns = described.map((row) =>
    columnFacts(row, checks.includes(`json_valid(${quoteName(row[0] as string)})`)),
  )
  const facts: TableFacts = { name: fullName, key: [], columns, foreignKeys: [] }
  // An index on an expression names no column.
  const indexes = [...grouped(rowsOf('uniques')).values()].filter((index) => index.every(([column]) => column))
  const namesIn = (index: TextRow[] = []): string[] => index.map(([column]) => column as string)
  facts.key = namesIn(indexes.find((index) => index.every(([, nullable]) => nullable !== 'YES')))
  const having = (extra: RegExp): ColumnFacts[] => columns.filter((_, i) => extra.test(described[i]?.[3] ?? ''))
  return {
    facts,
    name,
    source: `${quoteName(database)}.${quoteName(name)}`,
    key: columnsNamed(facts, facts.key),
    uniques: indexes.map((index) => columnsNamed(facts, namesIn(index))),
    autoIncrement: having(/auto_increment/)[0],
    visible: having(/^(?!.*INVISIBLE)/).map((column) => column.name),
    large: rows > MAX_CHANGED_ROWS,
    triggers: rowsOf('triggers').map(triggerOf),
    children: [],
  }
}
