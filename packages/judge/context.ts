import type { Context } from '../compare/context.js'
import type { Exchange } from '../model/traffic/exchange.js'
import { headerValue } from '../model/traffic/headers.js'
import type { Systems } from '../model/verdicts/example.js'

/**
 * The context of an exchange. A system names itself by its own address, by the `Host` it was sent, or by that name with
 * its own port, as nginx does. The candidate may also be configured with the public name, which is the client's `Host`.
 */
export function contextOf({ request, at }: Pick<Exchange, 'request' | 'at'>, systems: Systems): Context {
  const host = headerValue(request.headers, 'host')
  const namesOf = (address: string | undefined): string[] => {
    const names = address ? [address] : []
    const port = /:\d+$/.exec(address ?? '')?.[0]
    if (host) names.push(host)
    if (host && port) names.push(host.replace(/:\d+$/, '') + port)
    return names
  }
  return { request, at, legacyHosts: namesOf(systems.legacy), candidateHosts: namesOf(systems.candidate) }
}
