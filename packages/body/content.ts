import { type HeaderList, headerValue, headerValues } from '../model/traffic/headers.js'
import { decompress } from './decompress.js'
import { decodeField, formFields, multipartParts, type Part } from './formats/form.js'
import { parseJson } from './formats/json.js'
import { xmlDocument, xmlValue } from './formats/xml.js'
import { type Media, mediaOf, textOf } from './media.js'
import { addOccurrence, newFields, type Value } from './value.js'

/** Multipart inside multipart is opened this many times; deeper parts are compared as they stand. */
export const MAX_PART_DEPTH = 4

/** A body without its content encoding. If that could not be undone, `bytes` are as they were sent. */
export interface Content {
  bytes: Buffer
  intact: boolean
  media: Media
}

export function contentOf({ headers, body }: { headers: HeaderList; body: Buffer }): Content {
  const bytes = decompress(body, headerValues(headers, 'content-encoding').join())
  return { bytes: bytes ?? body, intact: bytes !== undefined, media: mediaOf(headerValue(headers, 'content-type')) }
}

/** The structure that the media type promises, or undefined if it promises none or the body does not have it. */
export function structureOf({ bytes, media }: Content, depth = 0): Value | undefined {
  if (media.format === 'form') return formValue(bytes, media)
  if (media.format === 'multipart') return depth < MAX_PART_DEPTH ? multipartValue(bytes, media, depth) : undefined
  const text = media.format === 'json' || media.format === 'xml' ? textOf(bytes, media) : undefined
  if (text === undefined) return undefined
  if (media.format === 'json') return parseJson(text)
  const document = xmlDocument(text)
  return document && xmlValue(document)
}

function formValue(bytes: Buffer, { charset }: Media): Value | undefined {
  const fields = newFields()
  for (const [encodedName, value] of formFields(bytes.toString('latin1'))) {
    const name = decodeField(encodedName, charset)
    if (typeof name !== 'string') return undefined
    addOccurrence(fields, name, decodeField(value, charset))
  }
  return fields
}

function multipartValue(bytes: Buffer, { boundary }: Media, depth: number): Value | undefined {
  const parts = multipartParts(bytes, boundary)
  const fields = newFields()
  for (const part of parts ?? []) addOccurrence(fields, part.name, partValue(part, depth))
  return parts && fields
}

/** Whether a part is no more than a form field, and so is addressed without `.headers` and `.body`. */
export function isPlainField({ headers }: Part): boolean {
  return headers.length === 2 && /^form-data; *name=("[^"]*"|[^;]*)$/i.test(headers[1] as string)
}

function partValue(part: Part, depth: number): Value {
  const media = mediaOf(headerValue(part.headers, 'content-type'))
  const structure = structureOf({ bytes: part.body, intact: true, media }, depth + 1)
  const body = structure === undefined ? (textOf(part.body, media) ?? part.body) : structure
  if (isPlainField(part)) return body
  const headers = newFields()
  for (let i = 0; i < part.headers.length; i += 2) {
    const name = (part.headers[i] as string).toLowerCase()
    const value = part.headers[i + 1] as string
    if (name !== 'content-length')
      addOccurrence(headers, name, name === 'content-type' ? mediaOf(value).identity : value)
  }
  // Text that failed to parse must not equal a JSON string with the same characters.
  return { headers, body, ...(structure === undefined ? {} : { parsed: true }) }
}
