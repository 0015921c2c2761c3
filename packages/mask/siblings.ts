import type { Members } from '../body/format.js'
import { lastWordOf, meaningOf, type Test } from './names.js'
import type { Kind } from './token.js'

/** What the other fields of an object, a form or a row say about one whose name does not tell. */
export interface Siblings {
  /** The test for `value` in `{ name: "smtp_password", value: … }`. */
  label(name: string): Test | undefined
  /** `test`, if the fields are those of a person. */
  ifOfPerson(test: Test): Test | undefined
  areOfProduct(): boolean
  /** The kind of a value that is one half of a resident number, of which the next or previous field has the other. */
  half(value: string): Kind | undefined
}

/** The values that were masked for more than their path shows. A difference has only a path, so it needs these. */
export type Memory = Map<string, Kind>

const LABELS = /^(?:name|key|field|param|parameter|header|setting|property|attribute|label|type|code|id|system|k)$/
const PRODUCT_FIELDS = /^(?:price|sku|stock|quantity|qty|isbn|isin|ticker)$/
const PERSON_FIELDS = /^(?:email|mail|phone|birth|gender|sex|password|ssn|rrn|iban|avatar|login|street|address)$/
const MAX_LABEL_LENGTH = 100
const BIRTH_HALF = /^\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])$/
const SERIAL_HALF = /^[1-8]\d{6}$/

interface Facts {
  /** By the digits in the field's name, which pair `settings[0][name]` with `settings[0][value]`. */
  labels: Map<string, Test>
  ofPerson: boolean
  ofProduct: boolean
  halves: Set<string>
}

/** Reads `members` once, and only if it is asked. */
export function siblingsOf(members: Members, memory?: Memory): Siblings {
  let known: Facts | undefined
  const facts = (): Facts => (known ??= factsOf(members))
  const remembering = (test: Test | undefined): Test | undefined =>
    test && memory
      ? (value) => {
          const kind = test(value)
          if (kind) memory.set(value, kind)
          return kind
        }
      : test
  return {
    label: (name) => remembering(facts().labels.get(name.replace(/\D/g, ''))),
    ifOfPerson: (test) => remembering(facts().ofPerson ? test : undefined),
    areOfProduct: () => facts().ofProduct,
    half: (value) => remembering((half) => (facts().halves.has(half) ? 'national-id' : undefined))?.(value),
  }
}

/** Stands in for siblings that were not read, and masks wherever they might have called for it. */
export const UNREAD: Siblings = {
  label: () => () => 'masked',
  ifOfPerson: (test) => test,
  areOfProduct: () => false,
  half: () => 'national-id',
}

export function mayBeHalf(value: string): boolean {
  return value.length === 6 ? BIRTH_HALF.test(value) : value.length === 7 && SERIAL_HALF.test(value)
}

function factsOf(members: Members): Facts {
  const facts: Facts = { labels: new Map(), ofPerson: false, ofProduct: false, halves: new Set() }
  let front: { stem?: string; value: string } | undefined
  for (const [name, given] of members()) {
    const { terms, isPlain } = meaningOf(name)
    const value = typeof given === 'string' || typeof given === 'number' ? String(given) : ''
    const last = lastWordOf(terms)
    facts.ofProduct ||= PRODUCT_FIELDS.test(last)
    facts.ofPerson ||= (!isPlain && terms.some((term) => PERSON_FIELDS.test(term))) || isNamePart(terms)
    if (LABELS.test(last) && value && value.length <= MAX_LABEL_LENGTH) {
      const { test, covers } = meaningOf(value)
      const digits = name.replace(/\D/g, '')
      const other = facts.labels.get(digits)
      // A form may repeat its names. Its first secret then speaks for all, so that the tests do not pile up.
      if (test && (!other || covers === 'all')) facts.labels.set(digits, test)
    }
    if (front && front.stem === terms[0] && SERIAL_HALF.test(value)) facts.halves.add(front.value).add(value)
    front = BIRTH_HALF.test(value) && !isPlain ? { stem: terms[0], value } : undefined
  }
  return facts
}

function isNamePart(terms: string[]): boolean {
  return /^(?:first|last|user|nick) name$|^(?:age|post(?:al)? code|account number)$/.test(terms.join(' '))
}
