import type { CapturedRequest } from '../../model/traffic/exchange.js'
import { queryOf } from '../../model/traffic/origin.js'
import { unlessThrown } from '../../runtime/unless-thrown.js'
import { graphqlOperation } from './graphql.js'
import { jsonRpcOperation } from './json-rpc.js'
import type { Operation } from './labels.js'
import { readingsOf } from './readings.js'
import { soapOperation } from './soap.js'

/** A gateway reads a body on the thread that serves clients. Of SOAP it reads only the start, whatever the size. */
const MAX_BODY_BYTES = 256 * 1024

/** The GraphQL, JSON-RPC or SOAP operation that a request asks for, if it is sent to such an endpoint. */
export function operationOf(request: Omit<CapturedRequest, 'body'> & { body?: Buffer }): Operation | undefined {
  const { method, url, headers } = request
  const query = queryOf(url)
  const body = method === 'POST' ? request.body : undefined
  const soap = body && soapOperation(headers, body)
  if (soap || (body?.length ?? 0) > MAX_BODY_BYTES) return soap
  const readings = unlessThrown(() => readingsOf(query, { headers, body }, () => true))
  return readings && (jsonRpcOperation(readings) ?? graphqlOperation(readings, headers))
}
