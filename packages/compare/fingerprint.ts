import { parseJson } from '../body/formats/json.js'
import { ExactNumber, type Fields, isFields, jsonOf, Repeated, type Value } from '../body/value.js'
import { type Clauses, clauseOf, scalarText } from './policy.js'

/**
 * A text that two values share if the rules make them equal. It only proposes which items to pair: each pair is still
 * compared, so a collision cannot cause a match.
 *
 * With `measures`, waivers count too, and the times and numbers that need only be close are collected there.
 */
export function fingerprint(value: Value, clauses: Clauses, now: number, measures?: number[]): string {
  if (clauses.here.length > 0 && !(value instanceof Repeated)) {
    if (measures && clauseOf(clauses, 'waived', now)) return ''
    const isScalar = !Array.isArray(value) && !isFields(value)
    if (measures && isScalar && clauseOf(clauses, 'one-kind', now)) return ''
    if (measures && value === null && clauseOf(clauses, 'null-as-absent', now)) return ''
    const shape = clauseOf(clauses, 'shape', now)?.read(value)
    if (shape?.ms !== undefined) measures?.push(shape.ms)
    if (shape) return `~${shape.gist ?? ''}`
    if (measures && clauseOf(clauses, 'tolerance', now) && Number.isFinite(Number(scalarText(value)))) {
      measures.push(Number(scalarText(value)))
      return '~'
    }
    const inner = typeof value === 'string' && clauseOf(clauses, 'json', now) ? parseJson(value) : undefined
    if (typeof inner === 'object') return fingerprint(inner, clauses, now, measures)
  }
  if (typeof value === 'string') return `"${value}"`
  if (typeof value !== 'object' || value === null) return jsonOf(value)
  if (value instanceof ExactNumber) return value.canonical
  if (value instanceof Uint8Array) return value.toString('latin1')
  if (Array.isArray(value)) {
    const inner = itemClauses(value, clauses, -1)
    if (value.length === 1 && value instanceof Repeated) return fingerprint(value[0] as Value, inner, now, measures)
    const items = value.map((item) => fingerprint(item, inner, now, measures))
    if (clauseOf(clauses, 'unordered', now)) items.sort()
    return value instanceof Repeated ? items.join() : `[${items.join()}]`
  }
  let text = '{'
  for (const name of sortedNames(value)) {
    const field = fingerprint(value[name] as Value, clauses.child(name), now, measures)
    if (field) text += `${name}:${field},`
  }
  return `${text}}`
}

/** The last order that was worked out for each number of names. The items of a list mostly have the same names. */
const lastOrders: { names: string[]; sorted: string[] }[] = []

function sortedNames(fields: Fields): string[] {
  const names = Object.keys(fields)
  const last = lastOrders[names.length]
  if (last?.names.every((name, i) => name === names[i])) return last.sorted
  const sorted = names.toSorted()
  if (names.length < 100) lastOrders[names.length] = { names, sorted }
  return sorted
}

export function itemClauses(list: Value[], clauses: Clauses, index: number): Clauses {
  return list instanceof Repeated ? clauses.occurrence(index) : clauses.child(index)
}
