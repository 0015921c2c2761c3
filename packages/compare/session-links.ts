import type { MaskedValues } from './context.js'
import { sessionsAgree } from './cookie.js'

// A server that cannot count on cookies puts the session id into its links: `/home;jsessionid=…`.

/** Only the names of frameworks. Any other parameter may say which record is meant. */
const NAMES = 'jsessionid|phpsessid|sessid|sessionid|aspsessionid[a-z]*|oscsid|zenid'
const PARAMETER = new RegExp(`^(?:${NAMES})$`, 'i')
/** A parameter of the path or the query, or ASP.NET's segment `(S(id))`. It splits a link at each id. */
const SESSION_ID = new RegExp(String.raw`([;?&](?:${NAMES})=|\/\(S\()([^;&#?/\s"'<>()]+)`, 'i')

export function isSessionParameter(name: string): boolean {
  return PARAMETER.test(name)
}

/** The candidate's link, with legacy's session id wherever both have one of the same shape. */
export function withLegacySessionIds(legacy: string, candidate: string, masked?: MaskedValues): string {
  const [ours, theirs] = [legacy.split(SESSION_ID), candidate.split(SESSION_ID)]
  if (ours.length !== theirs.length) return candidate
  return theirs
    .map((piece, i) => (i % 3 === 2 && sessionsAgree(ours[i] as string, piece, 0, masked) ? ours[i] : piece))
    .join('')
}
