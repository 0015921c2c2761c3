import { hash } from 'node:crypto'
import type { Row, RowChange, TableFacts } from '../../model/writes/row-change.js'

/** Above this many left-over rows a side, they are paired in order rather than by likeness. */
const MAX_SEARCHED = 300
const ROUNDS = 3
/** Versions 4 and 7. The others are computed from a name or a machine. A session's id is masked in a suite. */
const RANDOM_UUID = /^.{14}[47]|^\[secret:/

/** The rows that each side inserted into one table. */
export interface Inserts {
  table: TableFacts
  legacy: Row[]
  candidate: Row[]
}

export type RowPair = [legacy: Row | undefined, candidate: Row | undefined]

interface Node {
  row: Row
  /** What the row looks like without its generated values: first alone, then with ever more of its relatives. */
  colours: string[]
  relatives: [role: string, node: Node][]
}

/** The columns whose values the database made up. One that refers to another table got its value from there. */
export function generatedIds({ columns, foreignKeys }: TableFacts): string[] {
  return columns
    .filter(({ generated }) => generated === 'sequence' || generated === 'uuid')
    .map(({ name }) => name)
    .filter((name) => !foreignKeys.some((key) => key.columns.includes(name)))
}

/** The tables, in which a key `id` counts as generated if every row that `changes` insert has a random UUID there. */
export function withApplicationIds(tables: TableFacts[], changes: RowChange[]): TableFacts[] {
  const notRandom = new Set(
    changes.filter(({ before, key }) => !before && !RANDOM_UUID.test(key.id ?? '')).map(({ table }) => table),
  )
  return tables.map((table) => {
    if (String(table.key) !== 'id' || notRandom.has(table.name)) return table
    const columns = table.columns.map((column) =>
      column.name === 'id' && column.type === 'uuid' ? { ...column, generated: 'uuid' as const } : column,
    )
    return { ...table, columns }
  })
}

/**
 * Pairs inserted rows by their content and by the rows that they refer to or are referred to by. Pairing only proposes:
 * every pair is compared afterwards, so a poor one can cause a mismatch, but never a match.
 */
export function pairInserts(all: Inserts[]): RowPair[][] {
  const telling = all.map(tellingColumns)
  const [legacy, candidate] = (['legacy', 'candidate'] as const).map((side) => graphOf(all, side, telling)) as [
    Node[][],
    Node[][],
  ]
  return all.map((_, t) => pairNodes(legacy[t] as Node[], candidate[t] as Node[], telling[t] as string[]))
}

/** A column with no value in common between the sides, such as an id, a time or a wrong fee, tells no rows apart. */
function tellingColumns({ table, legacy, candidate }: Inserts): string[] {
  const generated = generatedIds(table)
  return table.columns
    .filter(({ name, generated: how }) => {
      if (how === 'time' || generated.includes(name)) return false
      const ours = new Set(legacy.map((row) => row[name]))
      return candidate.some((row) => ours.has(row[name]))
    })
    .map(({ name }) => name)
}

function graphOf(all: Inserts[], side: 'legacy' | 'candidate', telling: string[][]): Node[][] {
  const valuesOf = (row: Row, columns: string[]): string => JSON.stringify(columns.map((name) => row[name]))
  const graph = all.map((inserts) => inserts[side].map((row): Node => ({ row, colours: [], relatives: [] })))
  all.forEach(({ table }, t) => {
    const nodes = graph[t] as Node[]
    const references = new Map<Node, string[]>()
    for (const { columns, table: target, references: keys } of table.foreignKeys) {
      const parents = graph[all.findIndex((each) => each.table.name === target)] ?? []
      const byKey = new Map(parents.map((parent) => [valuesOf(parent.row, keys), parent]))
      for (const node of parents.length > 0 ? nodes : []) {
        const parent = byKey.get(valuesOf(node.row, columns))
        if (!parent) continue
        node.relatives.push([`to ${columns}`, parent])
        parent.relatives.push([`from ${table.name} ${columns}`, node])
        references.set(node, [...(references.get(node) ?? []), ...columns])
      }
    }
    for (const node of nodes) {
      const own = telling[t]?.filter((name) => !references.get(node)?.includes(name)) ?? []
      node.colours.push(valuesOf(node.row, own))
    }
  })
  const everyone = graph.flat()
  for (let round = 0; round < ROUNDS; round++) {
    for (const { colours, relatives } of everyone) {
      const around = relatives.map(([role, { colours: theirs }]) => `${role} ${theirs[round]}`).sort()
      colours.push(around.length > 0 ? hash('sha1', `${colours[round]} ${around}`) : (colours[round] as string))
    }
  }
  return graph
}

function pairNodes(legacy: Node[], candidate: Node[], telling: string[]): RowPair[] {
  const pairs: RowPair[] = []
  let [ours, theirs] = [legacy, candidate]
  for (let round = ROUNDS; round >= 0; round--) {
    const waiting = new Map<string | undefined, Node[]>()
    for (const node of theirs.toReversed()) {
      const alike = waiting.get(node.colours[round]) ?? []
      waiting.set(node.colours[round], alike)
      alike.push(node)
    }
    const taken = new Set<Node>()
    ours = ours.filter((node) => {
      const partner = waiting.get(node.colours[round])?.pop()
      if (partner) pairs.push([node.row, partner.row])
      return !partner || !taken.add(partner)
    })
    theirs = theirs.filter((node) => !taken.has(node))
  }
  return [
    ...pairs,
    ...pairLeftovers(
      ours.map(({ row }) => row),
      theirs.map(({ row }) => row),
      telling,
    ),
  ]
}

function pairLeftovers(legacy: Row[], candidate: Row[], telling: string[]): RowPair[] {
  const guesses: [likeness: number, ours: number, theirs: number][] = []
  const searched = Math.max(legacy.length, candidate.length) <= MAX_SEARCHED
  legacy.forEach((ours, i) => {
    if (!searched && i < candidate.length) guesses.push([0, i, i])
    for (const [j, theirs] of searched ? candidate.entries() : []) {
      guesses.push([telling.filter((name) => ours[name] === theirs[name]).length, i, j])
    }
  })
  const pairs: RowPair[] = legacy.map((row) => [row, undefined])
  const free = new Set(candidate.keys())
  for (const [, i, j] of guesses.sort((a, b) => b[0] - a[0])) {
    const pair = pairs[i] as RowPair
    if (!pair[1] && free.delete(j)) pair[1] = candidate[j]
  }
  return [...pairs, ...[...free].map((j): RowPair => [undefined, candidate[j]])]
}
