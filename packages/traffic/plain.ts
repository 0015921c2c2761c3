import { METHODS } from 'node:http'
import { z } from 'zod'
import { isBodiless } from '../http/message.js'
import type { Exchange } from '../model/exchange.js'
import { headerValue, TOKEN, withoutHeaders } from '../model/headers.js'
import { originForm } from '../model/origin.js'
import { parseOrExplain, placeOf } from '../model/usage-error.js'
import { UnreadableError } from './unreadable.js'

const TIME_HINT = 'must be an ISO 8601 time with a zone, or milliseconds since 1970'
const nameSchema = z.string().regex(TOKEN, 'must be a header name')
const valueSchema = z.union([z.string().regex(/^(?:\t|\P{Cc})*$/u, 'must not hold control characters'), z.number()])

const message = {
  headers: z
    .union(
      [z.record(nameSchema, z.union([valueSchema, z.array(valueSchema)])), z.array(z.tuple([nameSchema, valueSchema]))],
      'must be a map of header names to values, or a list of [name, value] pairs',
    )
    .nullish(),
  body: z.string().nullish(),
  bodyBase64: z.base64('must be base64').nullish(),
}

const plainSchema = z.object({
  version: z.literal(1).optional(),
  at: z.union(
    [z.iso.datetime({ offset: true, error: TIME_HINT }), z.number().min(1e12, TIME_HINT).max(1e13, TIME_HINT)],
    TIME_HINT,
  ),
  latencyMs: z.number().min(0).nullish(),
  request: z.object({
    method: z.string().toUpperCase().pipe(z.enum(METHODS)),
    url: z.string().regex(/^(\/|https?:\/\/)\P{Cc}*$/iu, 'must be a path or an http(s) URL'),
    ...message,
  }),
  response: z.object({ status: z.int().min(200).max(599), ...message }),
})
type Message = Pick<z.infer<typeof plainSchema>['response'], keyof typeof message>

/** Reads one exchange in the documented JSON form. */
export function readPlainExchange(record: Buffer): Exchange {
  const { at, latencyMs, request, response } = validate(record)
  // A body that was not captured is not an empty one.
  if (
    (response.body ?? response.bodyBase64 ?? undefined) === undefined &&
    !isBodiless(request.method, response.status)
  ) {
    throw new UnreadableError('response.body is required, or response.bodyBase64; an empty body is ""')
  }
  const url = originForm(request.url)
    .replace(/#.*/, '')
    .replace(/[^!-~]+/gu, (text) => Buffer.from(text).toString('hex').toUpperCase().replace(/../g, '%$&'))
  return {
    at: new Date(at).getTime(),
    latencyMs: latencyMs ?? undefined,
    request: { method: request.method, url, ...bytesOf(request) },
    response: { status: response.status, ...bytesOf(response) },
  }
}

function validate(record: Buffer): z.infer<typeof plainSchema> {
  let json: unknown
  try {
    json = JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(record))
  } catch {
    throw new UnreadableError('not JSON in UTF-8')
  }
  try {
    // Deeper paths hold header names, which come from the record.
    return parseOrExplain(plainSchema, json, (path) => placeOf(path.slice(0, 2)) || 'the record')
  } catch (error) {
    throw new UnreadableError((error as Error).message)
  }
}

function bytesOf({ headers: given, body, bodyBase64 }: Message): { headers: string[]; body: Buffer } {
  const pairs = Array.isArray(given) ? given : Object.entries(given ?? {})
  const headers = pairs.flatMap(([name, values]) =>
    [values].flat().flatMap((value) => [name, Buffer.from(String(value)).toString('latin1')]),
  )
  if (typeof bodyBase64 === 'string') return { headers, body: Buffer.from(bodyBase64, 'base64') }
  if (!body) return { headers, body: Buffer.alloc(0) }
  // Text has been decompressed and decoded already, so the headers that described its bytes no longer hold.
  const type = headerValue(headers, 'content-type')?.replace(/charset=[^;]*/i, 'charset=utf-8')
  const rest = withoutHeaders(headers, (name) => /^content-(type|length|encoding)$/.test(name))
  return { headers: type ? [...rest, 'content-type', type] : rest, body: Buffer.from(body) }
}
