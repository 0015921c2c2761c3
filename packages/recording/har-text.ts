import { isAscii, isUtf8 } from 'node:buffer'
import { windows1252fromString } from '@exodus/bytes/single-byte.js'
import { formatOf } from '../body/content.js'
import { mediaOf } from '../body/media.js'
import { type HeaderList, headerValue } from '../model/traffic/headers.js'
import { unlessThrown } from '../runtime/unless-thrown.js'
import { fromText, type Message, unpacked } from './decoded.js'

/**
 * Leads from an exported text back to the body. An exporter may have guessed a charset, changed the line ends or dropped
 * a byte order mark, and only the body's `size` shows that. Undefined if the body was changed and cannot be restored.
 */
export function restoredText(headers: HeaderList, text: string, size: number): Message | undefined {
  const asExported = fromText(headers, text)
  const { body } = asExported
  if (size < 0 || body.length === size) return asExported
  const media = mediaOf(headerValue(headers, 'content-type'))
  // Exports leave out the content of an uploaded file.
  if (text.includes('\ufffd') || (media.boundary && body.length < size && text.includes('filename='))) return undefined
  const charset = media.charset ?? formatOf(media)?.charsetIn?.(body)
  const isPlain = isAscii(body)
  // The size counts the bytes of another charset, so it shows nothing.
  if (!isPlain && charset !== undefined && charset !== 'utf-8') return asExported

  const isUnknownCharset = !isPlain && charset === undefined && !/json|xml/.test(media.type)
  const spellings = new Set([text, text.replaceAll('\r\n', '\n'), text.replace(/\r?\n/g, '\r\n')])
  const fitting = [...spellings].flatMap((spelling) => {
    // A browser reads text that names no charset as windows-1252.
    const undone = isPlain ? undefined : unlessThrown(() => Buffer.from(windows1252fromString(spelling)))
    const isCredible = undone && (isUtf8(undone) || (isUnknownCharset && hasLength(headers, size)))
    // Some exporters count characters.
    const inUtf8 = size === text.length ? [] : [Buffer.from(spelling), Buffer.from(`\ufeff${spelling}`)]
    return [...inUtf8, ...(isCredible ? [undone] : [])].filter(({ length }) => length === size)
  })
  if (fitting.length === 1) return unpacked(headers, fitting[0] as Buffer)
  return isUnknownCharset || (fitting.length > 1 && !/json/.test(media.type)) ? undefined : asExported
}

/** Whether `Content-Length` confirms a size. */
export function hasLength(headers: HeaderList, size: number): boolean {
  return Number(headerValue(headers, 'content-length')) === size
}
