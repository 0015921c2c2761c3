import { escapeAttribute, escapeText } from 'entities/escape'
import { type Content, nameCounter } from '../../../packages/body/format.js'
import { xml } from '../../../packages/body/formats/xml.js'
import { endTagOf, startTagOf } from '../../../packages/body/html/markup.js'
import { type PageElement, readPage } from '../../../packages/body/html/page.js'
import { placeOfElement } from '../../../packages/body/html/places.js'
import { jsonInScript } from '../../../packages/body/html/script.js'
import { FULL_LIMITS } from '../../../packages/body/limits.js'
import { type Fields, isFields, jsonOf, occurrencesOf, SEQUENCE, type Value } from '../../../packages/body/value.js'
import { stepText } from '../../../packages/model/paths/path.js'

/** A document as the comparator read it, in lines. `at` is where a difference in the line would be reported. */
export interface Outline {
  at: string
  open: string
  children: Outline[]
  close: string
}

export function pageOutline(text: string): Outline[] {
  return readPage(text).elements.map(elementOutline)
}

/** Undefined if the text is not well-formed. Prefixes are left out, and a namespace is shown where it changes. */
export function xmlOutline(text: string): Outline[] | undefined {
  const document = xml.read?.({ text: () => text, limits: FULL_LIMITS } as Content)
  return isFields(document) ? xmlChildren(document, Object.keys(document), '$.body') : undefined
}

function leaf(at: string, open: string): Outline {
  return { at, open, children: [], close: '' }
}

/** An element whose content is one line of text is one line. */
function branch(at: string, open: string, texts: string[], elements: Outline[], close: string): Outline {
  if (elements.length === 0 && !texts[0]?.includes('\n')) return leaf(at, open + (texts[0] ?? '') + close)
  const children: Outline[] = []
  for (let i = 0; i <= elements.length; i++) {
    const [text = '', previous] = [texts[i], children.at(-1)]
    if (text === ' ' && previous) previous[previous.close ? 'close' : 'open'] += text
    else for (const line of text ? text.split('\n') : []) children.push(leaf(at, line))
    if (elements[i]) children.push(elements[i] as Outline)
  }
  return { at, open, children, close }
}

function elementOutline(element: PageElement): Outline {
  const { at } = placeOfElement(element)
  const [open, close] = [startTagOf(element), endTagOf(element)]
  const data = jsonInScript(element, FULL_LIMITS)
  if (data) return { at, open, children: [jsonOutline(data.value, data.code, `${at} $`)], close }
  const texts = /^(?:script|style)$/.test(element.tag) ? element.texts : element.texts.map((text) => escapeText(text))
  return branch(at, open, texts, element.elements.map(elementOutline), close)
}

function jsonOutline(value: Value, label: string, at: string): Outline {
  if (Array.isArray(value))
    return {
      at,
      open: `${label}[`,
      children: Array.from(value, (item, i) => jsonOutline(item, '', at + stepText(i))),
      close: ']',
    }
  if (!isFields(value)) return leaf(at, label + jsonOf(value))
  const members = Object.keys(value).sort()
  const children = members.map((name) => jsonOutline(value[name] as Value, `${jsonOf(name)}: `, at + stepText(name)))
  return { at, open: `${label}{`, children, close: '}' }
}

function xmlChildren(fields: Fields, names: string[], at: string): Outline[] {
  const countOf = nameCounter()
  return names.map((name) => {
    const [all, index] = [occurrencesOf(fields[name]), countOf(name)]
    return xmlElement(name, all[index] ?? '', at + stepText(name) + (all.length > 1 ? stepText(index) : ''))
  })
}

function xmlElement(name: string, value: Value, at: string): Outline {
  const fields: Fields = isFields(value) ? value : { '#text': value }
  const attributes = Object.keys(fields)
    .filter((key) => key.startsWith('@') || key === '#namespace')
    .sort()
    .map((key) => ` ${key === '#namespace' ? 'xmlns' : key.slice(1)}="${escapeAttribute(String(fields[key]))}"`)
  const texts = [fields['#text'] ?? ''].flat().map((text) => escapeText(String(text)))
  return branch(
    at,
    `<${name}${attributes.join('')}>`,
    texts,
    xmlChildren(fields, fields[SEQUENCE] ?? [], at),
    `</${name}>`,
  )
}
