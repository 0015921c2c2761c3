import { z } from 'zod'
import { formatOf } from '../body/content.js'
import { mediaOf } from '../body/media.js'
import { NO_BYTES } from '../http/message.js'
import { type HeaderList, withoutHeaders } from '../model/traffic/headers.js'
import { originForm } from '../model/traffic/origin.js'
import { UnreadableError } from '../runtime/unreadable.js'
import { parseOrExplain, placeOf } from '../runtime/usage-error.js'

// JSON formats hold text where the wire had bytes. These functions lead back.

export interface Message {
  headers: HeaderList
  body: Buffer
}

const utf8 = new TextDecoder('utf-8', { fatal: true })
const PACKING = /^content-(?:length|encoding)$/

/** Loggers often write a number as text. */
export const numberSchema = z.union(
  [
    z.number(),
    z
      .string()
      .regex(/^-?\d+(?:\.\d+)?$/)
      .transform(Number),
  ],
  'must be a number',
)

export function parseRecord<T extends z.ZodType>(schema: T, record: Buffer): z.output<T> {
  let json: unknown
  try {
    json = JSON.parse(utf8.decode(record))
  } catch {
    throw new UnreadableError('not JSON in UTF-8')
  }
  try {
    // A path into the headers holds their names, which come from the record.
    return parseOrExplain(
      schema,
      json,
      (path) => placeOf(path[1] === 'headers' ? path.slice(0, 2) : path) || 'the record',
    )
  } catch (error) {
    throw new UnreadableError((error as Error).message)
  }
}

/** The path and query of a URL, with the escapes that it lacks. */
export function targetOf(url: string, encoding: 'utf8' | 'latin1' = 'utf8'): string {
  return originForm(url.replace(/#.*/, '')).replace(/[^!-~]+/gu, (text) => escapeBytes(Buffer.from(text, encoding)))
}

export function escapeBytes(bytes: Buffer): string {
  return bytes.toString('hex').toUpperCase().replace(/../g, '%$&')
}

/** The `host[:port]` of an absolute URL, in lower case and without a default port. */
export function hostOf(url: string): string | undefined {
  const host = /^[a-z][a-z\d+.-]*:\/\/(?:[^/?#]*@)?([^/?#]+)/i.exec(url)?.[1]
  return host && bareHost(host)
}

export function bareHost(host: string): string {
  return host.toLowerCase().replace(/:(?:80|443)$/, '')
}

/** A header's text as its UTF-8 bytes, one character for each. */
export function wireText(text: string): string {
  return /[^\t -~]/.test(text) ? Buffer.from(text).toString('latin1') : text
}

/** A message whose body has been decompressed, so that the headers about its packing no longer hold. */
export function unpacked(headers: HeaderList, body: Buffer): Message {
  return { headers: body.length ? withoutHeaders(headers, (name) => PACKING.test(name)) : headers, body }
}

/** A message whose body has been decompressed and decoded, so that its charset no longer holds either. */
export function fromText(headers: HeaderList, text: string): Message {
  if (!text) return { headers, body: NO_BYTES }
  const body = Buffer.from(text)
  const relabelled = headers.map((value, i) => {
    if (i % 2 === 0 || headers[i - 1]?.toLowerCase() !== 'content-type') return value
    if (/charset=/i.test(value)) return value.replace(/charset=(?!utf-8\b)[^;]*/i, 'charset=utf-8')
    const declared = formatOf(mediaOf(value))?.charsetIn?.(body) ?? 'utf-8'
    return declared === 'utf-8' ? value : `${value}; charset=utf-8`
  })
  return unpacked(relabelled, body)
}
