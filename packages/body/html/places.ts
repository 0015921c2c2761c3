import { entryOf } from '../../runtime/maps.js'
import { COMMENT, type PageElement } from './page.js'

/** Where an element stands: exactly, and with the rows of lists folded, so that every page of a kind has the same. */
export interface PagePlace {
  at: string
  place: string
}

const ROWS = /^(?:tr|li|option)$/
const CELLS = /^t[dh]$/
const LABELS = /^(?:label|legend|dt|small)$/
const FIELDS = /^(?:input|select|textarea|button|meta|form)$/
/** A name with a digit is likely to hold a record's id. ASP.NET starts its own with `ctl00`. */
const STEADY_NAME = /^(?:ctl00)?[\p{L}_][\p{L}_-]{0,60}$/u
const STEADY_FIELD = /^[\p{L}_][\p{L}_.:[\]-]{0,60}$/u
/** Classes that come and go with the data. */
const STATE = /^(?:odd|even|alt|first|last|active|selected|current|disabled|hidden|open|(?:is|has)-.*)$/
/** More elements of one tag than this, with nothing to name them by, are the items of a list. */
const MAX_NUMBERED = 6
const MAX_FIELDS = 30

const places = new WeakMap<PageElement, PagePlace>()
const families = new WeakMap<PageElement, Map<string, number>>()

/** A selector from the nearest id on, such as `table#orders > tr[*] > td.total`. */
export function placeOfElement(element: PageElement): PagePlace {
  return entryOf(places, element, () => {
    const { tag, parent } = element
    if (!parent) return { at: 'html', place: 'html' }
    if (!parent.parent && tag === 'html') return placeOfElement(parent)
    if (parent.tag === 'html' && /^(?:head|body)$/.test(tag)) return { at: tag, place: tag }
    const above = placeOfElement(parent)
    if (tag === COMMENT || isImplied(element)) return above
    const step = stepOf(element, parent)
    const startsHere = !parent.parent || (step.place.includes('#') && !above.place.includes('[*]'))
    return startsHere ? step : { at: `${above.at} > ${step.at}`, place: `${above.place} > ${step.place}` }
  })
}

/** The only body of a table, which the parser adds if the page has none. Places leave it out. */
export function isImplied({ tag, attributes, parent }: PageElement): boolean {
  return tag === 'tbody' && attributes.size === 0 && parent !== undefined && countIn(parent, tag) === 1
}

function stepOf(element: PageElement, parent: PageElement): PagePlace {
  const { tag, attributes, indexOfType } = element
  const type = /^[a-z][a-z\d-]*$/i.test(tag) ? tag : '*'
  const position = type === '*' ? `:nth-child(${element.index + 1})` : `:nth-of-type(${indexOfType + 1})`
  const [id = '', name = ''] = [attributes.get('id'), attributes.get('name')]
  const kin = countIn(parent, tag)
  // If each item of a list has an id, those are data.
  const isItem = ROWS.test(tag) ? countIn(parent, `${tag}#`) === kin : countIn(parent, likenessOf(element)) > 2
  if (STEADY_NAME.test(id) && !isItem) return { at: `${type}#${id}`, place: `${type}#${id}` }
  if (ROWS.test(tag)) return { at: type + position, place: type + (isLabelled(element, parent) ? position : '[*]') }

  const own = FIELDS.test(tag) && STEADY_FIELD.test(name) ? `[name='${name}']` : rarestClassOf(element, parent)
  const at = type + own + (kin > 1 && countIn(parent, tag + own) !== 1 ? position : '')
  // The items of a list all have the same labels.
  const label = labelOf(element)
  const isField = label !== undefined && kin <= MAX_FIELDS && countIn(parent, `${tag} ${label}`) === 1
  const isNumbered = CELLS.test(tag) || isField || (!own && kin <= MAX_NUMBERED)
  return { at, place: isNumbered ? at : type + own }
}

/** A row such as `<th>Balance<td>10`, in a table with no column headings, is a field of its own and no item of a list. */
function isLabelled({ elements: cells }: PageElement, body: PageElement): boolean {
  const [label] = cells
  const isField = cells.length === 2 && (label?.tag === 'th' || /: ?$/.test(label?.texts.at(-1) ?? ''))
  const hasHeadings =
    body.elements[0]?.elements.at(-1)?.tag === 'th' || (body.parent && countIn(body.parent, 'thead') > 0)
  return isField && !hasHeadings && body.elements.length <= MAX_FIELDS
}

/** The words with which an element starts, if they are a label: `<div><small>Status</small>…`, or `<p>Status: …`. */
function labelOf({ texts: [lead = ''], elements: [first] }: PageElement): string | undefined {
  const text = lead || first?.texts[0] || ''
  return !lead && LABELS.test(first?.tag ?? '') ? /^\D{1,60}$/.exec(text)?.[0] : /^[^\d:]{1,60}:/.exec(text)?.[0]
}

/** The class that tells an element from most of its siblings, or of several such the one that is written first. */
function rarestClassOf(element: PageElement, parent: PageElement): string {
  const count = (name: string): number => countIn(parent, element.tag + name)
  return classesOf(element).reduce((best, name) => (best && count(best) <= count(name) ? best : name), '')
}

function classesOf({ node }: PageElement): string[] {
  const written = ('attrs' in node && node.attrs.find(({ name }) => name === 'class')?.value) || ''
  const names = written.split(/[ \t\n\r\f]+/).filter((name) => STEADY_NAME.test(name) && !STATE.test(name))
  return [...new Set(names)].map((name) => `.${name}`)
}

function likenessOf(element: PageElement): string {
  const [first] = classesOf(element)
  return first && element.attributes.has('id') ? `${element.tag}#${first}` : ''
}

/** How many children have a tag, or a tag with an id, a class, a name or a label. */
function countIn(parent: PageElement, key: string): number {
  const counts = entryOf(families, parent, () => {
    const found = new Map<string, number>()
    for (const child of parent.elements) {
      const { tag, attributes } = child
      const marks = [
        '',
        ...classesOf(child),
        `[name='${attributes.get('name')}']`,
        ...(attributes.has('id') ? ['#'] : []),
      ]
      for (const each of [...marks.map((mark) => tag + mark), likenessOf(child), `${tag} ${labelOf(child)}`]) {
        if (each) found.set(each, (found.get(each) ?? 0) + 1)
      }
    }
    return found
  })
  return counts.get(key) ?? 0
}
