import type { IncomingMessage } from 'node:http'
import type { Dispatcher } from 'undici'
import { type HeaderList, headerValue, withoutHeaders } from '../model/traffic/headers.js'

export const MAX_HEADER_BYTES = 64 * 1024

/** These describe one connection (RFC 9110 §7.6.1), and `Expect` has been answered on it. */
const HOP_BY_HOP = new Set([
  'connection',
  'keep-alive',
  'proxy-connection',
  'te',
  'transfer-encoding',
  'upgrade',
  'expect',
])

/** The headers to pass on, less any that `drop` picks by lower-case name. */
export function endToEnd(headers: HeaderList, drop?: (name: string) => boolean): string[] {
  const kept: string[] = []
  let named: string[] | undefined
  for (let i = 0; i < headers.length; i += 2) {
    const key = headers[i] as string
    const value = headers[i + 1] as string
    const name = key.toLowerCase()
    if (name === 'connection' && value !== 'keep-alive' && value !== 'close') {
      named = [...(named ?? []), ...value.toLowerCase().split(/\s*,\s*/)]
    }
    if (!HOP_BY_HOP.has(name) && !drop?.(name)) kept.push(key, value)
  }
  return named
    ? withoutHeaders(kept, (name) => name !== 'host' && name !== 'content-length' && named.includes(name))
    : kept
}

/** The raw headers or trailers that undici has read, one character per byte. */
export function headerText(raw: Dispatcher.DispatchController['rawHeaders']): string[] {
  return Array.isArray(raw) ? raw.map((bytes) => bytes.toString('latin1')) : []
}

export function headerPairs(headers: HeaderList): [string, string][] {
  return headers.flatMap((name, i): [string, string][] => (i % 2 ? [] : [[name, headers[i + 1] as string]]))
}

/** Such a response ends with its headers, whatever length they state (RFC 9112 §6.3). */
export function isBodiless(method: string | undefined, status: number): boolean {
  return method === 'HEAD' || status === 204 || status === 304
}

export const NO_BYTES: Buffer = Buffer.alloc(0)

export function joinChunks(chunks: Buffer[]): Buffer {
  return chunks.length > 1 ? Buffer.concat(chunks) : (chunks[0] ?? NO_BYTES)
}

export function byteCount(body: Buffer | Buffer[]): number {
  return Array.isArray(body) ? body.reduce((sum, chunk) => sum + chunk.length, 0) : body.length
}

/** Whether a request's headers announce a body. */
export function hasBody({ headers, httpVersionMajor, method }: IncomingMessage): boolean {
  const length = headers['content-length']
  if (length !== undefined) return length !== '0'
  return headers['transfer-encoding'] !== undefined || (httpVersionMajor > 1 && method !== 'GET' && method !== 'HEAD')
}

export function isWebSocket(headers: HeaderList): boolean {
  return headerValue(headers, 'upgrade')?.toLowerCase() === 'websocket'
}

const ENDLESS = /^(text\/event-stream|multipart\/x-mixed-replace|application\/grpc)/i

/** Whether a response is a stream that is not meant to end. */
export function isEndless(headers: HeaderList): boolean {
  return ENDLESS.test(headerValue(headers, 'content-type') ?? '')
}
