import type { DefaultTreeAdapterTypes as Dom } from 'parse5'
import { wordSet } from '../../runtime/word-set.js'
import { checkDepth, FULL_LIMITS, type Limits } from '../limits.js'
import { unindented } from './code.js'
import { parseHtml } from './parse.js'

/** An element in one spelling, so that two pages that a browser shows alike have equal trees. */
export interface PageElement {
  /** `ROOT` for the page itself, and `COMMENT` for a comment that counts. */
  tag: string
  attributes: Map<string, string>
  elements: PageElement[]
  /** The text before each child element, and after the last. */
  texts: string[]
  /** Whether its spaces are shown as they are written. */
  keepsSpace: boolean
  parent?: PageElement
  /** Its position among its parent's elements, and among those of its own tag. */
  index: number
  indexOfType: number
  /** As the parser gave it. */
  node: Dom.Node
}

const ROOT = '#document'
export const COMMENT = '#comment'
/** The `html` element holds the document type as an attribute. The parser gives no other one in capitals. */
const DOCTYPE = 'DOCTYPE'

/** Space beside these is not shown (HTML Standard, "Rendering"). */
const BLOCKS =
  wordSet(`address article aside blockquote body br caption center col colgroup dd details dialog dir div dl dt
  fieldset figcaption figure footer form frame frameset h1 h2 h3 h4 h5 h6 head header hgroup hr html legend li listing main
  menu nav ol optgroup option p plaintext pre search section summary table tbody td tfoot th thead tr ul xmp`)
/** These stand in a line as a word does, and space at their inner edges is not shown. */
const BOXES = wordSet('audio button canvas iframe marquee math meter object progress select svg textarea video')
/** These take no room, so a space before one is the same as a space after it. */
const UNSEEN = wordSet(`area base datalist link meta param script source style template title track ${COMMENT}`)
const PREFORMATTED = wordSet('pre textarea listing plaintext xmp script style')
const KEEPS_SPACE = /white-space(?:-collapse)?\s*:\s*(?:pre|break-spaces)/i
const IN_SVG_TEXT = wordSet('tspan textPath a')
const BOOLEANS =
  wordSet(`allowfullscreen async autofocus autoplay checked controls default defer disabled formnovalidate
  hidden inert ismap itemscope loop multiple muted nomodule noshade novalidate nowrap open playsinline readonly required
  reversed selected`)
const SPACES = /[ \t\n\r\f]+/g

/** What parts two things in the flow of text. Of several gaps in a row, the widest counts. */
const [NO_GAP, SPACE, LINE_BREAK] = [0, 1, 2]
type Edges = [before: number, after: number]

/** Throws the error of `limits` if the page is past them. With `located`, its nodes know their place in the text. */
export function readPage(text: string, limits = FULL_LIMITS, located = false): PageElement {
  const root = elementOf(parseHtml(text, limits, located), ROOT)
  fill(root, 0, limits)
  const doctype = childNodesOf(root).find((node) => 'publicId' in node)
  const declared = doctype && [doctype.name, doctype.publicId, doctype.systemId].join(' ').trim()
  if (declared !== undefined) root.elements.find(({ tag }) => tag === 'html')?.attributes.set(DOCTYPE, declared)
  return root
}

export function childNodesOf({ node }: PageElement): Dom.ChildNode[] {
  return 'content' in node ? node.content.childNodes : 'childNodes' in node ? node.childNodes : []
}

export function isBlock({ tag, node, parent }: PageElement): boolean {
  const isDrawn = 'namespaceURI' in node && node.namespaceURI.endsWith('svg')
  return isDrawn ? tag !== 'svg' && !(IN_SVG_TEXT.has(tag) && parent?.tag !== 'svg') : BLOCKS.has(tag)
}

/** Whether the element holds any text of its own, other than the spaces between its children. */
export function hasText({ texts }: PageElement): boolean {
  return texts.some((text) => text !== '' && text !== ' ')
}

/** A text with its spaces collapsed, and none at its ends. */
export function collapsed(text: string): string {
  return text.replace(SPACES, ' ').replace(/^ | $/g, '')
}

function elementOf(node: Dom.Node, tag: string, parent?: PageElement): PageElement {
  const attributes = new Map<string, string>()
  for (const attribute of 'attrs' in node ? node.attrs : []) {
    const name = attribute.prefix ? `${attribute.prefix}:${attribute.name}` : attribute.name
    const { value } = attribute
    if (name !== 'class') attributes.set(name, BOOLEANS.has(name) && value.toLowerCase() === name ? '' : value)
    else if (collapsed(value)) attributes.set(name, [...new Set(collapsed(value).split(' '))].sort().join(' '))
  }
  const texts = ['data' in node ? collapsed(node.data) : '']
  const keepsSpace = parent?.keepsSpace || PREFORMATTED.has(tag) || KEEPS_SPACE.test(attributes.get('style') ?? '')
  return {
    tag,
    attributes,
    elements: [],
    texts,
    keepsSpace,
    parent,
    index: parent?.elements.length ?? 0,
    indexOfType: 0,
    node,
  }
}

/** Like the charset of `Content-Type`, this only says how the page is packed. */
function declaresCharset({ tag, attributes }: PageElement): boolean {
  if (tag !== 'meta') return false
  if (attributes.has('charset')) return attributes.size === 1
  return (
    attributes.size === 2 && attributes.has('content') && /^content-type$/i.test(attributes.get('http-equiv') ?? '')
  )
}

/**
 * Adds the children of an element, with the spaces that a browser would show. A space at the element's edge is left
 * out and given to the caller instead, so that `<b>a </b>b` reads as `<b>a</b> b`.
 */
function fill(element: PageElement, depth: number, limits: Limits): Edges {
  checkDepth(depth, limits)
  const { tag, elements, texts, keepsSpace } = element
  let counts: Map<string, number> | undefined
  let before: number | undefined
  let gap = NO_GAP
  function show(text: string, [gapBefore, gapAfter]: Edges): void {
    gap = Math.max(gap, gapBefore)
    texts[elements.length] += before !== undefined && gap === SPACE ? ` ${text}` : text
    before ??= gap
    gap = gapAfter
  }

  for (const node of childNodesOf(element)) {
    if ('value' in node) {
      const words = keepsSpace ? node.value : collapsed(node.value)
      const gapAt = (at: number): number => (node.value.at(at) === words.at(at) ? NO_GAP : SPACE)
      if (words) show(words, [gapAt(0), gapAt(-1)])
      else gap = Math.max(gap, SPACE)
    } else if (!('publicId' in node)) {
      const child = elementOf(node, 'tagName' in node ? node.tagName : COMMENT, element)
      if (declaresCharset(child)) continue
      const edges = fill(child, depth + 1, limits)
      if (isBlock(child)) show('', [LINE_BREAK, LINE_BREAK])
      else if (!isUnseen(child)) show('', BOXES.has(child.tag) ? [NO_GAP, NO_GAP] : edges)
      counts ??= new Map()
      child.indexOfType = counts.get(child.tag) ?? 0
      counts.set(child.tag, child.indexOfType + 1)
      texts[elements.push(child)] = ''
    }
  }
  if (tag === 'script' || tag === 'style') texts[0] = unindented(texts[0] as string, element.attributes.get('type'))
  return [before ?? gap, gap]
}

function isUnseen({ tag, attributes }: PageElement): boolean {
  return UNSEEN.has(tag) || isHiddenField(tag, attributes)
}

export function isHiddenField(tag: string, attributes: Map<string, string>): boolean {
  return tag === 'input' && attributes.get('type')?.toLowerCase() === 'hidden'
}
