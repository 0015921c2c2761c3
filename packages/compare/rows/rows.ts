import { isDeepStrictEqual } from 'node:util'
import { checkSize, type Limits } from '../../body/limits.js'
import { type Fields, newFields, type Value } from '../../body/value.js'
import { stepText } from '../../model/paths/path.js'
import type { CapturedRequest } from '../../model/traffic/exchange.js'
import type { Row, RowChange, TableFacts } from '../../model/writes/row-change.js'
import { type CompareAt, type Comparison, combined } from '../comparison.js'
import { type Equivalence, equivalenceOf } from './equivalence.js'
import { generatedIds, type Inserts, pairInserts, type RowPair, withApplicationIds } from './pairing.js'
import { type Runs, type RunTimeTest, runTimeTest } from './times.js'
import { fieldsOf, shortName } from './values.js'

const DELETED = 'deleted'

export interface RowsToCompare {
  legacy: RowChange[]
  candidate: RowChange[]
  tables: TableFacts[]
  /** Tables of which one side's changes are not all known. Only rows that both changed are compared there. */
  partlySeen: string[]
  runs: Runs
  /** Each side has a database of its own, so both draw the same numbers from their sequences. */
  separateDatabases?: boolean
  /** Adds what earlier writes of the same two systems have paired to what this one pairs. */
  withEarlier?: (same: Equivalence) => Equivalence
}

/** One row, with what each side left of it: null if it deleted it, undefined if it did not touch it. */
export interface ComparedRow {
  at: string
  table: TableFacts
  before?: Row
  legacy?: Row | null
  candidate?: Row | null
  differs: boolean
}

export interface RowComparison {
  comparison: Comparison
  rows: ComparedRow[]
  /** The two sides did not start from the same rows, so their results cannot be expected to agree. */
  beforeImagesDiffer: boolean
  same: Equivalence
}

type Sides = Pick<ComparedRow, 'before' | 'legacy' | 'candidate'>

/** Compares net row changes in both directions. A row's path is `$.rows.TABLE[n]`, and its columns follow. */
export function compareRows(
  input: RowsToCompare,
  request: CapturedRequest,
  compare: CompareAt,
  limits: Limits,
): RowComparison {
  for (const changes of [input.legacy, input.candidate]) checkSize(textLengthOf(changes), limits)
  const tables = new Map(
    withApplicationIds(input.tables, [...input.legacy, ...input.candidate]).map((table) => [table.name, table]),
  )
  const existing = new Map([...tables.keys()].map((name) => [name, new Map<string, Sides>()]))
  const inserts = new Map(
    [...tables].map(([name, table]): [string, Inserts] => [name, { table, legacy: [], candidate: [] }]),
  )
  let beforeImagesDiffer = false
  for (const side of ['legacy', 'candidate'] as const) {
    const repeats = new Map<string, number>()
    for (const { table, key, before, after = null } of input[side]) {
      const known = existing.get(table) as Map<string, Sides>
      if (!before) {
        inserts.get(table)?.[side].push(after as Row)
        continue
      }
      // In a table without a key, equal rows are told apart by counting them.
      const content = JSON.stringify([table, tables.get(table)?.key.length ? key : before])
      const nth = repeats.get(content) ?? 0
      repeats.set(content, nth + 1)
      const sides = known.get(content + nth) ?? { before }
      beforeImagesDiffer ||= sides.before !== before && !isDeepStrictEqual(sides.before, before)
      sides[side] = after
      known.set(content + nth, sides)
    }
  }
  // What one side inserted was already there for the other.
  for (const { table, key, before } of [...input.legacy, ...input.candidate]) {
    beforeImagesDiffer ||=
      !before && Object.keys(key).length > 0 && existing.get(table)?.has(`${JSON.stringify([table, key])}0`) === true
  }

  const allInserts = [...inserts.values()].map(inIdOrder)
  const paired = pairInserts(allInserts).map((pairs, t): [TableFacts, RowPair[]] => [
    (allInserts[t] as Inserts).table,
    pairs,
  ])
  const areRunTimes = runTimeTest(input.runs, request, limits)
  const own = equivalenceOf(paired, request, areRunTimes)
  const same = input.withEarlier?.(own) ?? own
  const rows: ComparedRow[] = []
  const comparisons: Comparison[] = []
  for (const [table, pairs] of paired) {
    const valuesOf = rowValues(table, tables, same, areRunTimes)
    const all: Sides[] = [
      ...(existing.get(table.name)?.values() ?? []),
      ...pairs.map(([legacy, candidate]) => ({ legacy, candidate })),
    ]
    const seen = input.partlySeen.includes(table.name)
      ? all.filter((row) => row.legacy !== undefined && row.candidate !== undefined)
      : all
    const root = `$.rows${stepText(shortName(table.name))}`
    seen.forEach((sides, n) => {
      const at = `${root}[${n}]`
      const values = valuesOf(sides)
      const comparison = values && compare(...values, at)
      if (comparison) comparisons.push(comparison)
      rows.push({ at, table, ...sides, differs: comparison?.verdict === 'mismatch' })
    })
  }
  return { comparison: combined(comparisons), rows, beforeImagesDiffer, same }
}

