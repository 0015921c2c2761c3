import type { PageElement } from '../body/html/page.js'
import { type Fields, fieldOf, isFields, jsonOf, Repeated, typeOf, type Value } from '../body/value.js'
import { stepText } from '../model/paths/path.js'
import type { Difference, DifferenceKind } from '../model/verdicts/difference.js'
import { isIdLike } from './shape.js'

/** Differences are kept for this many places, so that a flood at one place cannot crowd out another. */
export const MAX_PLACES = 100
export const MAX_PER_PLACE = 10

/** Headers, tables and columns have names, however many and however alike they are. */
const NAMED_PARTS = /^\$\.(?:headers|rows(?:[^*]+\[\*\])?)$/

/** A position in legacy's document. It is spelled out only if there is something to say about it. */
export type Trail =
  { at: string; place: string; element?: PageElement } | { up: Trail; key: string | number; within: Value[] | Fields }

/** The lines of a text. */
export class Lines extends Array<Value> {}

export function trailAt(path: string): Trail {
  return { at: path, place: path }
}

export function atOf(trail: Trail): string {
  if ('at' in trail) return trail.at
  const { up, key, within } = trail
  if (within instanceof Lines) return `${atOf(up)} line ${Number(key) + 1}`
  return within instanceof Repeated && within.length === 1 && key === 0 ? atOf(up) : atOf(up) + stepText(key)
}

export function placeOf(trail: Trail): string {
  if ('at' in trail) return trail.place
  const { up, key, within } = trail
  if (within instanceof Lines || within instanceof Repeated) return placeOf(up)
  if (Array.isArray(within)) return `${placeOf(up)}[*]`
  const above = placeOf(up)
  const isData = !NAMED_PARTS.test(above) && (isIdLike(String(key)) || isDictionary(within))
  return above + (isData ? '.*' : stepText(key))
}

const dictionaries = new WeakMap<Fields, boolean>()

/** Whether an object is keyed by data such as ticker symbols: it is very wide, or holds many things of one sort. */
function isDictionary(fields: Fields): boolean {
  let known = dictionaries.get(fields)
  if (known === undefined) {
    const values = Object.values(fields)
    // Most objects are small records, and remembering each would cost more than counting again.
    if (values.length < 8) return false
    const [first = null] = values
    const hasAll = (name: string): boolean => values.every((value) => fieldOf(value, name) !== undefined)
    const areLikeRecords = (): boolean =>
      isFields(first) && 2 * Object.keys(first).filter(hasAll).length > Object.keys(first).length
    // An old system's record may well have dozens of fields that are all text.
    const areOfOneType = (): boolean =>
      !isFields(first) && typeof first !== 'string' && values.every((value) => typeOf(value) === typeOf(first))
    known = values.length >= 500 || areLikeRecords() || (values.length >= 40 && areOfOneType())
    dictionaries.set(fields, known)
  }
  return known
}

/** Gives a test that admits the first few differences of each kind and place. */
function newCap(): (kind: DifferenceKind, place: string) => boolean {
  const counts = new Map<string, number>()
  return (kind, place) => {
    const count = counts.get(kind + place) ?? 0
    if (count >= MAX_PER_PLACE || (count === 0 && counts.size >= MAX_PLACES)) return false
    counts.set(kind + place, count + 1)
    return true
  }
}

/** What else there is to say of a difference at a place. It is asked for only if the difference is listed. */
export type Notes = (place: string) => Partial<Pick<Difference, 'at' | 'rule' | 'suggestion'>>

/** Collects the outcome of one comparison. */
export class Report {
  readonly differences: Difference[] = []
  truncated = false
  private admits: ReturnType<typeof newCap> | undefined

  constructor(private readonly capped: boolean) {}

  add(
    kind: DifferenceKind,
    trail: Trail,
    legacy: Value | undefined,
    candidate: Value | undefined,
    notes?: Notes,
  ): void {
    const place = placeOf(trail)
    this.admits ??= newCap()
    if (this.capped && !this.admits(kind, place)) {
      this.truncated = true
      return
    }
    const difference: Difference = { kind, at: atOf(trail), place }
    if (legacy !== undefined) difference.legacy = jsonOf(legacy)
    if (candidate !== undefined) difference.candidate = jsonOf(candidate)
    const { at, rule, suggestion } = notes?.(place) ?? {}
    if (at) difference.at = at
    if (rule) difference.rule = rule
    // The place of a line is that of the whole text.
    if (suggestion && kind !== 'text') difference.suggestion = suggestion
    this.differences.push(difference)
  }
}

/** The first few differences of each kind and place. */
export function capped(differences: Difference[]): Difference[] {
  const admits = newCap()
  return differences.filter(({ kind, place }) => admits(kind, place))
}
