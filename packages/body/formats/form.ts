import { unescapeBuffer } from 'node:querystring'
import { type HeaderList, headerValue } from '../../model/traffic/headers.js'
import { decodeText } from '../media.js'

declare module 'node:querystring' {
  function unescapeBuffer(text: string, decodeSpaces: boolean): Buffer
}

export interface Part {
  /** The form field that it carries, or `part`. */
  name: string
  headers: HeaderList
  body: Buffer
}

/** Undoes percent-encoding in a text of one character per byte. Bytes that are not text stay bytes. */
export function decodeField(field: string, charset?: string): string | Buffer {
  const bytes = unescapeBuffer(field, true)
  return decodeText(bytes, charset) ?? bytes
}

/** The names and values of a form or a query, still encoded. */
export function formFields(form: string): [name: string, value: string][] {
  return form
    .split('&')
    .filter(Boolean)
    .map((field) => {
      const equals = field.indexOf('=')
      return equals < 0 ? [field, ''] : [field.slice(0, equals), field.slice(equals + 1)]
    })
}

/** The parts of a multipart body (RFC 2046 §5.1.1), or undefined if it is malformed or never closed. */
export function multipartParts(body: Buffer, boundary: string | undefined): Part[] | undefined {
  if (!boundary) return undefined
  const [, ...sections] = `\r\n${body.toString('latin1')}`.split(`\r\n--${boundary}`)
  if (!/^--\s*$/.test(sections.pop() ?? '')) return undefined
  const parts: Part[] = []
  for (const section of sections) {
    const gap = section.indexOf('\r\n\r\n')
    const [padding, ...lines] = section.slice(0, gap).split('\r\n')
    if (gap < 0 || padding?.trim() || lines.some((line) => !line.includes(':'))) return undefined
    const headers = lines.flatMap((line) => {
      const colon = line.indexOf(':')
      return [line.slice(0, colon), line.slice(colon + 1).trim()]
    })
    const [, quoted, bare] =
      /; *name=(?:"([^"]*)"|([^;]*))/i.exec(headerValue(headers, 'content-disposition') ?? '') ?? []
    const name = quoted ?? bare ?? 'part'
    parts.push({
      name: decodeText(Buffer.from(name, 'latin1'), 'utf-8') ?? name,
      headers,
      body: Buffer.from(section.slice(gap + 4), 'latin1'),
    })
  }
  return parts
}
