import { type HeaderList, headerValue } from '../model/traffic/headers.js'

const TRACE_HEADERS = ['x-b3-traceid', 'x-amzn-trace-id', 'x-trace-id', 'x-request-id', 'x-correlation-id']

/** The id under which a request can be found in logs: W3C Trace Context if it is there, else a common header. */
export function traceIdOf(...messages: HeaderList[]): string | undefined {
  for (const headers of messages) {
    const w3c = /^[\da-f]{2}-([\da-f]{32})-/.exec(headerValue(headers, 'traceparent') ?? '')?.[1]
    const id = w3c ?? TRACE_HEADERS.map((name) => headerValue(headers, name)).find(Boolean)
    if (id) return id.slice(0, 200)
  }
  return undefined
}
