import { hasText, isBlock, isHiddenField, type PageElement } from '../body/html/page.js'
import { testAfter, testOf } from './labelled.js'
import { ANY_NAME, FULL_NAME, type Test } from './names.js'

const NAMING = /^(?:name|id|class|key|itemprop|autocomplete)$/
/** Their text says what something is, and is not that thing. */
const CAPTIONS = /^(?:dt|label|legend|button|caption|h\d)$/
const NOT_TYPED = /^(?:submit|button|reset|image|checkbox|radio)$/i
/** The name of whoever is signed in follows these words, or stands in an element such as `#userMenu`. */
const GREETING = /^(?:(?:welcome(?: back)?|hello|hi|dear),|(?:signed|logged) in as:?)$/i
const OF_USER = /(?:^|[-_ ])user(?![a-z])/
const MAX_NAME_LENGTH = 100

/** Whether an attribute says what its element is, rather than what it holds. */
export function isNaming(attribute: string): boolean {
  return NAMING.test(attribute) || /^(?:type|for|rel|role|http-equiv)$/.test(attribute)
}

/**
 * Tells what the texts and fields of a page hold: by their element's name or class, by the label before them, or by the
 * heading of their column. It must be shown the page in document order.
 */
export class PageLabels {
  /** For the next text or field. */
  private pending: Test | undefined
  private readonly tests = new Map<PageElement, Test | undefined>()
  /** By table. */
  private readonly columns = new Map<PageElement | undefined, (Test | undefined)[]>()

  /** Gives the test for the element's text, or for its value if it is a field. */
  enter(element: PageElement): Test | undefined {
    const { tag, attributes, parent } = element
    if (tag === 'tr') this.pending = undefined
    const isCaption = CAPTIONS.test(tag) || isHeading(element) || NOT_TYPED.test(attributes.get('type') ?? '')
    // A name speaks for all that is on the element's line. It does not for the sections of a page.
    const inherits =
      parent && (!isBlock(element) || parent.tag === 'select' || (parent.elements.length === 1 && !hasText(parent)))
    let test = isCaption ? undefined : (ownTestOf(element) ?? (inherits ? this.tests.get(parent) : undefined))
    if (/^t[dh]$/.test(tag) && !isCaption) test ??= this.columns.get(tableOf(element))?.[element.index]
    if (/^(?:input|select|textarea)$/.test(tag) && !isHiddenField(tag, attributes)) {
      if (!isCaption) test ??= this.pending
      this.pending = undefined
    }
    // Where people are chosen, even a single word is a name.
    if (tag === 'select' && test === FULL_NAME) test = ANY_NAME
    this.tests.set(element, test)
    return test
  }

  /** Gives the test for one text of an element that has been entered. */
  testFor(element: PageElement, text: string): Test | undefined {
    let holder = element
    while (holder.parent && !isBlock(holder) && holder.tag !== 'label') holder = holder.parent
    const cell = cellOf(element)
    const isInHeading = cell !== undefined && isHeading(cell)
    const label = GREETING.test(text) ? ANY_NAME : testAfter(isInHeading ? 'th' : holder.tag, text)
    if (isInHeading && cell.parent?.elements.at(-1)?.tag === 'th') {
      const tests = this.columns.get(tableOf(cell)) ?? []
      tests[cell.index] ??= label
      this.columns.set(tableOf(cell), tests)
      return undefined
    }
    const isCaption = isInHeading || CAPTIONS.test(holder.tag) || text.endsWith(':')
    const test = isCaption ? undefined : (this.tests.get(element) ?? this.pending)
    this.pending = test?.(text) ? undefined : label
    return test
  }
}

function ownTestOf({ tag, attributes }: PageElement): Test | undefined {
  if (tag === 'html' || tag === 'body') return undefined
  const names = [...attributes]
    .filter(([name, value]) => (NAMING.test(name) || name.startsWith('data-')) && value.length <= MAX_NAME_LENGTH)
    .sort()
    .flatMap(([, value]) => value.split(' '))
  const tests = [tag === 'input' ? (attributes.get('type') ?? '') : tag === 'address' ? tag : '', ...names].flatMap(
    (name) => (name && testOf(name)) || [],
  )
  if (names.some((name) => OF_USER.test(name))) tests.push(FULL_NAME)
  const distinct = [...new Set(tests)]
  return distinct.length > 1 ? (value) => distinct.map((test) => test(value)).find(Boolean) : distinct[0]
}

/** A `th` that leads a row of several cells holds that row's own name, which is data. */
function isHeading({ tag, parent }: PageElement): boolean {
  const cells = parent?.elements ?? []
  return tag === 'th' && (cells.length <= 2 || cells.at(-1)?.tag === 'th' || cells[2]?.tag === 'th')
}

function cellOf(element: PageElement): PageElement | undefined {
  return /^t[dh]$/.test(element.tag) ? element : element.parent && cellOf(element.parent)
}

function tableOf({ parent: row }: PageElement): PageElement | undefined {
  return row?.parent?.parent
}
