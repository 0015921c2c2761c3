import { contentOf } from '../../body/content.js'
import type { Content } from '../../body/format.js'
import { parseJson } from '../../body/formats/json.js'
import { partsOf } from '../../body/formats/multipart.js'
import { FULL_LIMITS } from '../../body/limits.js'
import { decodeText } from '../../body/media.js'
import { isFields, occurrencesOf, type Value } from '../../body/value.js'
import { type HeaderList, headerValue, headerValues } from '../../model/traffic/headers.js'

// Servers differ in how far they trust `Content-Type`, so a request is read in every way in which one of them might.

/** The fields of a query string, a form or a JSON object. Names are in lower case, and may repeat. */
export type Parameters = [name: string, value: unknown][]

export interface Readings {
  query: Parameters
  /** The query string, a form, and each JSON object that is a whole body, a field or a member of a batch. */
  sets: Parameters[]
  /** The bodies and parts that are not valid JSON. */
  texts: string[]
}

/** A request has a part that cannot be read, and so may hold anything. */
class Unreadable extends Error {}

/** A gateway inflates a body on the thread that serves clients. */
const COMPRESSED_LIMITS = { ...FULL_LIMITS, bytes: 4 * 2 ** 20 }
/** The fields whose text is JSON in a GraphQL request or a batch. */
const JSON_FIELD = /^(?:operations|extensions|batch|requests)$/

/** Reads a query string and a body, but for texts that `matters` rules out. Throws if it cannot read all of them. */
export function readingsOf(
  query: string,
  { headers, body }: { headers: HeaderList; body?: Buffer },
  matters: (text: string) => boolean,
): Readings {
  const readings: Readings = { query: [], sets: [], texts: [] }

  function addFields(fields: [string, string][]): void {
    readings.sets.push(
      fields.map(([typed, text]) => {
        const name = typed.trim().toLowerCase()
        const value = JSON_FIELD.test(name) && /^\s*[[{]/.test(text) ? parseJson(text.trim()) : text
        if (value === undefined) readings.texts.push(text)
        else if (name !== 'extensions') addJson(value)
        return [name, value]
      }),
    )
  }

  function addForm(text: string): void {
    // Older servers also split at a semicolon, so what follows one is read as a field too.
    const split = text.includes(';') ? text.replace(/(?:^|&)[^&;]*/g, '').replaceAll(';', '&') : ''
    addFields([...new URLSearchParams(text), ...new URLSearchParams(split)])
  }

  function addJson(value: Value): void {
    if (Array.isArray(value)) for (const item of value) addJson(item)
    if (!isFields(value)) return
    const parameters = Object.entries(value).flatMap(([name, all]) =>
      occurrencesOf(all).map((each): [string, Value] => [name.toLowerCase(), each]),
    )
    for (const parameter of parameters) {
      const [name, each] = parameter
      if (typeof each === 'string' && JSON_FIELD.test(name)) parameter[1] = parseJson(each) ?? each
      if (name !== 'extensions' && (JSON_FIELD.test(name) || name === '_json')) addJson(parameter[1])
    }
    readings.sets.push(parameters)
  }

  function addContent(content: Content, own: HeaderList): void {
    if (!content.intact || new Set(headerValues(own, 'content-type')).size > 1) throw new Unreadable()
    if (/^\s*multipart\//i.test(headerValue(own, 'content-type') ?? '')) {
      addParts(content)
      return
    }
    for (const text of textsOf(content).filter(matters)) {
      const json = parseJson(text)
      if (json === undefined || typeof json === 'string') readings.texts.push(json ?? text)
      else addJson(json)
      if (json === undefined || content.media.type.endsWith('urlencoded')) addForm(text)
    }
  }

  function addParts(content: Content): void {
    const parts = partsOf(content)
    if (!parts) throw new Unreadable()
    const fields: [string, string][] = []
    for (const { name, headers, body } of parts) {
      const isEncoded =
        /base64|quoted/i.test(headerValue(headers, 'content-transfer-encoding') ?? '') ||
        headerValue(headers, 'content-encoding') !== undefined ||
        /;\s*name\s*\*/i.test(headerValue(headers, 'content-disposition') ?? '')
      if (isEncoded) throw new Unreadable()
      const part = content.part(body, headers)
      if (name === 'part' || part.media.boundary) addContent(part, headers)
      else for (const text of textsOf(part)) fields.push([name, text])
    }
    addFields(fields)
  }

  if (query && matters(query)) addForm(query)
  readings.query = readings.sets.at(-1) ?? []
  if (body?.length) {
    const isCompressed = headerValue(headers, 'content-encoding') !== undefined
    addContent(contentOf({ headers, body }, isCompressed ? COMPRESSED_LIMITS : FULL_LIMITS), headers)
  }
  return readings
}

/** The text in its declared charset, and as UTF-8. Without its zero bytes, that also shows UTF-16 and UTF-32. */
function textsOf({ bytes, media: { charset } }: Content): string[] {
  const plain = bytes.toString().replaceAll('\0', '')
  const isUtf8 = charset === undefined || charset === 'utf-8' || charset === 'binary'
  if (!isUtf8 && decodeText(Buffer.alloc(0), charset) === undefined) throw new Unreadable()
  const declared = isUtf8 ? plain : (decodeText(bytes, charset) ?? plain)
  return (declared === plain ? [plain] : [declared, plain]).map((text) => text.replace(/^[\ufeff\ufffd]+/, ''))
}
