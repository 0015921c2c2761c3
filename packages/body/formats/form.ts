import { unescapeBuffer } from 'node:querystring'
import { type BodyFormat, type Editor, nameCounter } from '../format.js'
import { decodeText } from '../media.js'
import { addOccurrence, newFields } from '../value.js'

declare module 'node:querystring' {
  function unescapeBuffer(text: string, decodeSpaces: boolean): Buffer
}

export const form: BodyFormat = {
  types: /^application\/x-www-form-urlencoded$/,
  read({ bytes, media: { charset } }) {
    const fields = newFields()
    for (const [encodedName, value] of formFields(bytes.toString('latin1'))) {
      const name = decodeField(encodedName, charset)
      if (typeof name !== 'string') return undefined
      addOccurrence(fields, name, decodeField(value, charset))
    }
    return fields
  },
  print: ({ bytes, media }, editor) => editForm(bytes.toString('latin1'), editor, media.charset),
}

/** Undoes percent-encoding in a text of one character per byte. Bytes that are not text stay bytes. */
function decodeField(field: string, charset?: string): string | Buffer {
  const bytes = unescapeBuffer(field, true)
  return decodeText(bytes, charset) ?? bytes
}

/** The names and values of a form or a query, still encoded. */
function formFields(text: string): [name: string, value: string][] {
  return text
    .split('&')
    .filter(Boolean)
    .map((field) => {
      const equals = field.indexOf('=')
      return equals < 0 ? [field, ''] : [field.slice(0, equals), field.slice(equals + 1)]
    })
}

/** Edits a form or a query, given with one character per byte. Text in another charset comes out as UTF-8. */
export function editForm(text: string, editor: Editor, charset?: string): string {
  const countOf = nameCounter()
  const recoded = (piece: string): string => {
    const plain = /[\x80-\xff]|%[89a-f]/i.test(piece) ? decodeField(piece, charset) : undefined
    return typeof plain === 'string' ? encode(plain) : piece
  }
  const fields = formFields(text)
  const decoded = (piece: string): string => decodeField(piece, charset).toString()
  const whole = editor.among(() => fields.map(([name, value]) => [decoded(name), decoded(value)]))
  return fields
    .map(([encodedName, value]) => {
      const name = decoded(encodedName)
      const field = whole.parameter(name, countOf(name), value)
      return `${editEncoded(recoded(encodedName), editor, 'name')}=${editEncoded(recoded(value), field, 'text')}`
    })
    .join('&')
}

/** Edits a percent-encoded piece as it reads once decoded. A piece that is not changed keeps its spelling. */
export function editEncoded(piece: string, editor: Editor, as: 'name' | 'text'): string {
  const text = decodeField(piece, 'utf-8')
  if (typeof text !== 'string') return editor.bytes(text) ?? piece
  // A plus is a space, except where it is part of an address or starts a phone number.
  const meant = /@|%40|^\+\d/.test(piece) ? text.replace(/^ (?=\d)| (?=[\w.-]{1,64}@)/g, '+') : text
  const edited = editor[as](meant)
  return edited === meant ? piece : encode(edited)
}

function encode(text: string): string {
  return encodeURIComponent(Buffer.from(text).toString()).replace(/%5B([a-z-]+)%3A([a-z]+)%5D/g, '[$1:$2]')
}
