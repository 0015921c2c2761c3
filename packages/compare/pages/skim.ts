import { decodeHTMLAttribute } from 'entities/decode'
import { sticky, type TextPair } from '../../body/text-pair.js'

// Two pages that differ only in tokens need no parser. This scanner follows the tokenizer of the HTML Standard (§13.2.5)
// as far as the last difference, to be sure that each one is in a start tag. It gives up at all that is unusual.

/** An attribute's value with its tokens replaced by their shapes. */
export type Blanked = (tag: string, attributes: Map<string, string>, name: string) => string

const SPACE = String.raw`[ \t\n\r\f]`
const END_OF_NAME = String.raw`(?=[ \t\n\r\f/>])`
const NAME = String.raw`[\w:.@#*$()[\]-]+`
const VALUE = String.raw`"[^"]*"|'[^']*'|[^ \t\n\r\f"'>][^ \t\n\r\f>]*(?=[ \t\n\r\f>])`
const ATTRIBUTES = `(?:${SPACE}+${NAME}(?:${SPACE}*=${SPACE}*(?:${VALUE}))?)*${SPACE}*/?>`
/** Their content is text, or is markup in SVG. */
const RAW = 'script|style|textarea|title|xmp|iframe|noembed|noframes'
/** After one of these it takes the parser to tell whether `<script>` starts a script. */
const UNSURE = 'math|foreignobject|desc|frameset|col'
const SPECIAL = `(?:${RAW}|${UNSURE}|svg|plaintext)${END_OF_NAME}`
const TAG_NAME = String.raw`[a-z][\w:-]*`

/** Text and ordinary tags. The bound keeps the pattern's own stack small. */
const ORDINARY = new RegExp(
  `(?:[^<]*<(?:/(?!svg)${TAG_NAME}>|(?!${SPECIAL})${TAG_NAME}(?:>|${ATTRIBUTES}))){1,500}`,
  'iy',
)
const TEXT = sticky('[^<]+|<(?=[^a-zA-Z/!?])')
const COMMENT = sticky(String.raw`<!--(?:-?>|[^]*?--!?>)|<(?:\?|!(?=[dD]))[^>]*>`)
const END_TAG = new RegExp(`</${TAG_NAME}${SPACE}*>`, 'iy')
const START_TAG = new RegExp(`<(${TAG_NAME})${ATTRIBUTES}`, 'iy')
const ATTRIBUTE = new RegExp(`${SPACE}(${NAME})(?:${SPACE}*=${SPACE}*(${VALUE}))?`, 'g')
const IS_UNSURE = new RegExp(`^(?:${UNSURE})$`)
/** For each raw tag, what leads up to its end tag. That holds no markup, so it ends there even if it is not raw. */
const PLAIN_CONTENT = new Map(
  RAW.split('|').map((tag) => [tag, new RegExp(`[^<]*(?:<(?![a-z/!?])[^<]*)*(?=</${tag}${END_OF_NAME})`, 'iy')]),
)
const END_OF_SCRIPT = `/script${END_OF_NAME}`
/** A script that holds both `<!--` and `<script` may go on past its end tag. */
const SCRIPT = new RegExp(
  ['!--', 'script'].map((barred) => `[^<]*(?:<(?!${END_OF_SCRIPT}|${barred})[^<]*)*(?=<${END_OF_SCRIPT})`).join('|'),
  'iy',
)

/** True only if both pages have one tree, but for tokens of the same shapes. */
export function differOnlyInTokens(pair: TextPair, blanked: Blanked): boolean {
  let openDrawings = 0
  let isSure = true
  while (pair.equal.length < pair.ours.length || pair.ours.length - pair.at !== pair.theirs.length - pair.theirAt) {
    if (pair.skip(ORDINARY) || pair.skip(TEXT) || pair.skip(COMMENT)) continue
    const from = pair.at
    if (pair.skip(END_TAG)) {
      if (openDrawings > 0 && /^<\/svg[\s>]/i.test(pair.ours.slice(from, pair.at))) openDrawings--
      continue
    }
    const [ours, name] = matchAt(pair.ours, from) ?? []
    const [theirs, theirName] = matchAt(pair.theirs, pair.theirAt) ?? []
    const tag = name?.toLowerCase()
    if (!ours || !theirs || !tag || name !== theirName || tag === 'plaintext') return false
    if (ours !== theirs && !tagsAgree(tag, ours, theirs, blanked)) return false
    pair.resume(from + ours.length, pair.theirAt + theirs.length)

    if (tag === 'svg') openDrawings++
    if (IS_UNSURE.test(tag)) isSure = false
    const content = tag === 'script' && isSure && openDrawings === 0 ? SCRIPT : PLAIN_CONTENT.get(tag)
    if (content && !pair.skip(content)) return false
  }
  return true
}

function matchAt(text: string, at: number): RegExpExecArray | null {
  START_TAG.lastIndex = at
  return START_TAG.exec(text)
}

function tagsAgree(tag: string, ours: string, theirs: string, blanked: Blanked): boolean {
  // The parser makes NUL and CR into other characters, and heeds the slash of `/>` in SVG.
  if (/[\0\r]/.test(ours + theirs) || ours.replace(ATTRIBUTE, ' $1') !== theirs.replace(ATTRIBUTE, ' $1')) return false
  const [a, b] = [attributesOf(ours), attributesOf(theirs)]
  for (const [name, value] of a) {
    if (value !== b.get(name) && blanked(tag, a, name) !== blanked(tag, b, name)) return false
  }
  return true
}

/** Of two attributes with one name, the first counts. */
function attributesOf(tag: string): Map<string, string> {
  const attributes = new Map<string, string>()
  for (const [, name = '', value = ''] of tag.matchAll(ATTRIBUTE)) {
    const written = /^["']/.test(value) ? value.slice(1, -1) : value
    if (!attributes.has(name.toLowerCase())) attributes.set(name.toLowerCase(), decodeHTMLAttribute(written))
  }
  return attributes
}
