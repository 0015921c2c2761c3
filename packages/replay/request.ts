import { endToEnd } from '../http/message.js'
import type { CandidateSettings } from '../model/settings/settings.js'
import type { CapturedRequest } from '../model/traffic/exchange.js'
import { headerValue } from '../model/traffic/headers.js'
import type { Origin } from '../model/traffic/origin.js'
import { OWN_HEADER_PREFIX } from '../secret/replay-mark.js'
import type { OutgoingRequest } from './client.js'
import { keepOriginRelation } from './same-origin.js'

export type Addressed = Pick<OutgoingRequest, 'path' | 'headers'>

/**
 * A request's path and headers with the changes that `settings` ask for, and without its length.
 * Gives undefined if a header is to come from a variable that is not set. Leave `candidate` out for legacy, which must
 * be asked again as it was asked first.
 */
export function addressedTo(
  { url, headers: captured }: Pick<CapturedRequest, 'url' | 'headers'>,
  { stripPrefix, addPrefix, keepHost, headers: changes }: CandidateSettings,
  candidate: Origin | undefined,
): Addressed | undefined {
  const headers = endToEnd(
    captured,
    (name) =>
      name === 'content-length' ||
      (name === 'host' && !keepHost) ||
      name.startsWith(OWN_HEADER_PREFIX) ||
      (changes !== undefined && Object.hasOwn(changes, name)),
  )
  const clientHost = headerValue(captured, 'host')
  // A setting that names the forwarded host tells the candidate its public name, with which `Origin` agrees as it is.
  if (candidate && clientHost && !changes?.['x-forwarded-host'] && !changes?.forwarded) {
    const host = typeof changes?.host === 'string' ? changes.host : keepHost ? clientHost : candidate.host
    keepOriginRelation(headers, clientHost, { scheme: candidate.origin.startsWith('https') ? 'https' : 'http', host })
  }
  for (const name in changes) {
    const change = changes[name]
    const value = change && typeof change === 'object' ? process.env[change.env] : change
    if (value === undefined) return undefined
    if (value !== null) headers.push(name, value)
  }
  return { path: stripPrefix || addPrefix ? movePath(url, stripPrefix, addPrefix) : url, headers }
}

/**
 * A write as the candidate is to see it in a rehearsal. It has no replay mark, which would make it read-only. Undefined
 * if the settings take a header from a variable that is not set.
 */
export function rehearsalOf(
  request: CapturedRequest,
  settings: CandidateSettings,
  candidate: Origin,
): CapturedRequest | undefined {
  const { path: url, headers } = addressedTo(request, settings, candidate) ?? {}
  if (!url || !headers) return undefined
  if (headerValue(headers, 'host') === undefined) headers.unshift('Host', candidate.host)
  return { method: request.method, url, headers, body: request.body }
}

function movePath(url: string, stripPrefix = '', addPrefix = ''): string {
  const strip = stripPrefix.replace(/\/$/, '')
  const rest = url.startsWith(strip) && /^($|[/?;])/.test(url.slice(strip.length)) ? url.slice(strip.length) : url
  const path = addPrefix.replace(/\/$/, '') + rest
  return path.startsWith('/') ? path : `/${path}`
}
