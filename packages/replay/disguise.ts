import type { RequestHead } from '../apis/router.js'
import { isSafeMethod } from '../model/settings/api-name.js'
import { headerValue } from '../model/traffic/headers.js'

const OVERRIDE_HEADERS = ['x-http-method-override', 'x-http-method', 'x-method-override']
const OVERRIDE_PARAMETER = /[?&]_method=(?!(get|head)(&|$))/i
const LEAVES_ITS_TEMPLATE = /^[^?]*(\/(\.|%2e){1,2}([/;?]|$)|%2f|%5c|\\)/i
const GRAPHQL_WRITE = /(^|[}\n\r])[ \t,\uFEFF]*mutation\b/

/**
 * Whether a request that fits a read's template may be a write all the same: it overrides its method, its path
 * climbs out of the template (`POST /quotes/../orders`), or it is a GraphQL mutation under a read's name.
 */
export function mayBeDisguisedWrite({ method, url, headers, body }: RequestHead): boolean {
  for (const name of OVERRIDE_HEADERS) {
    const override = headerValue(headers, name)
    if (override !== undefined && !isSafeMethod(override.toUpperCase())) return true
  }
  if (OVERRIDE_PARAMETER.test(url)) return true
  if (isSafeMethod(method)) return false
  return LEAVES_ITS_TEMPLATE.test(url) || (body?.includes('mutation') === true && isMutation(body))
}

function isMutation(body: Buffer): boolean {
  try {
    const operations: { query?: unknown }[] = [JSON.parse(body.toString())].flat()
    return operations.some(({ query }) => typeof query === 'string' && GRAPHQL_WRITE.test(query))
  } catch {
    return GRAPHQL_WRITE.test(body.toString())
  }
}
