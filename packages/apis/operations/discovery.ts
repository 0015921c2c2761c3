import { contentOf } from '../../body/content.js'
import { parseJson } from '../../body/formats/json.js'
import { FULL_LIMITS } from '../../body/limits.js'
import { fieldOf, isFields } from '../../body/value.js'
import { joinChunks } from '../../http/message.js'
import { isQueryLabel, OTHER_QUERIES } from '../../model/settings/operation-label.js'
import type { ChunkedObservation } from '../../model/traffic/exchange.js'
import { headerValue } from '../../model/traffic/headers.js'
import { entryOf } from '../../runtime/maps.js'
import { unlessThrown } from '../../runtime/unless-thrown.js'
import { isRejection } from '../discovery.js'
import type { RequestHead } from '../router.js'
import { operationOf } from './operation.js'

/** Per gateway and for each kind of label, so that the combinations in batches cannot crowd out single operations. */
export const MAX_OPERATIONS = 500
/** How many bodies of a route a gateway reads before it takes the route for one without operations. */
const BODIES_TO_TRY = 10
const GRAPHQL_ROUTE = /\/(?:graphql|gql)(?:\.\w+|\/v\d+)?$/i
const DOCUMENT_IN_URL = /[?&]query=[^&]*(?:\{|%7B)/i
const ANSWER_LIMITS = { ...FULL_LIMITS, bytes: 2 ** 20 }

/** What is known of one route. */
interface Endpoint {
  isGraphql: boolean
  bodiesToTry: number
}

export interface OperationDiscovery {
  /**
   * The name of a request's API: `route` with the operation as its label, or else `route`. Undefined if only the body or
   * the answer can tell.
   */
  known(route: string, request: RequestHead): string | undefined
  /** The same once legacy has answered. It discovers the operation, unless legacy rejected it or a limit is reached. */
  discover(route: string, request: RequestHead, status: number, answer?: ChunkedObservation): string
}

/** Splits a route such as `POST /graphql` into an API for each operation. */
export function createOperationDiscovery(): OperationDiscovery {
  const endpoints = new Map<string, Endpoint>()
  const names = { queries: new Set<string>(), batches: new Set<string>(), others: new Set<string>() }
  const namesLike = (label: string): Set<string> =>
    isQueryLabel(label) ? names.queries : /^(?:batch|persisted) /.test(label) ? names.batches : names.others

  /** Undefined for a request whose method or URL already shows that it is no operation. */
  function endpointOf(route: string, { method, url }: RequestHead): Endpoint | undefined {
    if (method !== 'POST' && (method !== 'GET' || !url.includes('?'))) return undefined
    const endpoint = entryOf(endpoints, route, () => ({
      isGraphql: GRAPHQL_ROUTE.test(route),
      bodiesToTry: BODIES_TO_TRY,
    }))
    return method === 'POST' || endpoint.isGraphql || DOCUMENT_IN_URL.test(url) ? endpoint : undefined
  }

  return {
    known(route, request) {
      const endpoint = endpointOf(route, request)
      if (!endpoint) return route
      if (request.method === 'POST' && !endpoint.isGraphql && !isWorthReading(endpoint, request)) return route
      if (request.method === 'POST' && !request.body) return undefined
      const operation = operationOf(request)
      if (!operation) return route
      const name = `${route} ${operation.label}`
      return namesLike(operation.label).has(name) ? name : undefined
    },

    discover(route, request, status, answer) {
      const endpoint = endpointOf(route, request)
      if (!endpoint) return route
      const operation = operationOf(request)
      if (operation?.fields?.length) endpoint.isGraphql ||= answersFields(answer, operation.fields)
      if (!operation || (operation.fields && !endpoint.isGraphql)) {
        if (!isRejection(status)) endpoint.bodiesToTry--
        return route
      }
      endpoint.bodiesToTry = Number.POSITIVE_INFINITY
      const name = `${route} ${operation.label}`
      const found = namesLike(operation.label)
      if (found.size < MAX_OPERATIONS && !isRejection(status)) found.add(name)
      if (found.has(name)) return name
      return isQueryLabel(operation.label) && !isRejection(status) ? `${route} ${OTHER_QUERIES}` : route
    },
  }
}

function isWorthReading({ bodiesToTry }: Endpoint, { headers }: RequestHead): boolean {
  if (bodiesToTry === Number.POSITIVE_INFINITY) return true
  return bodiesToTry > 0 && /json|xml|graphql/i.test(headerValue(headers, 'content-type') ?? '')
}

/** Whether legacy ran a document. A route that only stores it, such as `POST /saved-queries`, must not become a read. */
function answersFields(answer: ChunkedObservation | undefined, fields: string[]): boolean {
  if (!answer) return false
  const whole = { headers: answer.headers, body: joinChunks([answer.body].flat()) }
  const value = unlessThrown(() => parseJson(contentOf(whole, ANSWER_LIMITS).text() ?? ''))
  const data = fieldOf(Array.isArray(value) ? value[0] : value, 'data')
  return isFields(data) && Object.keys(data).sort().join() === [...new Set(fields)].sort().join()
}
