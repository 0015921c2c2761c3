import type { TableRead } from '../model/writes/prediction.js'
import type { Row, TableFacts } from '../model/writes/row-change.js'
import type { RowWrite } from './logged.js'

/** The types whose equal values always have the same `looseText`, however a client spells them. */
const PLAIN_TYPE = /^((tiny|small|medium|big)?int[248]?|(var|bp)?char|(ci|tiny|medium|long)?text|uuid|enum)$/
const MAX_ROWS_NAMED = 100

/** The data that a write depends on: what its rehearsal read, and the rows that either side wrote. */
export interface Footprint {
  reads: TableRead[]
  writes: RowWrite[]
}

/** Where other writers changed a write's data in one table. It holds real values. */
export interface Conflict {
  /** By its bare name. */
  table: string
  /** The parts of the footprint that they hit, as `partsOf` names them. */
  parts: string[]
  /** The columns that they changed, if all they did was to update rows that the write changes too. */
  columns?: string[]
}

/** A table's name as `Reads` has it: in lower case, with no schema and no quotes. */
export function bareName(table: string): string {
  const name = /(?:"((?:[^"]|"")+)"|[^."]+)$/.exec(table)
  return (name?.[1]?.replaceAll('""', '"') ?? name?.[0] ?? table).toLowerCase()
}

/** Names each part of a footprint, so that two writes can be seen to depend on the same data. */
export function partsOf({ reads, writes }: Footprint): string[] {
  const tables = [...reads.map(({ table }) => table), ...new Set(writes.map(({ table }) => bareName(table.name)))]
  return [...tables, ...reads.map(partOfRead), ...writes.slice(0, MAX_ROWS_NAMED).flatMap(identitiesOf)]
}

/** The tables, by bare name, in which another writer can make a difference. Rows that refer to deleted ones are in any. */
export function mayMatter({ reads, writes }: Footprint): (table: string) => boolean {
  const tables = new Set(reads.map(({ table }) => table))
  for (const { name, foreignKeys } of new Set(writes.map(({ table }) => table))) {
    for (const each of [name, ...foreignKeys.map(({ table }) => table)]) tables.add(bareName(each))
  }
  const removesKeys = writes.some((write) => write.before && assigns(write, write.table.key))
  return (table) => removesKeys || tables.has(bareName(table))
}

/** Finds how other writers' writes to one table bear on a footprint. `uniqueKeys` are those of that table. */
export function conflictIn(footprint: Footprint, others: RowWrite[], uniqueKeys: string[][]): Conflict | undefined {
  const { table } = others[0] as RowWrite
  const name = bareName(table.name)
  const reads = footprint.reads
    .filter((read) => read.table === name)
    .map((read) => ({ read, takes: filterOf(read, table) }))
  const written = new Set(footprint.writes.filter((write) => write.table.name === table.name).flatMap(identitiesOf))
  const clashes = constraintsOf(footprint.writes, table, uniqueKeys)

  const parts = new Set<string>()
  let columns: Set<string> | undefined = new Set()
  for (const other of others) {
    const changed = table.columns.map((column) => column.name).filter((column) => assigns(other, [column]))
    if (changed.length === 0) continue
    const same = identitiesOf(other).filter((identity) => written.has(identity))
    const hit = [
      ...same,
      ...reads.filter(({ takes }) => versionsOf(other).some(takes)).map(({ read }) => partOfRead(read)),
      ...(clashes(other) ? [name] : []),
    ]
    for (const part of hit) parts.add(part)
    if (same.length > 0 && other.before && other.after) for (const column of changed) columns?.add(column)
    else if (hit.length > 0) columns = undefined
  }
  return parts.size > 0 ? { table: name, parts: [...parts], columns: columns && [...columns] } : undefined
}

/** Tells whether a write to `table` can make one of `writes` break a unique or foreign key, or stop breaking it. */
function constraintsOf(writes: RowWrite[], table: TableFacts, uniqueKeys: string[][]): (other: RowWrite) => boolean {
  const links = [
    ...uniqueKeys.map((columns) => ({ theirs: columns, table: table.name, ours: columns })),
    ...table.foreignKeys.map((key) => ({ theirs: key.columns, table: key.table, ours: key.references })),
    ...[...new Set(writes.map((write) => write.table))].flatMap(({ name, foreignKeys }) =>
      foreignKeys
        .filter((key) => key.table === table.name)
        .map((key) => ({ theirs: key.references, table: name, ours: key.columns })),
    ),
  ].map(({ theirs, table: name, ours }) => ({
    theirs,
    values: new Set(writes.filter((write) => write.table.name === name).flatMap((write) => keysAssigned(write, ours))),
  }))
  return (other) => links.some(({ theirs, values }) => keysAssigned(other, theirs).some((key) => values.has(key)))
}

/** The values of these columns that a write adds or takes away. A key with a NULL in it binds nothing. */
function keysAssigned(write: RowWrite, columns: string[]): string[] {
  const rows = assigns(write, columns) ? versionsOf(write) : []
  return rows.filter((row) => columns.every((name) => row[name] !== null)).map((row) => looseKey(row, columns))
}

function assigns({ before, after }: RowWrite, columns: string[]): boolean {
  return !before || !after || columns.some((name) => before[name] !== after[name])
}

function versionsOf({ before, after }: RowWrite): Row[] {
  return [before, after].filter((row) => row !== undefined)
}

/** In a table without a key, an insert makes a row of its own whatever it holds. */
function identitiesOf(write: RowWrite): string[] {
  const { name, key } = write.table
  if (key.length === 0) return write.before ? [`${name} ${JSON.stringify(Object.values(write.before))}`] : []
  return versionsOf(write).map((row) => `${name} ${JSON.stringify(key.map((column) => row[column]))}`)
}

function partOfRead({ table, where }: TableRead): string {
  return where.length > 0 ? `${table} ${JSON.stringify(where)}` : `${table} *`
}

/** Tells whether a read may have taken in a row. A condition that cannot be judged lets every row through. */
function filterOf({ where }: TableRead, { columns }: TableFacts): (row: Row) => boolean {
  const conditions = where.flatMap(([spelled, values]) => {
    const [column, twin] = columns.filter(({ name }) => name.toLowerCase() === spelled.toLowerCase())
    if (!column || twin || !PLAIN_TYPE.test(column.type)) return []
    return { name: column.name, values: new Set(values.map(looseText)) }
  })
  return (row) => conditions.every(({ name, values }) => row[name] !== null && values.has(looseText(row[name] ?? '')))
}

function looseKey(row: Row, columns: string[]): string {
  return JSON.stringify(columns.map((name) => looseText(row[name] ?? '')))
}

/** Leaves out what a collation or a cast may ignore: case, accents, spaces, punctuation and needless zeros. */
function looseText(text: string): string {
  const number = /^\s*[-+]?0*(\d*?)(?:\.0*)?\s*$/.exec(text.length > 100 ? 'long' : text)
  const plain = (number?.[1] ?? text).normalize('NFKD').toLowerCase()
  return plain.replace(/[^\p{L}\p{N}]/gu, '').replace(/^0+/, '')
}
