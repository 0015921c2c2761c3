import { jsonOf, type Value } from '../../body/value.js'
import { scalarText } from '../../compare/policy.js'
import { bare, type Equivalence, PIECES } from '../../compare/rows/equivalence.js'
import { generatedIds, withApplicationIds } from '../../compare/rows/pairing.js'
import { type ComparedRow, sourceOf } from '../../compare/rows/rows.js'
import { timeOf } from '../../compare/shape.js'
import type { Span } from '../../model/writes/prediction.js'
import type { Row, RowChange, TableFacts } from '../../model/writes/row-change.js'
import type { KeptStep } from './baseline.js'

/** A time with no zone is some number of these from the real one. */
const ZONE_STEP_MS = 15 * 60_000
const ROUNDING_MS = 1000

/** The ids and times that the steps so far have paired. */
export interface Pairs {
  /** Those of one step, and then all earlier ones. */
  with(own?: Equivalence): Equivalence
  /** `span` is when the candidate took the step. */
  remember(own: Equivalence, rows: ComparedRow[], span: Span): void
}

/** Only the steps that made an id or a time in a value are asked about it, so a long scenario is not quadratic. */
export function createPairs(): Pairs {
  const makers = new Map<string, Equivalence[]>()
  const steps: (Span & { own: Equivalence })[] = []

  function sourcesOf(value: Value): Set<Equivalence> {
    const text = scalarText(value) ?? jsonOf(value)
    const found = new Set<Equivalence>()
    for (const piece of [text, ...text.split(PIECES)]) {
      for (const own of makers.get(bare(piece)) ?? []) found.add(own)
      const time = timeOf(piece)
      if (!time) continue
      const slack = time.ms % 1000 === 0 ? ROUNDING_MS : ROUNDING_MS / 100
      for (const { from, to, own } of steps) {
        const sinceStart = (time.ms - from + slack) % ZONE_STEP_MS
        if ((sinceStart + ZONE_STEP_MS) % ZONE_STEP_MS <= to - from + 2 * slack) found.add(own)
      }
    }
    return found
  }

  return {
    remember(own, rows, span) {
      steps.push({ ...span, own })
      const ids = rows.flatMap(({ table, before, candidate }) =>
        before ? [] : generatedIds(table).flatMap((column) => candidate?.[column] ?? []),
      )
      for (const id of ids.map(bare)) makers.set(id, [...(makers.get(id) ?? []), own])
    },
    with: (own) => ({
      translate: (table, column, value) =>
        [own, ...(makers.get(bare(value)) ?? [])].map((each) => each?.translate(table, column, value)).find(Boolean),
      reconcile(legacy, candidate, name) {
        let value = own ? own.reconcile(legacy, candidate, name) : candidate
        if (value === legacy) return value
        for (const earlier of sourcesOf(value)) value = earlier.reconcile(legacy, value, name)
        return value
      },
    }),
  }
}

/** The tables that either run wrote, with the columns of both. */
export function tablesOf(known: TableFacts[], steps: KeptStep[]): TableFacts[] {
  const tables = new Map<string, TableFacts>()
  for (const table of known) {
    const first = tables.get(table.name) ?? table
    const more = table.columns.filter(({ name }) => !first.columns.some((column) => column.name === name))
    tables.set(table.name, { ...first, columns: [...first.columns, ...more] })
  }
  return withApplicationIds(
    [...tables.values()],
    steps.flatMap(({ rows = [] }) => rows),
  )
}

/**
 * Both sides' changes as `compareRows` takes them. A row that an earlier step made goes by legacy's key, and each
 * side's update gets the columns that only the other changed.
 */
export function alignedChanges(
  legacy: RowChange[],
  candidate: RowChange[],
  tables: TableFacts[],
  earlier: Equivalence,
): Record<'legacy' | 'candidate', RowChange[]> {
  const byName = new Map(tables.map((table) => [table.name, table]))
  const idOf = ({ table, key }: RowChange): string => JSON.stringify([table, key])
  const translated = candidate.map((change) => {
    const entries = Object.entries(change.key).map(([name, value]) => {
      const source = sourceOf(byName.get(change.table) as TableFacts, name, byName)
      return [
        name,
        (change.before && value && source && earlier.translate(source.table, source.column, value)) || value,
      ]
    })
    return { ...change, key: Object.fromEntries(entries) as Row }
  })
  const befores = new Map<string, Row>()
  for (const change of [...translated, ...legacy]) {
    if (change.before) befores.set(idOf(change), { ...befores.get(idOf(change)), ...change.before })
  }
  function whole(change: RowChange): RowChange {
    if (!change.before || Object.keys(change.key).length === 0) return change
    const before = befores.get(idOf(change))
    return { ...change, before, after: change.after && { ...before, ...change.after } }
  }
  return { legacy: legacy.map(whole), candidate: translated.map(whole) }
}
