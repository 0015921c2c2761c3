import { endToEnd } from '../http/message.js'
import type { CapturedRequest } from '../model/exchange.js'
import { headerValue, withoutHeaders } from '../model/headers.js'
import type { Origin } from '../model/origin.js'
import type { CandidateSettings } from '../model/settings.js'
import { OWN_HEADER_PREFIX, REPLAY_HEADER } from '../secret/replay-mark.js'
import type { OutgoingRequest } from './client.js'

/**
 * A captured request as it is sent again, with the changes that `settings` ask for and the replay mark.
 * Gives undefined if a header is to come from a variable that is not set.
 */
export function replayOf(
  { method, url, headers: captured, body }: CapturedRequest,
  { stripPrefix, addPrefix, keepHost, headers: changes }: CandidateSettings,
  mark: string,
): OutgoingRequest | undefined {
  const headers = endToEnd(
    captured,
    (name) =>
      name === 'content-length' ||
      (name === 'host' && !keepHost) ||
      name.startsWith(OWN_HEADER_PREFIX) ||
      (changes !== undefined && Object.hasOwn(changes, name)),
  )
  for (const name in changes) {
    const change = changes[name]
    const value = change && typeof change === 'object' ? process.env[change.env] : change
    if (value === undefined) return undefined
    if (value !== null) headers.push(name, value)
  }
  headers.push(REPLAY_HEADER, mark)
  return { method, path: stripPrefix || addPrefix ? movePath(url, stripPrefix, addPrefix) : url, headers, body }
}

/** A write as the candidate is to see it in a rehearsal. It has no replay mark, which would make it read-only. */
export function rehearsalOf(
  captured: CapturedRequest,
  settings: CandidateSettings,
  candidate: Origin,
): CapturedRequest | undefined {
  const replay = replayOf(captured, settings, '')
  if (!replay) return undefined
  const headers = withoutHeaders(replay.headers, (name) => name === REPLAY_HEADER)
  if (headerValue(headers, 'host') === undefined) headers.unshift('Host', candidate.host)
  return { method: replay.method, url: replay.path, headers, body: replay.body }
}

function movePath(url: string, stripPrefix = '', addPrefix = ''): string {
  const strip = stripPrefix.replace(/\/$/, '')
  const rest = url.startsWith(strip) && /^($|[/?;])/.test(url.slice(strip.length)) ? url.slice(strip.length) : url
  const path = addPrefix.replace(/\/$/, '') + rest
  return path.startsWith('/') ? path : `/${path}`
}
