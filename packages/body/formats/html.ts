import { isUtf8 } from 'node:buffer'
import { getBOMEncoding, normalizeEncoding } from '@exodus/bytes/encoding.js'
import { html as tags } from 'parse5'
import { unlessThrown } from '../../runtime/unless-thrown.js'
import type { BodyFormat, Content } from '../format.js'

/** The standard's scan stops at 1,024 bytes, but a browser that meets the tag later starts again. */
const CHARSET_WITHIN = 8192
const COMMENT_OR_META = /<!--.*?(?:-->|$)|<meta[\s/][^<>]*/gis
const CHARSET = /(?:^<meta[\s/]+|content\s*=\s*["']?[\w/]*;\s*|["']\s*)charset\s*=\s*["']?\s*([\w.:-]+)/i
/** Custom elements, and those of HTML for which the parser has no id. */
const OTHER_TAGS = /^[a-z]+-[a-z-]+$|^(?:abbr|audio|canvas|legend|mark|output|picture|progress|time|video)$/

/** A page has no paths but selectors, so it is not read as a value. See `compare/pages/` and `mask/page.ts`. */
export const html: BodyFormat = {
  types: /^text\/html$/,
  charsetIn(bytes) {
    if (getBOMEncoding(bytes)) return undefined
    for (const tag of bytes.toString('latin1', 0, CHARSET_WITHIN).match(COMMENT_OR_META) ?? []) {
      const label = tag.startsWith('<!') ? undefined : CHARSET.exec(tag)?.[1]?.toLowerCase()
      // A tag that can be read as ASCII is not in UTF-16, whatever it says.
      if (label) return normalizeEncoding(label)?.startsWith('utf-16') ? 'utf-8' : label
    }
    return undefined
  },
}

/** The text of a body that is a page or a part of one. */
export function pageTextOf(content: Content): string | undefined {
  const text = content.format === html && content.intact ? content.text() : undefined
  return text !== undefined && isPage(text) ? text : undefined
}

/** The same in UTF-8. Most pages are in it already, and show in their first tags that they are pages. */
export function pageBytesOf(content: Content): Buffer | undefined {
  const { format, intact, bytes, media } = content
  if (format !== html || !intact) return undefined
  const start = /^\s*<.*>/s.exec(bytes.toString('latin1', 0, 256))?.[0] ?? ''
  if (isPage(start) && (media.charset ?? html.charsetIn?.(bytes) ?? 'utf-8') === 'utf-8' && isUtf8(bytes)) return bytes
  const text = pageTextOf(content)
  return text === undefined ? undefined : Buffer.from(text)
}

/** Some servers label all they send as HTML. In their JSON, XML and plain text, spaces and letter case matter. */
function isPage(text: string): boolean {
  if (/^\s*["[{]/.test(text) && unlessThrown(() => JSON.parse(text.trim())) !== undefined) return false
  const first = /<([a-z][^\s/>]*)/i.exec(text)?.[1]?.toLowerCase()
  if (first === undefined) return false
  const isKnown = tags.getTagID(first) !== tags.TAG_ID.UNKNOWN || OTHER_TAGS.test(first)
  return (isKnown && !/^\s*<\?xml/.test(text)) || /<html[\s>]/i.test(text)
}
