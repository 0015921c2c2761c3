import { mediaOf } from '../body/media.js'
import { type Fields, newFields, Repeated, type Value } from '../body/value.js'
import { type HeaderList, headerValue } from '../model/traffic/headers.js'
import type { Context } from './context.js'
import { cookieValues, type SetCookies } from './cookie.js'
import { bareHost } from './origins.js'
import { differOnlyInNonces, isPolicyHeader } from './pages/tokens.js'
import { withLegacySessionIds } from './session-links.js'

/** They describe the connection, the server, the moment or the packing of the body, and not its meaning. */
export const IGNORED_HEADERS: readonly string[] = `
  connection keep-alive proxy-connection transfer-encoding trailer content-length content-encoding accept-ranges
  content-md5 digest content-digest repr-digest
  date age server x-powered-by via server-timing x-response-time x-runtime x-understudy-note
  x-envoy-upstream-service-time x-kong-proxy-latency x-kong-upstream-latency
  request-id x-request-id x-correlation-id correlation-id x-trace-id trace-id x-span-id x-kong-request-id
  traceparent tracestate traceresponse b3 x-b3-traceid x-b3-spanid x-b3-parentspanid x-b3-sampled
  x-amzn-trace-id x-amzn-requestid x-amz-request-id x-cloud-trace-context uber-trace-id cf-ray`
  .trim()
  .split(/\s+/)

/** Each system makes its own, so their values are not compared. A client that gets none can no longer ask conditionally. */
export const VALIDATORS: readonly string[] = ['etag', 'last-modified']

/** Lists whose order, spacing and division into lines mean nothing. */
const SETS = /^(?:allow|vary|cache-control|access-control-(?:allow|expose)-(?:headers|methods))$/
const URL_HEADERS = /^(?:location|content-location|link|refresh)$/
const ORIGIN = /(^|<|url=)(?:https?:)?\/\/([^/?#>\s]+)(\/(?![/\\])|(?=[?#>]|$))/gi

/** Values by lower-case name. Those of a repeated header are joined by a line feed, which no value can hold. */
export type HeaderMap = Map<string, string>

export function headerMap(headers: HeaderList): HeaderMap {
  const map: HeaderMap = new Map()
  for (let i = 0; i < headers.length; i += 2) {
    const name = (headers[i] as string).toLowerCase()
    const known = map.get(name)
    map.set(name, known === undefined ? (headers[i + 1] as string) : `${known}\n${headers[i + 1]}`)
  }
  return map
}

/** Whether two lists have the same lines in the same order, but for those that `skip` picks. The common case. */
export function inStep(legacy: HeaderList, candidate: HeaderList, skip: (name: string) => boolean): boolean {
  const passes = (name: string): boolean =>
    skip(name) || (VALIDATORS.includes(name) && !isLost(headerValue(legacy, name), headerValue(candidate, name)))
  for (let i = 0, j = 0; i < legacy.length || j < candidate.length; ) {
    const ours = legacy[i]
    const theirs = candidate[j]
    if (legacy[i + 1] === candidate[j + 1] && (ours === theirs || ours?.toLowerCase() === theirs?.toLowerCase())) {
      i += 2
      j += 2
    } else if (ours !== undefined && passes(ours.toLowerCase())) i += 2
    else if (theirs !== undefined && passes(theirs.toLowerCase())) j += 2
    else return false
  }
  return true
}

function isLost(legacy: string | undefined, candidate: string | undefined): boolean {
  return Boolean(legacy) && !candidate
}

/** The headers that are not the same on the wire, in a form in which equal meanings are equal values. */
export function differingHeaders(
  legacy: HeaderMap,
  candidate: HeaderMap,
  ignored: ReadonlySet<string>,
  context: Context,
): [legacy: Fields, candidate: Fields] {
  const ours = newFields()
  const theirs = newFields()
  const add = (name: string): void => {
    const a = legacy.get(name)
    let b = candidate.get(name)
    if (a && b && a !== b && URL_HEADERS.test(name)) b = withLegacySessionIds(a, b, context.masked)
    if (a === b || (ignored.has(name) && !(name === 'content-length' && lengthsCount(legacy, candidate, context))))
      return
    if (VALIDATORS.includes(name) && !isLost(a, b)) return
    if (a && b && isPolicyHeader(name) && differOnlyInNonces(a, b, context.masked)) return
    if (name === 'set-cookie') {
      const cookies = cookieValues(
        setCookies(legacy, context.at),
        setCookies(candidate, context.replayedAt ?? context.at),
        context.masked,
      )
      if (a !== undefined) ours[name] = cookies[0]
      if (b !== undefined) theirs[name] = cookies[1]
      return
    }
    if (name === 'expires' && Math.abs(freshness(legacy) - freshness(candidate)) <= 1000) return
    // On one and the same host, a change of scheme is behaviour.
    const sameHost = URL_HEADERS.test(name) && a?.replace('https:', 'http:') === b?.replace('https:', 'http:')
    const ourValue = a === undefined ? a : meaningOf(name, a, sameHost ? [] : context.legacyHosts)
    const theirValue = b === undefined ? b : meaningOf(name, b, sameHost ? [] : context.candidateHosts)
    if (ourValue !== undefined) ours[name] = ourValue
    if (theirValue !== undefined) theirs[name] = theirValue
  }
  for (const name of legacy.keys()) add(name)
  for (const name of candidate.keys()) if (!legacy.has(name)) add(name)
  return [ours, theirs]
}

/** The length is all that a HEAD says about the content, as long as it is the length of the content itself. */
function lengthsCount(legacy: HeaderMap, candidate: HeaderMap, { request }: Context): boolean {
  return (
    request.method === 'HEAD' &&
    [legacy, candidate].every((headers) => headers.has('content-length') && !headers.has('content-encoding'))
  )
}

function setCookies(headers: HeaderMap, now: number): SetCookies {
  return { lines: headers.get('set-cookie')?.split('\n') ?? [], now, date: Date.parse(headers.get('date') ?? '') }
}

function freshness(headers: HeaderMap): number {
  return Date.parse(headers.get('expires') ?? '') - Date.parse(headers.get('date') ?? '')
}

function meaningOf(name: string, joined: string, hosts: string[]): Value | undefined {
  if (SETS.test(name)) {
    const members = (/allow$|methods$/.test(name) ? joined : joined.toLowerCase())
      .split(/[,\n]/)
      .map((each) => each.trim())
    // Varying by encoding comes with compressing, which is not compared.
    const meant = members.filter((member) => member && !(name === 'vary' && member === 'accept-encoding'))
    return meant.length || name !== 'vary' ? meant.sort().join(', ') : undefined
  }
  const values = joined.split('\n').map((value) => {
    if (name === 'content-type') return mediaOf(value).identity
    return URL_HEADERS.test(name) ? withoutOwnOrigin(value, hosts) : value
  })
  return values.length === 1 ? values[0] : (Repeated.from(values) as Value[])
}

function withoutOwnOrigin(value: string, hosts: string[]): string {
  return value.replace(ORIGIN, (origin, before: string, host: string) =>
    hosts.some((own) => bareHost(own) === bareHost(host)) ? `${before}/` : origin,
  )
}
