import { METHODS } from 'node:http'
import { z } from 'zod'
import { isBodiless, NO_BYTES } from '../http/message.js'
import { type HeaderList, headerValue, headerValues, TOKEN, withoutHeaders } from '../model/traffic/headers.js'
import { UnreadableError } from '../runtime/unreadable.js'
import { hostOf, type Message, numberSchema, parseRecord, targetOf, unpacked, wireText } from './decoded.js'
import { bodyOf, bodySchema, formOf, paramSchema } from './har-body.js'
import type { AttachedFiles, Incomplete, RecordedExchange } from './recorded.js'

/** Response headers that Firefox, or Android's HTTP client, makes up to say how it fetched the response. */
const ADDED_BY_CLIENT = /^(?:x-firefox-|x-android-|okhttp-)/
/** Safari joins cookies with commas, which `Expires` holds too. */
const NEXT_COOKIE = /, (?=[\w!#$%&'*+.^`|~-]+=)/
const NO_FILES: AttachedFiles = new Map()

const size = numberSchema.nullish()
const valueSchema = z.union([z.string(), z.number(), z.boolean()])
const headersSchema = z
  .array(z.object({ name: z.string(), value: z.union([valueSchema, z.array(valueSchema)]).nullish() }))
  .nullish()
const entrySchema = z.object({
  startedDateTime: z.string().nullish(),
  time: size,
  request: z.object({
    method: z.string().toUpperCase().pipe(z.enum(METHODS, 'must be an HTTP method')),
    url: z.string(),
    headers: headersSchema,
    bodySize: size,
    postData: bodySchema.extend({ params: z.array(paramSchema).nullish() }).nullish(),
  }),
  response: z
    .object({
      status: numberSchema.pipe(z.int().max(999)).nullish(),
      headers: headersSchema,
      content: bodySchema.extend({ size }).nullish(),
    })
    .nullish(),
})
const compiledSchema = z.compile(entrySchema)
type Entry = z.infer<typeof entrySchema>
type Content = NonNullable<NonNullable<Entry['response']>['content']>

export function readHarEntry(record: Buffer): RecordedExchange | Incomplete {
  const entry = parseRecord(compiledSchema, record)
  const found = exchangeOf(entry, NO_FILES)
  const names = [entry.request.postData?._file, entry.response?.content?._file].flatMap((name) => name || [])
  if (names.length === 0) return found
  const { request, host } = found
  return { request, host, skipped: 'no-body', attached: { names, read: (files) => exchangeOf(entry, files) } }
}

function exchangeOf(entry: Entry, files: AttachedFiles): RecordedExchange | Incomplete {
  const { startedDateTime, time, request: asked, response: answered } = entry
  const { method } = asked
  const status = answered?.status ?? 0
  // A `data:` or `blob:` URL, or a tunnel's `host:port`, names no resource of a server.
  const isHttp = /^(?:\/|(?:http|ws)s?:\/\/)/i.test(asked.url)
  const host = isHttp ? hostOf(asked.url) : undefined
  const headers = requestHeaders(headersOf(asked.headers), host, status)
  const sent = requestMessage(asked, headers, files)
  const url = isHttp ? targetOf(asked.url) : '/'
  const request = { method, url, headers: sent?.headers ?? headers, body: sent?.body ?? NO_BYTES }
  if (method === 'CONNECT' || status === 101) return { request, host, skipped: 'stream' }
  if (!isHttp) return { request, skipped: 'other-host' }
  const given = responseHeaders(headersOf(answered?.headers), status)
  // Chrome marks a redirect that it made itself, as to HTTPS for a site with HSTS.
  if (status < 200 || headerValue(given, 'non-authoritative-reason')) return { request, host, skipped: 'no-response' }

  const content = answered?.content ?? {}
  // What a browser took from its cache may come with no headers at all.
  const got = given.length === 0 && content.mimeType ? ['content-type', wireText(content.mimeType)] : given
  // A 304 is exported with the cached body.
  const received = isBodiless(method, status)
    ? { headers: given, body: NO_BYTES }
    : responseMessage(content, got, files)
  if (!sent || !received) return { request, host, status, skipped: 'no-body' }
  const latencyMs = typeof time === 'number' && time >= 0 && time < 1e9 ? time : undefined
  const started = Date.parse(startedDateTime ?? '')
  const at = Math.abs(started) < 1e14 ? started + (latencyMs ?? 0) : Date.now()
  return { at, latencyMs, host, request, response: { status, headers: received.headers, body: received.body } }
}

function headersOf(given: z.infer<typeof headersSchema>): string[] {
  const headers: string[] = []
  for (const { name, value } of given ?? []) {
    if (name.startsWith(':')) continue
    if (!TOKEN.test(name)) throw new UnreadableError('a header has a name that HTTP does not allow')
    const joined = Array.isArray(value) ? value.join('\n') : String(value ?? '')
    // Browsers join the lines of a repeated header with line feeds.
    const lines = joined.includes('\n') ? joined.split(/\r?\n/) : [joined]
    for (const line of /^set-cookie$/i.test(name) ? lines.flatMap((each) => each.split(NEXT_COOKIE)) : lines) {
      const bytes = wireText(line.trim())
      if (/[^\t -~\x80-\xff]/.test(bytes)) throw new UnreadableError('a header holds control characters')
      headers.push(name, bytes)
    }
  }
  return headers
}

/** Replays speak HTTP/1.1, which has a `Host` and one `Cookie` line. */
function requestHeaders(given: HeaderList, host: string | undefined, status: number): string[] {
  const cookies = headerValues(given, 'cookie')
  // A browser may show the 200 in its cache for what was a 304, and then the validators do not belong to the answer.
  const headers = withoutHeaders(
    given,
    (name) => name === 'cookie' || (status === 200 && (name === 'if-none-match' || name === 'if-modified-since')),
  )
  if (cookies.length) headers.push('cookie', cookies.join('; '))
  if (host && headerValue(headers, 'host') === undefined) headers.push('host', wireText(host))
  return headers
}

function responseHeaders(given: HeaderList, status: number): string[] {
  const headers = withoutHeaders(given, (name) => ADDED_BY_CLIENT.test(name))
  // Chrome used to list HTTP/2's `:status` without its colon. The header of a CGI program has a reason phrase.
  const isPseudoHeader = headerValue(headers, 'status') === String(status)
  return isPseudoHeader ? withoutHeaders(headers, (name) => name === 'status') : headers
}

/** Undefined if the request had a body that was not exported. */
function requestMessage(asked: Entry['request'], given: HeaderList, files: AttachedFiles): Message | undefined {
  const { postData } = asked
  const size = asked.bodySize ?? -1
  const type = headerValue(given, 'content-type')
  const typed =
    type === undefined && postData?.mimeType ? [...given, 'content-type', wireText(postData.mimeType)] : given
  if (postData?.text) return bodyOf(postData, typed, size)
  const attached = files.get(postData?._file ?? '')
  if (attached) return { headers: typed, body: attached }
  if (postData?.params?.length) return formOf(postData.params, typed, size)
  const hadBody = postData?._file || size > 0 || Number(headerValue(given, 'content-length')) > 0
  return hadBody ? undefined : { headers: given, body: NO_BYTES }
}

/** Undefined if the body was left out, or cannot be restored. */
function responseMessage(content: Content, headers: HeaderList, files: AttachedFiles): Message | undefined {
  const size = content.size ?? -1
  if (content.text) return bodyOf(content, headers, size)
  const attached = files.get(content._file ?? '')
  if (attached) return unpacked(headers, attached)
  const length = headerValue(headers, 'content-length')
  const isEmpty = length === '0' || (content.text === '' && size <= 0 && !(Number(length) > 0))
  return isEmpty ? { headers, body: NO_BYTES } : undefined
}
