import { type HeaderList, headerValue, headerValues } from '../model/traffic/headers.js'
import { decompress } from './decompress.js'
import type { BodyFormat, Content, Editor } from './format.js'
import { csv } from './formats/csv.js'
import { form } from './formats/form.js'
import { html } from './formats/html.js'
import { json } from './formats/json.js'
import { multipart } from './formats/multipart.js'
import { ndjson } from './formats/ndjson.js'
import { xml } from './formats/xml.js'
import { FULL_LIMITS, type Limits } from './limits.js'
import { decodeText, type Media, mediaOf } from './media.js'

const plainText: BodyFormat = { types: /^text\/|script$|json|yaml$/ }

/** Every body format. The first whose `types` fit a media type is its format. */
export const FORMATS: BodyFormat[] = [ndjson, csv, json, xml, html, form, multipart, plainText]

export function formatOf({ type }: Media): BodyFormat | undefined {
  return FORMATS.find(({ types }) => types.test(type))
}

/** Decompresses the body of a request or a response. Throws the error of `limits` if it is past them. */
export function contentOf({ headers, body }: { headers: HeaderList; body: Buffer }, limits = FULL_LIMITS): Content {
  const bytes = decompress(body, headerValues(headers, 'content-encoding').join(), limits)
  return { ...open(bytes ?? body, headers, limits, 0), intact: bytes !== undefined }
}

/** The body as the first format that can read it prints it, or undefined if it has no structure. */
export function printed(content: Content, editor: Editor): string | undefined {
  for (const format of FORMATS) {
    const text = format === content.format || format.sniffed ? format.print?.(content, editor) : undefined
    if (text !== undefined) return text
  }
  return undefined
}

function open(bytes: Buffer, headers: HeaderList, limits: Limits, nesting: number): Content {
  const media = mediaOf(headerValue(headers, 'content-type'))
  const format = formatOf(media)
  let text: string | undefined
  const content: Content = {
    bytes,
    intact: true,
    media,
    format,
    limits,
    nesting,
    text: () => (text ??= textOf(content)),
    structure: () => format?.read?.(content),
    part: (inner, innerHeaders) => open(inner, innerHeaders, limits, nesting + 1),
  }
  return content
}

function textOf({ bytes, media, format }: Content): string | undefined {
  const text = format?.binary ? undefined : decodeText(bytes, media.charset ?? format?.charsetIn?.(bytes))
  if (format?.ignoresBom && text?.startsWith('\ufeff')) return text.slice(1)
  // Some servers put a charset on every type, and every byte is valid in some charsets.
  return !format && text !== undefined && /[^\P{Cc}\t\n\r]/u.test(text) ? undefined : text
}
