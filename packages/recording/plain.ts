import { isUtf8 } from 'node:buffer'
import { METHODS } from 'node:http'
import { z } from 'zod'
import { timeOf } from '../compare/shape.js'
import { isBodiless } from '../http/message.js'
import { maskingSchema } from '../model/settings/rule.js'
import { type HeaderList, TOKEN } from '../model/traffic/headers.js'
import {
  type Example,
  type KeptObservation,
  type KeptRequest,
  type MaskStamp,
  maskEditionSchema,
  shapeNotesSchema,
} from '../model/verdicts/example.js'
import { UnreadableError } from '../runtime/unreadable.js'
import {
  escapeBytes,
  fromText,
  hostOf,
  type Message,
  numberSchema,
  parseRecord,
  targetOf,
  wireText,
} from './decoded.js'
import { attempt, type Emit, isBlank, type Reader, type RecordedExchange, splitAt, TOO_LARGE } from './recorded.js'

const TIME_HINT = 'must be an ISO 8601 time with a zone, or milliseconds since 1970'
const nameSchema = z.string().regex(TOKEN, 'must be a header name')
const valueSchema = z.union([z.string().regex(/^[\t -~\xa0-\uffff]*$/, 'must not hold control characters'), z.number()])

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
  at: z.union([z.string(), z.number()], TIME_HINT).transform(millisecondsOf).pipe(z.number(TIME_HINT)),
  latencyMs: numberSchema.pipe(z.number().min(0)).nullish(),
  legacy: z.string().nullish(),
  masked: maskingSchema.extend({ key: z.string(), edition: maskEditionSchema, ...shapeNotesSchema.shape }).optional(),
  sealed: z.string().optional(),
  request: z.object({
    method: z.string().toUpperCase().pipe(z.enum(METHODS)),
    url: z.string().regex(/^(\/|https?:\/\/)\P{Cc}*$/iu, 'must be a path or an http(s) URL'),
    ...message,
  }),
  response: z.object({ status: numberSchema.pipe(z.int().min(200).max(599)), ...message }),
})
const compiledSchema = z.compile(plainSchema)
type PlainMessage = Pick<z.infer<typeof plainSchema>['response'], keyof typeof message>

/** Reads one exchange in the documented JSON form. */
export function readPlainExchange(record: Buffer): RecordedExchange {
  const { at, latencyMs, legacy, masked, sealed, request, response } = parseRecord(compiledSchema, record)
  // A body that was not captured is not an empty one.
  if (
    (response.body ?? response.bodyBase64 ?? undefined) === undefined &&
    !isBodiless(request.method, response.status)
  ) {
    throw new UnreadableError('response.body is required, or response.bodyBase64; an empty body is ""')
  }
  return {
    at,
    latencyMs: latencyMs ?? undefined,
    host: hostOf(request.url),
    legacy: legacy ?? undefined,
    masked,
    sealed,
    request: { method: request.method, url: targetOf(request.url), ...bytesOf(request) },
    response: { status: response.status, ...bytesOf(response) },
  }
}

/** A time with no zone, or a count of seconds, could mean more than one instant. */
function millisecondsOf(at: string | number): number | undefined {
  const time = timeOf(String(at))
  return time && /^(?:zoned|epoch3)/.test(time.notation) ? time.ms : undefined
}

function bytesOf({ headers: given, body, bodyBase64 }: PlainMessage): Message {
  const headers: string[] = []
  for (const [name, values] of Array.isArray(given) ? given : Object.entries(given ?? {})) {
    for (const value of Array.isArray(values) ? values : [values]) headers.push(name, wireText(String(value)))
  }
  if (typeof bodyBase64 === 'string') return { headers, body: Buffer.from(bodyBase64, 'base64') }
  return fromText(headers, body ?? '')
}

export interface MaskedExchange {
  at: string
  latencyMs?: number
  legacy?: string
  masked: MaskStamp
  sealed?: string
  request: KeptRequest
  response: KeptObservation
}

/** One line of JSON Lines, with its line feed. */
export function writePlainExchange({ request, response, ...rest }: MaskedExchange): string {
  const plain = {
    ...rest,
    request: { ...request, url: targetOf(request.url, 'latin1'), headers: pairsOf(request.headers) },
    response: { ...response, headers: pairsOf(response.headers) },
  }
  return `${JSON.stringify(plain)}\n`
}

/** Masked headers as they read once they have been written. */
export function asWritten(headers: HeaderList): string[] {
  return pairsOf(headers).flat().map(wireText)
}

/** The form holds names that are tokens and values that are text, so any other byte is written as a `%` escape. */
function pairsOf(headers: HeaderList): [string, string][] {
  const escaped = (text: string): string => escapeBytes(Buffer.from(text, 'latin1'))
  const pairs: [string, string][] = []
  for (let i = 0; i < headers.length; i += 2) {
    let value = headers[i + 1] as string
    if (/[^\t -~]/.test(value)) {
      const bytes = Buffer.from(value, 'latin1')
      const isText = isUtf8(bytes) && valueSchema.safeParse(bytes.toString()).success
      value = isText ? bytes.toString() : value.replace(/[^\t -~]+/g, escaped)
    }
    pairs.push([(headers[i] as string).replace(/[[:\]]/g, escaped), value])
  }
  return pairs
}

/** JSON Lines: one plain exchange on each line. */
export function linesReader(emit: Emit): Reader {
  return splitAt(Buffer.from('\n'), (line, number) => {
    const position = `line ${number}`
    if (!line) emit({ position, broken: TOO_LARGE })
    else if (!isBlank(line)) emit(attempt(position, () => readPlainExchange(line)))
  })
}

/** Kept examples as JSON Lines that `understudy replay` takes. */
export function exportExamples(examples: Pick<Example, 'at' | 'request' | 'legacy' | 'masked' | 'systems'>[]): string {
  return examples
    .map(({ at, request, legacy, masked, systems }) =>
      writePlainExchange({
        at,
        legacy: systems?.legacy && `http://${systems.legacy}`,
        masked,
        request,
        response: legacy,
      }),
    )
    .join('')
}
