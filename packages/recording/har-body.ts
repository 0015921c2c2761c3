import { z } from 'zod'
import { decompress } from '../body/decompress.js'
import { type HeaderList, headerValue, headerValues } from '../model/traffic/headers.js'
import { unlessThrown } from '../runtime/unless-thrown.js'
import { UnreadableError } from '../runtime/unreadable.js'
import { fromText, type Message, unpacked } from './decoded.js'
import { hasLength, restoredText } from './har-text.js'

/** Firefox keeps the first mebibyte of a body. Below that, sizes are too loosely written to prove a cut. */
const CUT_FROM_BYTES = 750_000
const CHUNK_LIST = /^\[(?:"[\w+/=]*"(?:,"[\w+/=]*")*)?\]$/
const HEX = /^[\da-f]*$/

const text = z.string().nullish()
/** The fields by which both a request and a response give a body. `_file` is Playwright's, `_isBinary` Polly.JS's. */
export const bodySchema = z.object({
  mimeType: text,
  text,
  encoding: text,
  _file: text,
  _isBinary: z.unknown().optional(),
})
export const paramSchema = z.object({ name: z.string(), value: text, fileName: text, contentType: text })
type Param = z.infer<typeof paramSchema>

/**
 * The body that an export spells out, or undefined if it was cut short or spoilt by being decoded. `stated` is its size
 * according to the export.
 */
export function bodyOf(body: z.infer<typeof bodySchema>, headers: HeaderList, stated: number): Message | undefined {
  const text = body.text ?? ''
  const size = sizeOf(headers, stated)
  const encoding = body._isBinary ? 'hex' : body.encoding?.toLowerCase()
  const packed = packedChunks(text, encoding, headers)
  if (packed) return { headers, body: packed }
  let message: Message | undefined
  // The first versions of Polly.JS do not mark hex.
  const isUnmarkedHex = text.length === 2 * size && hasLength(headers, size) && HEX.test(text)
  if (encoding === 'hex' || isUnmarkedHex) message = unpacked(headers, bytesOf(text, 'hex'))
  else if (encoding === 'base64') message = unpacked(headers, bytesOf(text, encoding))
  else message = restoredText(headers, text, size)
  const length = message?.body.length ?? 0
  return length >= CUT_FROM_BYTES && length < size ? undefined : message
}

/** The size of a body without its compression, or -1. Some exporters count characters, or compressed bytes. */
function sizeOf(headers: HeaderList, stated: number): number {
  const length = Number(headerValue(headers, 'content-length'))
  if (headerValue(headers, 'content-encoding') === undefined && length > 0) return length
  return stated > 0 && stated !== length ? stated : -1
}

function bytesOf(text: string, encoding: 'hex' | 'base64'): Buffer {
  const isValid = encoding === 'hex' ? HEX.test(text) && text.length % 2 === 0 : !/[^\w\s+/=-]/.test(text)
  if (!isValid) throw new UnreadableError(`a body is marked as ${encoding}, and is not`)
  return Buffer.from(text, encoding)
}

/** Polly.JS leaves a body compressed, and writes it as a JSON list of chunks in base64 or in hex. */
function packedChunks(text: string, encoding: string | undefined, headers: HeaderList): Buffer | undefined {
  const packing = headerValues(headers, 'content-encoding').join()
  if (!packing || !CHUNK_LIST.test(text)) return undefined
  const chunks: string[] = JSON.parse(text)
  const bytes = Buffer.concat(chunks.map((chunk) => Buffer.from(chunk, encoding === 'base64' ? encoding : 'hex')))
  // With no mark, the list may as well be the content itself.
  return encoding || unlessThrown(() => decompress(bytes, packing)?.length) ? bytes : undefined
}

/** A form that is given only by its fields. Undefined if it uploaded a file, whose content exports leave out. */
export function formOf(params: Param[], headers: HeaderList, stated: number): Message | undefined {
  const type = headerValue(headers, 'content-type') ?? ''
  if (!/^multipart\//i.test(type)) return fromText(headers, urlEncoded(params, sizeOf(headers, stated)))
  const boundary = /boundary="?([^";]+)/i.exec(type)?.[1]
  if (!boundary || params.some(({ fileName }) => fileName)) return undefined
  const parts = params.map(({ name, value, contentType }) => {
    const head = `Content-Disposition: form-data; name="${name.replace(/["\r\n]/g, encodeURIComponent)}"`
    return `--${boundary}\r\n${head}${contentType ? `\r\nContent-Type: ${contentType}` : ''}\r\n\r\n${value ?? ''}\r\n`
  })
  return fromText(headers, `${parts.join('')}--${boundary}--\r\n`)
}

/** Chrome gives the fields as they were sent, and others undo their escapes. The size tells which, or else the look. */
function urlEncoded(params: Param[], size: number): string {
  const pairs = params.map(({ name, value }): [string, string] => [name, value ?? ''])
  const escaped = new URLSearchParams(pairs).toString()
  const asGiven = pairs.map((pair) => pair.join('=')).join('&')
  const hasSeparator = pairs.some(([name, value]) => /[&=]/.test(name) || value.includes('&'))
  if (hasSeparator || /[^!-~]|%(?![\da-f]{2})/i.test(asGiven) || escaped.length === size) return escaped
  return asGiven.length === size || asGiven.includes('%') ? asGiven : escaped
}
