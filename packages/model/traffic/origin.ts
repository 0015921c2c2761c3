import { UsageError } from '../../runtime/usage-error.js'

/** Where a system listens, and the base path that is put before every path sent to it. */
export interface Origin {
  origin: string
  host: string
  hostname: string
  port: string
  basePath: string
}

/** `what` names the flag or option, for the error. */
export function parseOrigin(text: string, what: string): Origin {
  const url = URL.canParse(text) ? new URL(text) : undefined
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new UsageError(`${what} must be a URL that starts with http:// or https://, such as http://127.0.0.1:3000`)
  }
  if (url.username || url.password || url.search || url.hash) {
    throw new UsageError(`${what} may have a base path, but no user name, password, query or fragment`)
  }
  const { origin, host, hostname, port } = url
  return { origin, host, hostname, port, basePath: url.pathname.replace(/\/+$/, '') }
}

/** The path and query of a request target. A host in it (RFC 9112 §3.2.2) is dropped, never connected to. */
export function originForm(target: string): string {
  if (target.startsWith('/')) return target
  const rest = target.replace(/^[a-z][a-z\d+.-]*:\/\/[^/?]*/i, '')
  return rest.startsWith('/') ? rest : `/${rest}`
}

/** What follows the first `?` of a request's target, or nothing. */
export function queryOf(target: string): string {
  const at = target.indexOf('?')
  return at < 0 ? '' : target.slice(at + 1)
}

/** A host name as a socket takes it, without the brackets that an IPv6 address has in a URL. */
export function bareHost(hostname: string): string {
  return hostname.replace(/[[\]]/g, '')
}
