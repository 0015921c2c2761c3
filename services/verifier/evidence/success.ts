import { contentOf } from '../../../packages/body/content.js'
import type { Content } from '../../../packages/body/format.js'
import { parseJson } from '../../../packages/body/formats/json.js'
import { TooLarge } from '../../../packages/body/limits.js'
import { fieldOf, isFields, jsonOf, occurrencesOf, Repeated, type Value } from '../../../packages/body/value.js'
import { headerMap } from '../../../packages/compare/headers.js'
import type { Judge } from '../../../packages/judge/judge.js'
import { type Cursor, cursorOver } from '../../../packages/model/paths/cursor.js'
import type { Success } from '../../../packages/model/settings/success.js'
import type { Observation } from '../../../packages/model/traffic/exchange.js'
import { refusalOf } from '../../../packages/model/traffic/refusals.js'

const REDIRECTS_AFTER_POST = new Set([301, 302, 303])
const XML_FAULT = /<(?:[\w.-]+:)?(?:Body|methodResponse)(?:\s[^<>]*)?>\s*<(?:[\w.-]+:)?[Ff]ault[\s>/]/
/** Spares nearly every success the parsing. */
const MAY_BE_JSON_REFUSAL = /"(?:errors?"\s*:\s*[[{"t]|(?:success|ok)"\s*:\s*false)/
/** A GraphQL or JSON-RPC response has no other members, which tells a batch from a list of records. */
const ENVELOPE = new Set(['data', 'errors', 'extensions', 'jsonrpc', 'id', 'result', 'error'])

/** Whether the status is that of a success. `changedRows` is undefined for a read, and where it cannot be told. */
export function hasSuccessStatus(success: Success | null, response: Observation, changedRows?: boolean): boolean {
  const { status, headers } = response
  if (success?.status !== undefined) return [success.status].flat().some((each) => Number(each) === status)
  // A form that is shown again with its errors is a 200 too, but it writes nothing.
  if (changedRows === false && !success) return false
  if (status >= 200 && status <= 299) return true
  if (!changedRows || !REDIRECTS_AFTER_POST.has(status)) return false
  // Being sent to log in often writes a session's row.
  return refusalOf(status, () => headers) !== 'signIn'
}

/** Whether a body reports a failure in the way of GraphQL, JSON-RPC, SOAP or XML-RPC, or of many a JSON API. */
export function isRefusal(content: Content): boolean {
  const bytes = content.bytes.toString('latin1')
  if (bytes.includes('ault') && XML_FAULT.test(bytes)) return true
  if (!MAY_BE_JSON_REFUSAL.test(bytes)) return false
  const value = jsonIn(content)
  if (!Array.isArray(value)) return reportsFailure(value)
  return value.some((item) => isFields(item) && isEnvelope(Object.keys(item)) && reportsFailure(item))
}

function isEnvelope(names: string[]): boolean {
  return names.every((name) => ENVELOPE.has(name)) && (names.includes('jsonrpc') || names.includes('errors'))
}

function reportsFailure(value: Value | undefined): boolean {
  const has = (name: string): boolean => {
    const field = fieldOf(value, name)
    return typeof field === 'object' ? field !== null && Object.keys(field).length > 0 : Boolean(field)
  }
  if (fieldOf(value, 'success') === false || fieldOf(value, 'ok') === false) return true
  if (typeof fieldOf(value, 'errors') === 'object' && has('errors')) return true
  return has('error') && !has('data') && !has('result')
}

/** Servers often mislabel JSON. */
function jsonIn(content: Content): Value | undefined {
  try {
    return parseJson(content.text()?.replace(/^\ufeff/, '') ?? '', content.limits)
  } catch (error) {
    if (error instanceof TooLarge) return undefined
    throw error
  }
}

/** Whether every value at `at` is one of `equals`. A task, since it opens a body of any size. */
export function hasResultCode(
  { limits }: Judge,
  at: string,
  equals: Success['equals'],
  response: Observation,
): boolean {
  let body: Value | undefined
  try {
    const content = at.startsWith('$.headers') ? undefined : contentOf(response, limits)
    body = content && (content.structure() ?? jsonIn(content) ?? content.text()?.trim())
  } catch (error) {
    if (error instanceof TooLarge) return false
    throw error
  }
  const answer = { headers: Object.fromEntries(headerMap(response.headers)), body: body ?? null }
  const found = [...valuesAt(answer, cursorOver([[at, true]]))]
  const wanted = [equals ?? null].flat()
  return (found.length > 0 ? found : [null]).every((value) => wanted.some((code) => isCode(value, code)))
}

function* valuesAt(value: Value, cursor: Cursor<boolean>): Generator<Value> {
  if (value instanceof Repeated) {
    for (const [index, each] of occurrencesOf(value).entries()) yield* valuesAt(each, cursor.occurrence(index))
  } else if (cursor.here.length > 0) yield fieldOf(value, '#text') ?? value
  else if (Array.isArray(value)) for (const [index, item] of value.entries()) yield* valuesAt(item, cursor.child(index))
  else if (isFields(value)) for (const name in value) yield* valuesAt(value[name] as Value, cursor.child(name))
}

/** XML and headers hold only text, so types do not matter. Spelling does: 0010 is not 10. */
function isCode(value: Value, code: string | number | boolean | null): boolean {
  const text = typeof value === 'string' ? value.trim() : jsonOf(value)
  return (typeof code === 'boolean' ? text.toLowerCase() : text) === String(code)
}
