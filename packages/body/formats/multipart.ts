import { type HeaderList, headerValue } from '../../model/traffic/headers.js'
import { type BodyFormat, type Content, type Editor, nameCounter } from '../format.js'
import { decodeText, mediaOf, withUtf8 } from '../media.js'
import { addOccurrence, newFields, type Value } from '../value.js'

/** Multipart inside multipart is opened this many times; deeper parts are compared as they stand. */
const MAX_NESTING = 4

export interface Part {
  /** The form field that it carries, or `part`. */
  name: string
  headers: HeaderList
  body: Buffer
}

export const multipart: BodyFormat = {
  types: /^multipart\//,
  binary: true,
  read(content) {
    const parts = partsOf(content)
    const fields = newFields()
    for (const part of parts ?? []) addOccurrence(fields, part.name, partValue(part, content))
    return parts && fields
  },
  print(content, editor) {
    const delimiter = `--${content.media.boundary}`
    const countOf = nameCounter()
    const parts = partsOf(content)
    const whole = editor.among(() => parts?.map(({ name, body }) => [name, body.toString('utf8', 0, 200)]) ?? [])
    const sections = parts?.map(
      (part) => `${delimiter}\r\n${printPart(part, content, whole.member(part.name, countOf(part.name)))}\r\n`,
    )
    return sections && `${sections.join('')}${delimiter}--\r\n`
  },
}

/** The parts of a multipart body (RFC 2046 §5.1.1), or undefined if it is malformed or never closed. */
export function partsOf({ bytes, media: { boundary }, nesting }: Content): Part[] | undefined {
  if (!boundary || nesting >= MAX_NESTING) return undefined
  const [, ...sections] = `\r\n${bytes.toString('latin1')}`.split(`\r\n--${boundary}`)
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

/** Whether a part is no more than a form field, and so is addressed without `.headers` and `.body`. */
function isPlainField({ headers }: Part): boolean {
  return headers.length === 2 && /^form-data; *name=("[^"]*"|[^;]*)$/i.test(headers[1] as string)
}

function partValue(part: Part, outer: Content): Value {
  const content = outer.part(part.body, part.headers)
  const structure = content.structure()
  const body = structure === undefined ? (content.text() ?? part.body) : structure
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

function printPart(part: Part, outer: Content, editor: Editor): string {
  const content = outer.part(part.body, part.headers)
  const head = editor
    .headers(part.headers)
    .map((text, i, all) => {
      if (i % 2 === 0) return `${text}: `
      return `${content.media.charset && all[i - 1]?.toLowerCase() === 'content-type' ? withUtf8(text) : text}\r\n`
    })
    .join('')
  const isEncoded = /base64|quoted/i.test(headerValue(part.headers, 'content-transfer-encoding') ?? '')
  const body = (isPlainField(part) ? editor : editor.member('body')).body({ ...content, intact: !isEncoded })
  return `${Buffer.from(head, 'latin1')}\r\n${body}`
}
