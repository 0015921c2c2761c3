import { MIMEType } from 'node:util'
import { getBOMEncoding, TextDecoder } from '@exodus/bytes/encoding.js'
import { LRUCache } from 'lru-cache'

/** A parsed `Content-Type`. */
export interface Media {
  /** Such as `application/json`. Empty if the header is missing or malformed. */
  type: string
  /** The type and its parameters in one spelling, without the two that only say how the content is packed. */
  identity: string
  charset?: string
  boundary?: string
}

/** Names that Java and Windows servers send, which the Encoding Standard lacks. */
const CHARSET_ALIASES = new Map([
  ['ms949', 'euc-kr'],
  ['cp949', 'euc-kr'],
  ['x-windows-949', 'euc-kr'],
  ['cp932', 'shift_jis'],
])
const parsed = new LRUCache<string, Media>({ max: 500, memoMethod: parseMedia })
const STRICTLY = { fatal: true, ignoreBOM: true }
/** Unlike some other decoders, this one keeps no state between texts. */
const UTF_8 = new TextDecoder('utf-8', STRICTLY)

export function mediaOf(contentType = ''): Media {
  return parsed.memo(contentType)
}

function parseMedia(contentType: string): Media {
  try {
    const { essence, params } = new MIMEType(contentType)
    const { charset, boundary, ...others } = Object.fromEntries(params)
    const parameters = Object.entries(others).map(([name, value]) => `${name}=${value}`)
    return {
      type: essence,
      identity: [essence, ...parameters.sort()].join('; '),
      charset: charset?.toLowerCase(),
      boundary,
    }
  } catch {
    return { type: '', identity: contentType }
  }
}

/** Undefined if the charset is unknown or a byte is not valid in it: two bad bytes must not become one U+FFFD. */
export function decodeText(bytes: Buffer, charset: string | undefined): string | undefined {
  const label = charset === undefined || charset === 'utf-16' ? (getBOMEncoding(bytes) ?? charset) : charset
  try {
    if (label === undefined || label === 'utf-8') return UTF_8.decode(bytes)
    return new TextDecoder(CHARSET_ALIASES.get(label) ?? label, STRICTLY).decode(bytes)
  } catch {
    return undefined
  }
}

/** A `Content-Type` for the same body once it has been printed. */
export function withUtf8(contentType: string): string {
  return `${contentType.replace(/; *charset=[^;]*/gi, '')}; charset=utf-8`
}
