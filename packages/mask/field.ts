import { ACTIONS, SELECTORS } from '../apis/route-words.js'
import { isUserName } from '../apis/segments.js'
import { pathSegments } from '../model/settings/api-name.js'
import { kindByEnding } from './first-edition.js'
import { isLinkToken } from './links.js'
import { ANY_ADDRESS, ANY_NAME, type Meaning, meaningOf, NAME_PARTS, type Test } from './names.js'
import type { Siblings } from './siblings.js'
import { DESCRIBERS, PERSONS, THINGS } from './terms.js'

/** What the names on the way to a value say about it. */
export type Field = Pick<Meaning, 'test' | 'covers' | 'isPlain' | 'subject'>

/** Names that mean something together with that of the field above: `number` in `account`, `id` in `session`. */
const GENERIC = /^(?:number|id|identification|code|key)$/
const LONG = /^(?=.*\d).{6}|^\S{16}/s
const NOTHING: Field = {}

/** The field `name` in `parent`. */
export function fieldIn(parent: Field, name: string, siblings?: Siblings): Field {
  const own = meaningOf(name)
  const subject = own.subject ?? parent.subject
  if (own.covers) return own
  const [first = '', second] = own.terms
  if (parent.subject === 'name' && (NAME_PARTS.test(first) || first === 'formatted')) return { test: ANY_NAME }
  if (parent.subject && !second && GENERIC.test(first) && !THINGS.has(parent.subject)) {
    const { test, covers } = meaningOf(`${parent.subject} ${first}`)
    // A short `code` is more likely a result, and a short `id` a row number.
    if (covers)
      return {
        test: either((value) => (LONG.test(value) ? test?.(value) : undefined), parent.covers && parent.test),
        subject,
      }
  }
  if (parent.covers && !isDescriber(own)) {
    return { test: either(own.test, parent.test), covers: parent.covers, subject }
  }
  if (own.needs === 'label') {
    const label = siblings?.label(name)
    if (label) return { test: label, covers: 'most', subject }
    // The text of an XML element belongs to the element.
    if (name === '#text') return parent
  } else if (own.needs) {
    const owner = parent.subject ?? ''
    if (THINGS.has(owner) || siblings?.areOfProduct()) return { isPlain: true, subject }
    const test = own.needs === 'name' ? ANY_NAME : ANY_ADDRESS
    const byOwner = own.test ?? (PERSONS.has(owner) ? test : siblings?.ifOfPerson(test))
    return { test: byOwner, covers: byOwner && 'most', subject }
  }
  return own.subject ? own : { ...own, subject }
}

/** The same under the first edition of the defaults. */
export function firstEditionField(name: string): Field {
  const kind = kindByEnding(name)
  return kind ? { test: () => kind, covers: 'all' } : NOTHING
}

/** The field of a body, whose subject is the last noun of the request's path: `customer` for `/customers/7`. */
export function bodyField(url: string): Field {
  const segments = pathSegments(url)
  // A masked path must give the same subject as the real one.
  const nouns = segments.filter((segment, i) => {
    const previous = segments[i - 1] ?? ''
    return /^[a-z._-]+$/i.test(segment) && !isUserName(segment, previous) && !isLinkToken(segments, i)
  })
  const subjects = nouns.flatMap((noun) => meaningOf(noun.replace(/\.\w+$/, '')).subject ?? [])
  return { subject: subjects.findLast((term) => PERSONS.has(term) || !(ACTIONS.has(term) || SELECTORS.has(term))) }
}

function isDescriber({ terms, needs }: Meaning): boolean {
  return needs !== 'name' && DESCRIBERS.has(terms.at(-1) ?? '')
}

function either(one: Test | undefined, other: Test | undefined): Test | undefined {
  return one && other ? (value) => one(value) ?? other(value) : (one ?? other)
}
