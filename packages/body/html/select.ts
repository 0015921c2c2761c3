import { compile, type Options } from 'css-select'
import { LRUCache } from 'lru-cache'
import nthCheck from 'nth-check'
import { type PagePath, parseCss, splitSelector } from '../../model/paths/selector.js'
import { collapsed, type PageElement } from './page.js'
import { isImplied } from './places.js'

type Settings = Options<PageElement, PageElement>

export interface PageSelector extends PagePath {
  matches(element: PageElement): boolean
}

const formulas = new LRUCache<string, (index: number) => boolean>({ max: 1000, memoMethod: (text) => nthCheck(text) })
const isNth = (index: number, formula?: string | null): boolean => formulas.memo(formula ?? '1')(index)
const fromEnd = ({ parent, index }: PageElement): number => (parent?.elements.length ?? 1) - 1 - index

/** The library would count the siblings anew for each row of a table. */
const pseudos: Settings['pseudos'] = {
  'first-child': ({ index }) => index === 0,
  'last-child': (element) => fromEnd(element) === 0,
  'first-of-type': ({ indexOfType }) => indexOfType === 0,
  'nth-child': ({ index }, formula) => isNth(index, formula),
  'nth-last-child': (element, formula) => isNth(fromEnd(element), formula),
  'nth-of-type': ({ indexOfType }, formula) => isNth(indexOfType, formula),
}

const adapter: NonNullable<Settings['adapter']> = {
  isTag: (node): node is PageElement => node.parent !== undefined,
  getName: ({ tag }) => tag.toLowerCase(),
  getAttributeValue: ({ attributes }, name) => attributes.get(name),
  hasAttrib: ({ attributes }, name) => attributes.has(name),
  getChildren: ({ elements }) => elements,
  getParent: ({ parent }) => parent ?? null,
  getSiblings: (node) => node.parent?.elements ?? [node],
  prevElementSibling: ({ parent, index }) => parent?.elements[index - 1] ?? null,
  getText: (node) => collapsed(textOf(node)),
  removeSubsets: (nodes) => nodes,
}
const pastImplied: typeof adapter = {
  ...adapter,
  getParent: ({ parent }) => (parent && isImplied(parent) ? parent.parent : parent) ?? null,
}

/** A row is a child of its `tbody`, and of its table too, as places have it. */
export function compileSelector(at: string): PageSelector {
  const path = splitSelector(at)
  const tests = [adapter, pastImplied].map((each) => compile(parseCss(path.css), { adapter: each, pseudos }))
  return { ...path, matches: (element) => tests.some((test) => test(element)) }
}

/** Whether a selector that matches an element names this attribute of it or, given none, its text. */
export function namesPart(selector: PageSelector, { tag }: PageElement, attribute: string | undefined): boolean {
  if (selector.attribute !== undefined) return selector.attribute.toLowerCase() === attribute?.toLowerCase()
  return attribute === undefined || attribute === valueAttributeOf(tag)
}

/** The attribute that holds what other elements have as their text. */
export function valueAttributeOf(tag: string): string | undefined {
  return tag === 'input' ? 'value' : tag === 'meta' ? 'content' : undefined
}

function textOf({ texts, elements }: PageElement): string {
  return texts[0] + elements.map((child, i) => textOf(child) + texts[i + 1]).join('')
}
