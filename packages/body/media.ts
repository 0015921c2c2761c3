import { MIMEType } from 'node:util'
import { getBOMEncoding, TextDecoder } from '@exodus/bytes/encoding.js'

export interface Media {
  format: 'json' | 'xml' | 'form' | 'multipart' | 'text' | 'other'
  /** The type and its parameters in one spelling, without the two that only say how the content is packed. */
  identity: string
  charset?: string
  boundary?: string
}

const FORMATS: [RegExp, Media['format']][] = [
  [/[/+]json$/, 'json'],
  [/[/+]xml$/, 'xml'],
  [/^application\/x-www-form-urlencoded$/, 'form'],
  [/^multipart\//, 'multipart'],
  [/^text\/|script$|json|csv$|yaml$/, 'text'],
]
/** Names that Java and Windows servers send, which the Encoding Standard lacks. */
const CHARSET_ALIASES = new Map([
  ['ms949', 'euc-kr'],
  ['cp949', 'euc-kr'],
  ['x-windows-949', 'euc-kr'],
  ['cp932', 'shift_jis'],
])
const MAX_REMEMBERED = 500
const remembered = new Map<string, Media>()

export function mediaOf(contentType = ''): Media {
  let media = remembered.get(contentType)
  if (!media) {
    if (remembered.size >= MAX_REMEMBERED) remembered.clear()
    media = parseMedia(contentType)
    remembered.set(contentType, media)
  }
  return media
}

function parseMedia(contentType: string): Media {
  try {
    const { essence, params } = new MIMEType(contentType)
    const { charset, boundary, ...others } = Object.fromEntries(params)
    const parameters = Object.entries(others).map(([name, value]) => `${name}=${value}`)
    const format = FORMATS.find(([pattern]) => pattern.test(essence))?.[1] ?? 'other'
    return { format, identity: [essence, ...parameters.sort()].join('; '), charset: charset?.toLowerCase(), boundary }
  } catch {
    return { format: 'other', identity: contentType }
  }
}

/** Undefined if the charset is unknown or a byte is not valid in it: two bad bytes must not become one U+FFFD. */
export function decodeText(bytes: Buffer, charset: string | undefined): string | undefined {
  const label = charset === undefined || charset === 'utf-16' ? (getBOMEncoding(bytes) ?? charset) : charset
  try {
    return new TextDecoder(CHARSET_ALIASES.get(label ?? '') ?? label, { fatal: true, ignoreBOM: true }).decode(bytes)
  } catch {
    return undefined
  }
}

/** The text of a body, or undefined if it is binary. */
export function textOf(bytes: Buffer, { format, charset }: Media): string | undefined {
  const prolog = format === 'xml' ? bytes.toString('latin1', 0, 200) : ''
  const text = decodeText(bytes, charset ?? /^<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)/.exec(prolog)?.[1]?.toLowerCase())
  if (format === 'json' || format === 'xml') return text?.startsWith('\ufeff') ? text.slice(1) : text
  // Some servers put a charset on every type, and every byte is valid in some charsets.
  return format === 'other' && text !== undefined && /[^\P{Cc}\t\n\r]/u.test(text) ? undefined : text
}
