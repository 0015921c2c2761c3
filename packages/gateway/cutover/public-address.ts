import { type HeaderList, headerValue } from '../../model/traffic/headers.js'
import type { Origin } from '../../model/traffic/origin.js'
import { forwardedScheme, hostnameOf, pageScheme } from '../../replay/same-origin.js'

/** The `Host` is the client's own text, and goes into pages and headers only if it is no more than a host. */
const PLAIN_HOST = /^([\w.-]+|\[[\da-f:.]+\])(:\d+)?$/i
/** A scheme or none, then two slashes as they are written in a URL, in JSON that escapes them, or inside a query. */
const LINK_START = String.raw`(https?|wss?|(?<=^|["'(=<]))((?::|%3A)?(?://|\\/\\/|%2F%2F))`

/** Replaces the candidate's own address, which clients cannot reach, with the one that a client used. */
export interface PublicAddress {
  /** Whether bytes may name the candidate. It is much quicker than `inText`. */
  mayBeIn(bytes: Buffer): boolean
  /** The text has one character for each byte. */
  inText(text: string): string
  inHeaders(headers: HeaderList): string[]
}

/** For a client's request with `headers`, which came over TLS if `encrypted`. */
export function publicAddress(candidate: Origin, headers: HeaderList, encrypted: boolean): PublicAddress {
  const given = headerValue(headers, 'host') ?? ''
  const host = PLAIN_HOST.test(given) ? given : undefined
  const stated = forwardedScheme(headers)
  const ownScheme = stated === 'https' || candidate.origin.startsWith('https') ? 'https' : 'http'

  // An IPv6 address is spelled otherwise inside a query, so there is no one text to look for.
  const telltale = candidate.hostname.startsWith('[') ? '' : candidate.hostname

  function inText(text: string): string {
    if (host === undefined || !text.includes(telltale)) return text
    const scheme = stated ?? pageScheme(headers, host) ?? (encrypted ? 'https' : 'http')
    return text.replace(linksTo(candidate, stated !== undefined), (_, named: string, slashes: string) => {
      const start = named.toLowerCase() === ownScheme ? scheme : named
      return start + slashes + (slashes.includes('%') ? encodeURIComponent(host) : host)
    })
  }

  function inHeader(name: string, value: string): string {
    if (/^set-cookie$/i.test(name)) return withoutOwnDomain(value, candidate.hostname, hostnameOf(given))
    const own = [`${candidate.origin}/`, `${ownScheme}://${candidate.host}/`].find((start) => value.startsWith(start))
    if (!own || !/^(content-)?location$/i.test(name)) return inText(value)
    // A path that starts with two slashes would name another host.
    return inText(`/${value.slice(own.length).replace(/^[/\\]+/, '')}`)
  }

  return {
    mayBeIn: (bytes) => bytes.includes(telltale),
    inText,
    inHeaders: (list) => list.map((value, i) => (i % 2 ? inHeader(list[i - 1] as string, value) : value)),
  }
}

/** Matches the start of a URL on the candidate. Told a forwarded scheme, a servlet container leaves its own port out. */
function linksTo({ hostname, port }: Origin, isForwarded: boolean): RegExp {
  const name = [hostname, encodeURIComponent(hostname)].map((text) => text.replace(/[.[\]]/g, '\\$&')).join('|')
  const ownPort = port && `(?:(?::|%3A)${port})${isForwarded ? '?' : ''}`
  return new RegExp(`${LINK_START}(?:${name})${ownPort}(?![\\w@-]|\\.\\w|(?::|%3A)\\d)`, 'gi')
}

/** A browser drops a cookie for a domain that is not its site's. With no `Domain`, the cookie is for the site. */
function withoutOwnDomain(cookie: string, ownHostname: string, clientHostname: string): string {
  return cookie.replace(/; *domain *= *\.?([^;]*)/gi, (attribute, domain: string) => {
    const covers = (hostname: string): boolean => `.${hostname}`.endsWith(`.${domain.trim().toLowerCase()}`)
    return covers(ownHostname) && !covers(clientHostname) ? '' : attribute
  })
}
