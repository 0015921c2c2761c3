import {
  definesMutation,
  documentsIn,
  hasEnvelope,
  isGraphqlPath,
  persistedIds,
} from '../apis/operations/graphql-request.js'
import { type Parameters, type Readings, readingsOf } from '../apis/operations/readings.js'
import type { RequestHead } from '../apis/router.js'
import { isSafeMethod, pathSegments } from '../model/settings/api-name.js'
import { queryOf } from '../model/traffic/origin.js'
import { unlessThrown } from '../runtime/unless-thrown.js'

/** CGI and its heirs take `_` in a header's name for `-`. */
const OVERRIDE_HEADER = /^(?:x[-_]http[-_]method|(?:x[-_])?(?:http[-_])?method[-_]override)$/i
/** PHP takes a dot in a field's name for `_`. */
const OVERRIDE_FIELD =
  /^(?:[_.$]+(?:http_?)?method_*|(?:x[-_])?(?:http[-_]?)?method[-_]?override|x-http-method)(?:\[|$)/
const LEAVES_ITS_TEMPLATE = /^[^?]*(\/(\.|%2e){1,2}([/;?]|$)|%2f|%5c|\\)/i
/** Outside a GraphQL endpoint, only a text with one of these words, or with an escaped letter, is worth parsing. */
const TELLING = /method|mutation|persisted|variables|operationname|sha256| HTTP\/1|u00[4-7]|%[46][1-9a-f]|%[57][\da]/i
/** What a lenient parser might find in malformed JSON, once its escapes are undone. */
const WRITE_IN_JSON = /\bmutation\b|\b_method\b|persisted/i
const WRITE_IN_BATCH = /^(?:POST|PUT|PATCH|MERGE|DELETE) \S+ HTTP\/1/m
const NONE: ReadonlySet<string> = new Set()

/**
 * Whether a request that fits a read's template may be a write all the same. It may override its method, climb out of
 * the template (`POST /quotes/../orders`), hold a GraphQL mutation or a batch with a write, name a persisted document
 * that is not among `persistedQueries`, or have a part that cannot be read.
 */
export function mayBeDisguisedWrite(request: RequestHead, persistedQueries = NONE): boolean {
  const { method, url, headers } = request
  for (let i = 0; i < headers.length; i += 2) {
    if (OVERRIDE_HEADER.test(headers[i] as string) && overrides(method, headers[i + 1])) return true
  }
  if (!isSafeMethod(method) && LEAVES_ITS_TEMPLATE.test(url)) return true
  const query = queryOf(url)
  if (isSafeMethod(method) && !query && !request.body?.length) return false

  const segments = pathSegments(url)
  const atEndpoint = isGraphqlPath(segments)
  const readings = unlessThrown(() => readingsOf(query, request, (text) => atEndpoint || TELLING.test(text)))
  if (!readings || readings.texts.some(isWriteText)) return true
  if (readings.sets.some((parameters) => hasWrite(method, parameters))) return true
  const ids = readings.sets.flatMap((parameters) => persistedIds(parameters, atEndpoint))
  if (!ids.every((id) => persistedQueries.has(id))) return true
  if (!atEndpoint || segments.some((segment) => persistedQueries.has(segment))) return false
  return hasUnknownOperation(method, readings, persistedQueries)
}

function overrides(method: string, value: unknown): boolean {
  const named = typeof value === 'string' ? value.trim().toUpperCase() : value
  return Boolean(named) && named !== method && !(typeof named === 'string' && isSafeMethod(named))
}

function hasWrite(method: string, parameters: Parameters): boolean {
  const isRequest = parameters.some(([name]) => /^(?:url|uri|path|relative_?url)$/.test(name))
  return parameters.some(([name, value]) => {
    if (OVERRIDE_FIELD.test(name)) return overrides(method, value)
    if (name.startsWith('variables')) return false
    if (/^(?:http_?)?method$/.test(name) && !isSafeMethod(method) && typeof value === 'string')
      return (isRequest ? /^(?:post|put|patch|delete)$/i : /^(?:put|patch|delete)$/i).test(value)
    return holdsMutation(value)
  })
}

function holdsMutation(value: unknown): boolean {
  if (typeof value === 'string') return definesMutation(value)
  return Object.entries(value ?? {}).some(([name, member]) => name !== 'variables' && holdsMutation(member))
}

function isWriteText(text: string): boolean {
  if (definesMutation(text) || WRITE_IN_BATCH.test(text)) return true
  if (!/^\s*(?:\[|\/[/*]|\{\s*(?:["'/]|\w+\s*:\s*["']))/.test(text)) return false
  const unescaped = text.replace(/\\(?:u([\da-f]{4})|[nrt])/gi, (_, code) =>
    code ? String.fromCharCode(Number.parseInt(code, 16)) : ' ',
  )
  return WRITE_IN_JSON.test(unescaped)
}

/** Whether a request to a GraphQL endpoint asks for something that it neither spells out nor names by a known id. */
function hasUnknownOperation(method: string, { query, sets, texts }: Readings, known: ReadonlySet<string>): boolean {
  if (texts.length > 0 && texts.every((text) => /^[\s,]*(?:#|query[\s,({@#]|fragment\b|\{\s*[\w.#])/.test(text)))
    return false
  const isKnown = (parameters: Parameters): boolean =>
    documentsIn(parameters).length > 0 ||
    persistedIds(parameters, true).length > 0 ||
    parameters.some(([name, value]) => name === 'operationname' && known.has(value as string))
  if (!isSafeMethod(method) && !sets.some(isKnown)) return true
  // Servers merge the query string with the body, so either may hold the document.
  if (isKnown(query)) return false
  const isStray = (parameters: Parameters): boolean => hasEnvelope(parameters) && !isKnown(parameters)
  return sets.some(isKnown)
    ? sets.some((parameters) => parameters !== query && isStray(parameters))
    : sets.some(isStray)
}
