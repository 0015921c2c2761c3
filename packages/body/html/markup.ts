import { escapeAttribute, escapeText } from 'entities/escape'
import type { PageElement } from './page.js'

const VOID = /^(?:area|base|br|col|embed|frame|hr|img|input|link|meta|param|source|track|wbr)$/

/** Elements are written in one spelling, in which `<`, `>` and `"` appear only as markup. */
export function startTagOf({ tag, attributes }: PageElement): string {
  const written = [...attributes].map(([name, value]) => ` ${escaped(name)}="${escaped(value)}"`)
  return `<${escaped(tag)}${written.sort().join('')}>`
}

export function endTagOf({ tag }: PageElement): string {
  return VOID.test(tag) ? '' : `</${escaped(tag)}>`
}

export function markupOf(element: PageElement): string {
  return startTagOf(element) + contentMarkupOf(element, 0, element.elements.length) + endTagOf(element)
}

/** The children from one position up to another, with the texts before, between and after them. */
export function contentMarkupOf({ elements, texts }: PageElement, from: number, to: number): string {
  let markup = escapeText(texts[from] as string)
  for (let i = from; i < to; i++) markup += markupOf(elements[i] as PageElement) + escapeText(texts[i + 1] as string)
  return markup
}

function escaped(text: string): string {
  return escapeAttribute(text).replaceAll('<', '&lt;').replaceAll('>', '&gt;')
}
