import { decodeHTMLAttribute } from 'entities/decode'
import { nearDifference } from '../../body/text-pair.js'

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
const TAG_NAME = String.raw`[a-z][\w:-]*`

/** Bytes are made into strings in pieces, since one string of a large page would cost as much as scanning it. */
const WINDOW = 4096
const FEW = 256

const SPECIAL = `(?:${RAW}|${UNSURE}|svg|plaintext)${END_OF_NAME}`
/** The commonest tags are quicker to match by themselves. */
const COMMON_TAG = String.raw`/?(?:[a-z][a-z\d]?|div|span)(?: [a-z-]+="[^"]*")*>`
/** Text, and the tags that change nothing for the tokenizer. */
const ORDINARY = new RegExp(
  `(?:[^<]*<(?:${COMMON_TAG}|/(?!svg)${TAG_NAME}>|(?!${SPECIAL})${TAG_NAME}${ATTRIBUTES}))+|[^<]+`,
  'iy',
)
/** A comment, a document type, or a `<` that is only text. */
const NO_TAG = /<!--(?:-?>|.*?--!?>)|<(?:\?|!(?=d))[^>]*>|<(?=[^a-z/!?])/isy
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

/** True only if two pages in UTF-8 have one tree, but for tokens of the same shapes. */
export function differOnlyInTokens(ours: Buffer, theirs: Buffer, blanked: Blanked): boolean {
  let at = 0
  /** How much further on the candidate's page is. */
  let shift = 0
  let equalTo = nextDifference(ours, theirs, at, shift)
  let openDrawings = 0
  let isSure = true
  function skip(pattern: RegExp): string | undefined {
    const [found] = matchAt(pattern, ours, at, equalTo) ?? []
    at += found?.length ?? 0
    return found
  }

  while (equalTo < ours.length || ours.length + shift !== theirs.length) {
    ORDINARY.lastIndex = 0
    if (ORDINARY.test(ours.toString('latin1', at, Math.min(at + WINDOW, equalTo)))) {
      at += ORDINARY.lastIndex
      continue
    }
    const start = ours.toString('latin1', at, at + 2)
    if (!/^<[a-z]/i.test(start)) {
      const found = skip(start === '</' ? END_TAG : NO_TAG)
      if (found === undefined) return false
      if (openDrawings > 0 && /^<\/svg[\s>]/i.test(found)) openDrawings--
      continue
    }
    const [ourTag, name] = matchAt(START_TAG, ours, at, ours.length) ?? []
    const tag = name?.toLowerCase()
    if (!ourTag || !tag || tag === 'plaintext') return false
    if (at + ourTag.length > equalTo) {
      const [theirTag] = matchAt(START_TAG, theirs, at + shift, theirs.length) ?? []
      if (!theirTag || !tagsAgree(tag, ourTag, theirTag, blanked)) return false
      shift += theirTag.length - ourTag.length
      equalTo = nextDifference(ours, theirs, at + ourTag.length, shift)
    }
    at += ourTag.length

    if (tag === 'svg') openDrawings++
    if (IS_UNSURE.test(tag)) isSure = false
    const content = tag === 'script' && isSure && openDrawings === 0 ? SCRIPT : PLAIN_CONTENT.get(tag)
    if (content && skip(content) === undefined) return false
  }
  return true
}

/** Tries a pattern at `from`, on text with a character for each byte. Each pattern needs what ends its match. */
function matchAt(pattern: RegExp, bytes: Buffer, from: number, end: number): RegExpExecArray | null {
  for (let size = FEW; ; size *= 8) {
    pattern.lastIndex = 0
    const found = pattern.exec(bytes.toString('latin1', from, Math.min(from + size, end)))
    if (found || from + size >= end) return found
  }
}

/** Gives the position in `ours` at which it stops being equal to `theirs`, which is `shift` bytes further on. */
function nextDifference(ours: Buffer, theirs: Buffer, start: number, shift: number): number {
  const end = Math.min(ours.length, theirs.length - shift)
  let from = nearDifference(start, end, FEW, (a, b) => ours.compare(theirs, a + shift, b + shift, a, b) === 0)
  while (from < end && ours[from] === theirs[from + shift]) from++
  return from
}

function tagsAgree(tag: string, ours: string, theirs: string, blanked: Blanked): boolean {
  // The parser makes NUL and CR into other characters.
  if (/[\0\r]/.test(ours + theirs)) return false
  const [[a, ourFrame], [b, theirFrame]] = [attributesOf(ours), attributesOf(theirs)]
  if (ourFrame !== theirFrame) return false
  for (const [name, value] of a) {
    if (value !== b.get(name) && blanked(tag, a, name) !== blanked(tag, b, name)) return false
  }
  return true
}

/** A tag's attributes, and the tag without their values. Of two attributes with one name, the first counts. */
function attributesOf(tag: string): [attributes: Map<string, string>, frame: string] {
  const attributes = new Map<string, string>()
  let frame = ''
  let copied = 0
  for (let found = ATTRIBUTE.exec(tag); found; found = ATTRIBUTE.exec(tag)) {
    const name = (found[1] as string).toLowerCase()
    const value = found[2] ?? ''
    const written = value[0] === '"' || value[0] === "'" ? value.slice(1, -1) : value
    const text = /[&\x80-\xff]/.test(written) ? decodeHTMLAttribute(Buffer.from(written, 'latin1').toString()) : written
    if (!attributes.has(name)) attributes.set(name, text)
    frame += `${tag.slice(copied, found.index)} ${name}`
    copied = ATTRIBUTE.lastIndex
  }
  return [attributes, frame + tag.slice(copied)]
}
