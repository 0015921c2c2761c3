import { type XmlElement, XmlText } from '@rgrove/parse-xml'
import type { Cursor } from '../../model/paths/cursor.js'
import { type Agrees, nameCounter } from '../format.js'
import type { Limits } from '../limits.js'
import { sticky, type TextPair } from '../text-pair.js'
import { EPILOG, EQUALS, FORBIDDEN, NAME, PROLOG, SPACE, XmlScanner } from './xml-scanner.js'
import { elementValue, isDeclaration, localName, prefixesIn, rootScope, type Scope, scopeIn } from './xml-value.js'

/** One pattern takes an element of up to so many levels, each with so many members. A larger one is taken in parts. */
const LEVELS = 4
const MEMBERS = 40

/** Text without the characters in `but`. The scanner has to check a character reference, so there is none. */
function textPattern(but: string): string {
  const plain = `[^<&${but}${FORBIDDEN}]*`
  return `${plain}(?:&(?:amp|lt|gt|quot|apos);${plain})*`
}

const TEXT = textPattern('\\]')
const ATTRIBUTE_VALUE = `(?:"${textPattern('"')}"|'${textPattern("'")}')`

function elementPattern(level: number): string {
  const repeated = String.raw`(?:${SPACE}+${NAME}${EQUALS}(?:"[^"]*"|'[^']*'))*${SPACE}+\k<attribute${level}>${EQUALS}`
  const attribute = `${SPACE}+(?!xml:space)(?<attribute${level}>${NAME})${EQUALS}${ATTRIBUTE_VALUE}(?!${repeated})`
  const children = level > 1 ? `(?:${elementPattern(level - 1)}${TEXT}){0,${MEMBERS}}` : ''
  const rest = String.raw`(?:/>|>${TEXT}${children}</\k<name${level}>>)`
  return `<(?<name${level}>${NAME})(?:(?=>)|(?!>)(?:${attribute}){0,${MEMBERS}}${SPACE}*)${rest}`
}

const NEXT_CHILD = sticky(TEXT + elementPattern(LEVELS))
const NEXT_NAME = new RegExp(`<(${NAME})`, 'g')

/** See `BodyFormat.skim`. Only attributes and elements without children may differ. */
export function skimXml<T>(texts: TextPair, limits: Limits, root: Cursor<T>, agrees: Agrees<T>): boolean {
  /** An element that differs, or that is too large for one pattern. `cursorOf` takes its local name. */
  function inParts(cursorOf: (name: string) => Cursor<T>, scope: Scope): boolean {
    const [ours, theirs] = [partAt(texts.ours, texts.at), partAt(texts.theirs, texts.theirAt)]
    if (!ours || !theirs || ours.isWhole !== theirs.isWhole || scope.depth + 1 + LEVELS > limits.depth) return false
    const { element } = ours
    if (element.name !== theirs.element.name || !(ours.isWhole || giveOneScope(element, theirs.element))) return false
    const cursor = cursorOf(localName(element.name))
    const isEqual = ours.end <= texts.equal.length
    if (!isEqual && !agrees(elementValue(element, scope), elementValue(theirs.element, scope), cursor)) return false
    texts.resume(ours.end, theirs.end)
    return ours.isWhole || children(element.name, cursor, scopeIn(element, prefixesIn(element, scope), scope, false))
  }

  function children(parent: string, cursor: Cursor<T>, scope: Scope): boolean {
    const countOf = nameCounter()
    /** Where the children stand that were passed over. Their names matter only if a later child differs. */
    const uncounted: number[] = []
    const cursorOf = (name: string): Cursor<T> => {
      for (const at of uncounted.splice(0)) {
        NEXT_NAME.lastIndex = at
        countOf(localName(NEXT_NAME.exec(texts.ours)?.[1] as string))
      }
      return cursor.child(name).occurrence(countOf(name))
    }
    for (;;) {
      for (let at = texts.at; texts.skip(NEXT_CHILD); at = texts.at) uncounted.push(at)
      const scanner = new XmlScanner(texts.equal, texts.at)
      if (scanner.characters() === undefined) return false
      const hasEnded = scanner.endTag(parent)
      texts.at = scanner.at
      if (hasEnded) return true
      if (!inParts(cursorOf, scope)) return false
    }
  }

  const rootOf = (name: string): Cursor<T> => root.child(name).occurrence(0)
  return texts.skip(PROLOG) && inParts(rootOf, rootScope(limits)) && texts.skip(EPILOG) && texts.isDone()
}

/** A whole element if it has no children, or else its start tag. */
function partAt(text: string, at: number): { element: XmlElement; isWhole: boolean; end: number } | undefined {
  const scanner = new XmlScanner(text, at)
  const element = scanner.startTag()
  const end = scanner.at
  if (!element || scanner.wasEmpty) return element && { element, isWhole: true, end }
  const characters = scanner.characters()
  if (characters === undefined) return undefined
  if (!scanner.endTag(element.name)) return { element, isWhole: false, end }
  element.children.push(new XmlText(characters))
  return { element, isWhole: true, end: scanner.at }
}

/** Whether the same bytes mean the same inside both elements. */
function giveOneScope({ attributes: ours }: XmlElement, { attributes: theirs }: XmlElement): boolean {
  return [...Object.keys(ours), ...Object.keys(theirs)].every(
    (name) => !(isDeclaration(name) || name === 'xml:space') || ours[name] === theirs[name],
  )
}
