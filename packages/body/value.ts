import { canonicalNumber } from './decimal.js'

/** What every body, header list and row is turned into before it is compared. */
export type Value = null | boolean | number | string | ExactNumber | Buffer | Value[] | Fields

/** Holds the names of an XML element's children in document order. */
export const SEQUENCE: unique symbol = Symbol('sequence')

export interface Fields {
  [name: string]: Value
  [SEQUENCE]?: string[]
}

/** A number that a double cannot hold. Made by `numberOf`. */
export class ExactNumber {
  constructor(
    readonly text: string,
    readonly canonical: string,
  ) {}
}

/** The occurrences of a name that may be given several times: an XML element, a header, a form field. */
export class Repeated extends Array<Value> {
  // If this were a getter, Node 20 would try for ever to optimize each function that makes such a list, and always fail.
  static override readonly [Symbol.species] = Array
}

/** The value of a decimal literal. Equal numbers get the same representation, however they were spelled. */
export function numberOf(text: string): number | ExactNumber {
  const double = Number(text)
  if (text.length <= 15 && !/e/i.test(text)) return double
  const canonical = canonicalNumber(text)
  return canonical === canonicalNumber(jsonOf(double)) ? double : new ExactNumber(text, canonical)
}

export function typeOf(value: Value): 'null' | 'boolean' | 'number' | 'string' | 'bytes' | 'array' | 'object' {
  if (typeof value !== 'object') return typeof value as 'boolean' | 'number' | 'string'
  if (value === null) return 'null'
  if (Array.isArray(value)) return 'array'
  if (value instanceof ExactNumber) return 'number'
  return value instanceof Uint8Array ? 'bytes' : 'object'
}

export function isFields(value: Value | undefined): value is Fields {
  return value !== undefined && typeOf(value) === 'object'
}

/** V8 makes a slow hash table of an object that has no prototype, but not of one whose prototype has none. */
const NO_FIELDS = Object.freeze(Object.create(null))

/** An object in which `__proto__` is a name like any other. */
export function newFields<T = Fields>(): T {
  return Object.create(NO_FIELDS) as T
}

export function fieldOf(value: Value | undefined, name: string): Value | undefined {
  return isFields(value) && Object.hasOwn(value, name) ? value[name] : undefined
}

export function occurrencesOf(value: Value | undefined): Value[] {
  return value instanceof Repeated ? value : value === undefined ? [] : [value]
}

export function addOccurrence(fields: Fields, name: string, value: Value): void {
  const known = fields[name]
  // V8 has no fast `push` for a subclass of Array.
  if (known instanceof Repeated) known[known.length] = value
  else {
    // Most names are given once, and an empty list would grow to make room for 17.
    const all = new Repeated(1)
    all[0] = known === undefined ? value : known
    if (known !== undefined) all[1] = value
    fields[name] = all
  }
}

/** JSON text with exact numbers. Bytes are described, never spelled out. */
export function jsonOf(value: Value): string {
  if (typeof value === 'number') return Object.is(value, -0) ? '-0' : String(value)
  if (typeof value !== 'object' || value === null) return JSON.stringify(value)
  if (value instanceof ExactNumber) return value.text
  if (value instanceof Uint8Array) return `"${value.length} bytes"`
  if (value instanceof Repeated && value.length === 1) return jsonOf(value[0] as Value)
  if (Array.isArray(value)) return `[${value.map(jsonOf).join()}]`
  return `{${Object.entries(value).map(([name, field]) => `${JSON.stringify(name)}:${jsonOf(field)}`)}}`
}