function textLengthOf(changes: RowChange[]): number {
  let length = 0
  for (const { before, after = before } of changes) for (const name in after) length += after[name]?.length ?? 0
  return length
}

/** Rows that look alike are then paired in the order in which each side made them. */
function inIdOrder(inserts: Inserts): Inserts {
  const ids = generatedIds(inserts.table)
  const id = inserts.table.columns.find(({ name, generated }) => generated === 'sequence' && ids.includes(name))?.name
  if (id) for (const rows of [inserts.legacy, inserts.candidate]) rows.sort((a, b) => Number(a[id]) - Number(b[id]))
  return inserts
}

/** Gives the two values to put through the comparator for a row, or undefined if they plainly agree. */
function rowValues(
  table: TableFacts,
  tables: Map<string, TableFacts>,
  same: Equivalence,
  areRunTimes: RunTimeTest,
): (sides: Sides) => [legacy: Value | undefined, candidate: Value | undefined] | undefined {
  const sources = new Map(table.columns.map(({ name }) => [name, sourceOf(table, name, tables)]))

  function translated(row: Row): Row {
    const copy = { ...row }
    for (const [name, source] of sources) {
      const value = row[name]
      if (value && source) copy[name] = same.translate(source.table, source.column, value) ?? value
    }
    return copy
  }

  return ({ before, legacy, candidate }) => {
    if (legacy === null || candidate === null || (!before && (!legacy || !candidate))) {
      const whole = (row: Row | null | undefined): Value | undefined =>
        row === null ? DELETED : row && fieldsOf(row, table)
      return legacy === candidate ? undefined : [whole(legacy), whole(candidate)]
    }
    const ourRow = (legacy ?? before) as Row
    const theirRow = translated((candidate ?? before) as Row)
    const columns = table.columns.filter(({ name }) => ourRow[name] !== theirRow[name])
    if (columns.length === 0) return undefined
    const [ours, theirs, old] = [ourRow, theirRow, before ?? {}].map((row) => fieldsOf(row, { ...table, columns })) as [
      Fields,
      Fields,
      Fields,
    ]
    const values: [Fields, Fields] = [newFields(), newFields()]
    for (const { name, generated } of columns) {
      const [a, b] = [ours[name] as Value, theirs[name] as Value]
      // A column that one side left as it was counts as unwritten there, so no rule can pass it off as written.
      const [weWrote, theyWrote] = [a, b].map(
        (value) => old[name] === undefined || !isDeepStrictEqual(value, old[name]),
      )
      const isTime = typeof a === 'string' && typeof b === 'string'
      // Only in whole seconds can a new time equal the old one.
      const mayAgree = (weWrote && theyWrote) || (isTime && legacy && candidate && !/\./.test(a + b))
      if (mayAgree && isTime && areRunTimes(a, b, generated === 'time')) continue
      if (weWrote) values[0][name] = a
      if (theyWrote) values[1][name] = mayAgree && !sources.get(name) ? same.reconcile(a, b, name) : b
    }
    return values.some((fields) => Object.keys(fields).length > 0) ? values : undefined
  }
}

/** The generated column that a column takes its values from, through however many foreign keys. */
export function sourceOf(
  start: TableFacts,
  name: string,
  tables: Map<string, TableFacts>,
): { table: string; column: string } | undefined {
  let table: TableFacts | undefined = start
  let column = name
  for (let hops = 0; table && hops <= tables.size; hops++) {
    if (generatedIds(table).includes(column)) return { table: table.name, column }
    const key: TableFacts['foreignKeys'][number] | undefined = table.foreignKeys.find(({ columns }) =>
      columns.includes(column),
    )
    if (!key) return undefined
    column = key.references[key.columns.indexOf(column)] as string
    table = tables.get(key.table)
  }
  return undefined
}
