import { METHODS } from 'node:http'
import { isBodiless, joinChunks, NO_BYTES } from '../http/message.js'
import type { CapturedRequest, Observation } from '../model/traffic/exchange.js'
import { type HeaderList, headerValue, headerValues, TOKEN } from '../model/traffic/headers.js'
import { UnreadableError } from '../runtime/unreadable.js'
import { targetOf } from './decoded.js'
import { isBlank } from './recorded.js'

// HTTP/1 messages as they were on the wire (RFC 9112), though a line may end in a bare line feed.

export function readRequest(bytes: Buffer): CapturedRequest {
  const { first, headers, rest } = headOf(bytes)
  const [, method = '', target = ''] = /^(\S+) (.+) HTTP\/\d(?:\.\d)?$/.exec(first) ?? []
  if (!METHODS.includes(method)) throw new UnreadableError('no HTTP request line')
  const body = framedBody(headers, rest) ?? (isBlank(rest) ? NO_BYTES : rest)
  return { method, url: targetOf(target, 'latin1'), headers, body }
}

/** Whether the bytes are no more than interim answers, such as `100 Continue`. */
export function isInterim(bytes: Buffer): boolean {
  return isBlank(afterInterim(bytes)) && !isBlank(bytes)
}

export function readResponse(bytes: Buffer, method: string): Observation {
  const { first, headers, rest } = headOf(afterInterim(bytes))
  const status = Number(/^HTTP\/\d(?:\.\d)? ([1-9]\d\d)(?: |$)/.exec(first)?.[1])
  if (!status) throw new UnreadableError('no HTTP status line')
  const isEmpty = status === 101 || isBodiless(method, status)
  return { status, headers, body: isEmpty ? NO_BYTES : (framedBody(headers, rest) ?? rest) }
}

function afterInterim(bytes: Buffer): Buffer {
  let rest = bytes
  while (/^HTTP\/1\.1 1(?!01)\d\d/.test(rest.toString('latin1', 0, 12))) rest = headOf(rest).rest
  return rest
}

function headOf(bytes: Buffer): { first: string; headers: string[]; rest: Buffer } {
  let end = bytes.indexOf(0x0a)
  while (end >= 0 && bytes[end + 1] !== 0x0a && !(bytes[end + 1] === 0x0d && bytes[end + 2] === 0x0a)) {
    end = bytes.indexOf(0x0a, end + 1)
  }
  if (end < 0) throw new UnreadableError('the headers are cut short')
  const head = bytes.toString('latin1', 0, bytes[end - 1] === 0x0d ? end - 1 : end)
  if (/[^\t\r\n -~\x80-\xff]|\r(?!\n)/.test(head)) throw new UnreadableError('a header holds control characters')
  // A line that starts with a space continues the one before.
  const [first = '', ...lines] = head.replace(/\r?\n[ \t]+/g, ' ').split(/\r?\n/)
  const headers: string[] = []
  for (const line of lines) {
    const name = line.slice(0, Math.max(0, line.indexOf(':')))
    if (!TOKEN.test(name)) throw new UnreadableError('a header has a name that HTTP does not allow')
    headers.push(name, withoutPadding(line, name.length + 1))
  }
  return { first, headers, rest: bytes.subarray(end + (bytes[end + 1] === 0x0a ? 2 : 3)) }
}

/** `trim` would take the byte 0xa0 too, with which many a UTF-8 character ends. */
function withoutPadding(line: string, from: number): string {
  let start = from
  let end = line.length
  while (line.charCodeAt(start) <= 0x20) start++
  while (end > start && line.charCodeAt(end - 1) <= 0x20) end--
  return line.slice(start, end)
}

/** Undefined if the headers do not say where the body ends. */
function framedBody(headers: HeaderList, rest: Buffer): Buffer | undefined {
  if (/chunked$/i.test(headerValues(headers, 'transfer-encoding').join())) return unchunked(rest)
  const stated = headerValue(headers, 'content-length')
  if (stated === undefined) return undefined
  const length = /^\d+$/.test(stated) ? Number(stated) : Number.NaN
  if (rest.length < length) throw new UnreadableError('the body is shorter than its Content-Length')
  if (Number.isNaN(length) || !isBlank(rest.subarray(length))) {
    throw new UnreadableError('the body does not have its Content-Length')
  }
  return rest.subarray(0, length)
}

function unchunked(bytes: Buffer): Buffer {
  const chunks: Buffer[] = []
  for (let start = 0; ; ) {
    const lineEnd = bytes.indexOf(0x0a, start)
    const line = lineEnd < 0 ? '' : bytes.toString('latin1', start, lineEnd)
    const size = Number.parseInt(/^[\da-f]+(?=[;\s]|$)/i.exec(line)?.[0] ?? '', 16)
    if (size === 0) return joinChunks(chunks)
    const end = lineEnd + 1 + size
    start = end + (bytes[end] === 0x0d ? 2 : 1)
    if (bytes[start - 1] !== 0x0a) throw new UnreadableError('the chunked body is cut short or damaged')
    chunks.push(bytes.subarray(lineEnd + 1, end))
  }
}
