import { type HeaderList, headerValue } from '../model/traffic/headers.js'

/** The scheme and `host[:port]` by which a request names the site that it is for. */
export interface Site {
  scheme: string
  host: string
}

const ORIGIN = /^(https?):\/\/([^/?#]*)/i
const FOREIGN_HOST = 'cross-site.invalid'

/** The scheme that a proxy in front says the client used. */
export function forwardedScheme(headers: HeaderList): string | undefined {
  const stated =
    /\bproto="?(https?)\b/i.exec(headerValue(headers, 'forwarded') ?? '') ??
    /^(https?)\b/i.exec(headerValue(headers, 'x-forwarded-proto') ?? '')
  return stated?.[1]?.toLowerCase()
}

/** The scheme of a URL on `host`, or undefined if the URL is another host's. */
function schemeOn(host: string, url = ''): string | undefined {
  const [, scheme, authority] = ORIGIN.exec(url.toLowerCase()) ?? []
  const defaultPort = scheme === 'https' ? /:443$/ : /:80$/
  return authority?.replace(defaultPort, '') === host.toLowerCase().replace(defaultPort, '') ? scheme : undefined
}

/** The scheme of the page that made a request, if that page is on `host`. */
export function pageScheme(headers: HeaderList, host: string): string | undefined {
  return schemeOn(host, headerValue(headers, 'origin')) ?? schemeOn(host, headerValue(headers, 'referer'))
}

/** A `host[:port]` without its port, in lower case. */
export function hostnameOf(host: string): string {
  return host.replace(/:\d+$/, '').toLowerCase()
}

/**
 * Frameworks check a form's `Origin` or `Referer` against `Host`, or against the forwarded host, port and scheme. When a
 * request for `clientHost` is sent with the `Host` of `own`, this changes the others to match, so that a same-origin
 * request stays same-origin and a cross-origin one stays cross-origin.
 */
export function keepOriginRelation(headers: string[], clientHost: string, own: Site): void {
  if (clientHost.toLowerCase() === own.host.toLowerCase()) return
  const stated = forwardedScheme(headers)
  const site = { host: own.host, scheme: stated === 'https' ? stated : own.scheme }
  let isSameOrigin = false
  for (let i = 0; i < headers.length; i += 2) {
    if (!/^(origin|referer)$/i.test(headers[i] as string)) continue
    const url = headers[i + 1] as string
    const scheme = schemeOn(clientHost, url)
    // If no proxy states the scheme, either may be the client's: TLS ends in front of the gateway.
    if (scheme && scheme === (stated ?? scheme)) {
      headers[i + 1] = url.replace(ORIGIN, () => `${site.scheme}://${site.host}`)
      isSameOrigin = true
    } else if (schemeOn(own.host, url)) headers[i + 1] = url.replace(ORIGIN, `$1://${FOREIGN_HOST}`)
  }
  if (isSameOrigin) renameForwarded(headers, hostnameOf(clientHost), site)
}

function renameForwarded(headers: string[], clientHostname: string, { scheme, host }: Site): void {
  const isClients = (named: string): boolean => hostnameOf(named.trim()) === clientHostname
  const port = /:(\d+)$/.exec(host)?.[1] ?? (scheme === 'https' ? '443' : '80')
  // Tomcat takes a forwarded scheme with no port to mean the scheme's default port.
  if (headerValue(headers, 'x-forwarded-proto') && !headerValue(headers, 'x-forwarded-port'))
    headers.push('X-Forwarded-Port', port)
  for (let i = 0; i < headers.length; i += 2) {
    const name = (headers[i] as string).toLowerCase()
    const value = headers[i + 1] as string
    if (name === 'x-forwarded-port') headers[i + 1] = port
    else if (name === 'x-forwarded-proto') headers[i + 1] = scheme
    else if (name === 'x-forwarded-host')
      headers[i + 1] = value.replace(/[^,\s]+/g, (named) => (isClients(named) ? host : named))
    else if (name === 'forwarded') {
      headers[i + 1] = value
        .replace(/\bhost="?([^";,]*)"?/gi, (pair, named) => (isClients(named) ? `host="${host}"` : pair))
        .replace(/\bproto="?https?"?/gi, `proto=${scheme}`)
    }
  }
}
