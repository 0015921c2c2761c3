import { escapeAttribute, escapeText } from 'entities/escape'
import type { DefaultTreeAdapterTypes as Dom, Token } from 'parse5'
import type { PageElement } from '../body/html/page.js'

/** An attribute of an element, or else a text or a comment, and what is to be kept of it. */
export interface Piece {
  element: PageElement
  attribute?: string
  node?: Dom.Node
  real: string
  masked: string
}

/** How to treat what stands in the source but in no piece: names of tags and attributes, and all else. */
interface Rest {
  name(name: string): string
  hide(text: string): string
}

const RAW_TEXT = /^(?:script|style|xmp|iframe|noembed|noframes|plaintext)$/
const SKIPS_FIRST_LINE_BREAK = /^(?:pre|textarea|listing)$/
/** A text from its first character that is no space to its last. */
const WORDS = /[^ \t\n\r\f](?:.*[^ \t\n\r\f])?/s
const COMMENT = String.raw`<!--(?:-?>|[^]*?(?:--!?>|$))|<(?:\?|!(?!doctype))[^>]*>?`
const COMMENTS = new RegExp(COMMENT, 'gi')
/** A comment or the end of a tag, with the text after it; a document type; a tag's name; or an attribute. */
const LEFT_OVER = new RegExp(
  String.raw`(${COMMENT}|>)([^<]*)|<!doctype[^>]*|(<\/?)([^\s/>]+)|([^\s<>/=]+)(?:\s*=\s*("[^"]*"?|'[^']*'?|[^\s>]*))?`,
  'gi',
)
const END_TAGS = /<\/[a-z\d]+>/gi

/**
 * The source of a page with its masked pieces put in. All else keeps its spelling and its lines, which rules on the
 * text may depend on. Comments are dropped, and what the parser dropped is hidden.
 */
export function rewritten(source: string, pieces: Piece[], rest: Rest): string {
  const located = pieces.flatMap((piece) => {
    const at = locationOf(piece)
    return at ? [{ piece, from: at.startOffset, to: at.endOffset }] : []
  })
  let kept = ''
  let copied = 0
  let isInTag = false
  for (const { piece, from, to } of located.sort((a, b) => a.from - b.from)) {
    // The parser repeats some elements, and joins texts that stood apart.
    const written = from < copied ? undefined : spelled(piece, source.slice(from, to), rest)
    if (written === undefined) continue
    kept += leftOver(source.slice(copied, from), isInTag, rest) + written
    isInTag = piece.attribute !== undefined
    copied = to
  }
  return kept + leftOver(source.slice(copied), isInTag, rest)
}

function locationOf({ element, attribute, node }: Piece): Token.Location | null | undefined {
  if (attribute === undefined) return node?.sourceCodeLocation
  const attributes = (element.node as Dom.Element).sourceCodeLocation?.attrs ?? {}
  return Object.hasOwn(attributes, attribute.toLowerCase()) ? attributes[attribute.toLowerCase()] : undefined
}

/** Undefined for a text among whose parts the parser dropped something. */
function spelled({ element, attribute, node, real, masked }: Piece, written: string, rest: Rest): string | undefined {
  if (attribute !== undefined) {
    const name = rest.name(attribute)
    return masked === real && name === attribute ? written : `${name}="${escapeAttribute(masked)}"`
  }
  if (!node || !('value' in node)) return masked === real ? written : `<!--${masked.replaceAll('-->', '')} -->`
  const isHtml = (element.node as Dom.Element).namespaceURI?.endsWith('xhtml')
  // A string of JSON that was masked is written anew, and must not end its script.
  if (isHtml && RAW_TEXT.test(element.tag)) return masked === real ? written : masked.replace(/<\/(?=script)/gi, '<\\/')
  const isEscapable = isHtml && (element.tag === 'textarea' || element.tag === 'title')
  const bare = isEscapable ? '' : written.replace(COMMENTS, '')
  const between = bare.replace(END_TAGS, '')
  if (/<[a-z/]/i.test(between) || (real === '' && /[^\s\0]/.test(between) && !between.includes('&'))) return undefined
  if (masked === real && (isEscapable || bare === written)) return written
  const { value } = node
  const isFirst = SKIPS_FIRST_LINE_BREAK.test(element.tag) && node === (element.node as Dom.Element).childNodes[0]
  const text = masked === real ? value : element.keepsSpace ? masked : value.replace(WORDS, () => masked)
  return (isFirst && text.startsWith('\n') ? '\n' : '') + escapeText(text)
}

function leftOver(source: string, isInTag: boolean, { name, hide }: Rest): string {
  const kept = (isInTag ? source : `>${source}`).replace(
    LEFT_OVER,
    (whole, end?: string, text = '', open?: string, tag?: string, attribute?: string, value?: string) => {
      if (end?.startsWith('<![CDATA[')) return hide(whole)
      if (end) return (end === '>' ? end : '<!---->') + text.replaceAll('\0', '').replace(WORDS, hide)
      if (tag) return open + name(tag)
      if (!attribute) return whole
      return value === undefined ? name(attribute) : `${name(attribute)}="${hide(value.replace(/^["']|["']$/g, ''))}"`
    },
  )
  return isInTag ? kept : kept.slice(1)
}
