import { METHODS } from 'node:http'
import { z } from 'zod'
import { isBodiless, NO_BYTES } from '../http/message.js'
import { type HeaderList, headerValue, headerValues, TOKEN, withoutHeaders } from '../model/traffic/headers.js'
import { UnreadableError } from '../runtime/unreadable.js'
import { fromText, hostOf, type Message, numberSchema, parseRecord, targetOf, unpacked, wireText } from './decoded.js'
import type { Incomplete, RecordedExchange } from './recorded.js'

/** Firefox keeps the first mebibyte of a body. Below that, sizes are too loosely written to prove anything. */
const CUT_FROM_BYTES = 750_000
/** Safari joins cookies with commas, which `Expires` holds too. */
const NEXT_COOKIE = /, (?=[\w!#$%&'*+.^`|~-]+=)/

const text = z.string().nullish()
const size = numberSchema.nullish()
const headersSchema = z
  .array(z.object({ name: z.string(), value: z.union([z.string(), z.number()]).nullish() }))
  .nullish()
const paramSchema = z.object({ name: z.string(), value: text, fileName: text, contentType: text })
const entrySchema = z.object({
  startedDateTime: text,
  time: size,
  request: z.object({
    method: z.string().toUpperCase().pipe(z.enum(METHODS, 'must be an HTTP method')),
    url: z.string(),
    headers: headersSchema,
    bodySize: size,
    postData: z.object({ mimeType: text, text, encoding: text, params: z.array(paramSchema).nullish() }).nullish(),
  }),
  response: z
    .object({
      status: numberSchema.pipe(z.int().max(999)).nullish(),
      headers: headersSchema,
      content: z.object({ size, mimeType: text, text, encoding: text }).nullish(),
    })
    .nullish(),
})
const compiledSchema = z.compile(entrySchema)
type Entry = z.infer<typeof entrySchema>
type Content = NonNullable<NonNullable<Entry['response']>['content']>

export function readHarEntry(record: Buffer): RecordedExchange | Incomplete {
  const { startedDateTime, time, request: asked, response: answered } = parseRecord(compiledSchema, record)
  const { method } = asked
  const status = answered?.status ?? 0
  // A `data:` or `blob:` URL, or a tunnel's `host:port`, names no resource of a server.
  const isHttp = /^(?:\/|(?:http|ws)s?:\/\/)/i.test(asked.url)
  const host = isHttp ? hostOf(asked.url) : undefined
  const headers = requestHeaders(headersOf(asked.headers), host, status)
  const sent = requestMessage(asked, headers)
  const url = isHttp ? targetOf(asked.url) : '/'
  const request = { method, url, headers: sent?.headers ?? headers, body: sent?.body ?? NO_BYTES }
  if (method === 'CONNECT' || status === 101) return { request, host, skipped: 'stream' }
  if (!isHttp) return { request, skipped: 'other-host' }
  if (status < 200) return { request, host, skipped: 'no-response' }

  const content = answered?.content ?? {}
  const given = headersOf(answered?.headers)
  // What a browser took from its cache may come with no headers at all.
  const got = given.length === 0 && content.mimeType ? ['content-type', wireText(content.mimeType)] : given
  // A 304 is exported with the cached body.
  const received = isBodiless(method, status) ? { headers: given, body: NO_BYTES } : responseMessage(content, got)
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
    const joined = String(value ?? '')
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

/** Undefined if the request had a body that was not exported. */
function requestMessage({ postData, bodySize }: Entry['request'], given: HeaderList): Message | undefined {
  const type = headerValue(given, 'content-type')
  const typed =
    type === undefined && postData?.mimeType ? [...given, 'content-type', wireText(postData.mimeType)] : given
  if (postData?.text) return bodyOf(postData, typed)
  if (postData?.params?.length) return formOf(postData.params, typed)
  const hadBody = (bodySize ?? 0) > 0 || Number(headerValue(given, 'content-length')) > 0
  return hadBody ? undefined : { headers: given, body: NO_BYTES }
}

function formOf(params: z.infer<typeof paramSchema>[], headers: HeaderList): Message | undefined {
  const type = headerValue(headers, 'content-type') ?? ''
  if (!/^multipart\//i.test(type)) {
    const pairs = params.map(({ name, value }): [string, string] => [name, value ?? ''])
    return fromText(headers, new URLSearchParams(pairs).toString())
  }
  const boundary = /boundary="?([^";]+)/i.exec(type)?.[1]
  // Exports leave out the content of an uploaded file.
  if (!boundary || params.some(({ fileName }) => fileName)) return undefined
  const parts = params.map(({ name, value, contentType }) => {
    const head = `Content-Disposition: form-data; name="${name.replace(/["\r\n]/g, encodeURIComponent)}"`
    return `--${boundary}\r\n${head}${contentType ? `\r\nContent-Type: ${contentType}` : ''}\r\n\r\n${value ?? ''}\r\n`
  })
  return fromText(headers, `${parts.join('')}--${boundary}--\r\n`)
}

/** Undefined if the body was left out, cut short, or spoilt by being decoded. */
function responseMessage(content: Content, headers: HeaderList): Message | undefined {
  const size = content.size ?? -1
  if (!content.text) {
    const length = headerValue(headers, 'content-length')
    const isEmpty = length === '0' || (content.text === '' && size <= 0 && !(Number(length) > 0))
    return isEmpty ? { headers, body: NO_BYTES } : undefined
  }
  const message = bodyOf(content, headers)
  const { length } = message.body
  const isCut = length >= CUT_FROM_BYTES && length < size
  return isCut || (size > 0 && size !== length && content.text.includes('\ufffd')) ? undefined : message
}

function bodyOf({ text, encoding }: Pick<Content, 'text' | 'encoding'>, headers: HeaderList): Message {
  if (encoding?.toLowerCase() !== 'base64') return fromText(headers, text ?? '')
  if (/[^\w\s+/=-]/.test(text ?? '')) throw new UnreadableError('a body is marked as base64, and is not')
  return unpacked(headers, Buffer.from(text ?? '', 'base64'))
}
