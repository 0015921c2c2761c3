import type { Reads, TableRead } from '../model/writes/prediction.js'
import type { StatementRunner } from './dialect.js'

/** With more values than this, a column no longer narrows a read. */
const MAX_VALUES = 1000
const MAX_VALUE_LENGTH = 200

/** A column that must equal one of these values. They are undefined if one of them is not known. */
export type Condition = [column: string, values: string[] | undefined]

/** Collects what the statements of one rehearsal read. */
export interface ReadLog {
  /** Notes a table, view or routine that may run code of its own. */
  name(name: string): void
  /** Notes that the rows which meet all the conditions were read. */
  read(table: string, conditions: Condition[]): void
  reads(): Reads
}

export function readLog(): ReadLog {
  const names = new Set<string>()
  // Reads by the same columns are merged. That can only take in more rows.
  const merged = new Map<string, { table: string; where: Map<string, Set<string>> }>()
  return {
    name: (name) => void names.add(name.toLowerCase()),
    read(spelled, conditions) {
      const table = spelled.toLowerCase()
      names.add(table)
      const known = conditions.filter(([, values]) => values?.every(({ length }) => length <= MAX_VALUE_LENGTH))
      const key = JSON.stringify([table, known.map(([column]) => column)])
      const read = merged.get(key) ?? { table, where: new Map(known.map(([column]) => [column, new Set<string>()])) }
      merged.set(key, read)
      for (const [column, values = []] of known) {
        const all = read.where.get(column)
        for (const value of values) all?.add(value)
        if (all && all.size > MAX_VALUES) read.where.delete(column)
      }
    },
    reads: () => ({
      names: [...names],
      rows: [...merged.values()].map(
        ({ table, where }): TableRead => ({ table, where: [...where].map(([column, all]) => [column, [...all]]) }),
      ),
    }),
  }
}

/** All the values of a list, or undefined if one is not known. */
export function allKnown(items: (string[] | undefined)[]): string[] | undefined {
  return items.every((item) => item !== undefined) ? items.flat() : undefined
}

/** A JavaScript value that the application gave its driver, as `StatementRunner.parameter` gives it. */
export function parameterTexts(value: unknown): ReturnType<StatementRunner<unknown>['parameter']> {
  const isPlain = (each: unknown): boolean => ['string', 'number', 'bigint'].includes(typeof each)
  if (isPlain(value)) return [String(value)]
  return Array.isArray(value) && value.every(isPlain)
    ? [`{${value.map((each) => JSON.stringify(String(each)))}}`]
    : undefined
}
