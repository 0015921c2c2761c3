import { plainAddress } from '../../packages/http/dial.js'
import { isWebSocket } from '../../packages/http/message.js'
import { type HeaderList, headerValues, withoutHeaders } from '../../packages/model/traffic/headers.js'
import { type Origin, originForm } from '../../packages/model/traffic/origin.js'

export interface RewriteOptions {
  legacy: Origin
  /** Send legacy its own `Host` instead of the client's. */
  rewriteHost?: boolean
  /** Add the client's address to `X-Forwarded-For`. */
  forwardedFor?: boolean
}

/** The changes that the operator has asked for in every request. */
export interface Rewrite {
  /** The headers as they are captured, and so as the candidate gets them too. */
  observed(headers: HeaderList, clientAddress: string | undefined): HeaderList
  /** Further changes for legacy alone. */
  forLegacy(target: string, headers: HeaderList): [target: string, headers: HeaderList]
}

/** Undefined if requests are to stay as they are. */
export function rewriteOf({ legacy, rewriteHost, forwardedFor }: RewriteOptions): Rewrite | undefined {
  if (!legacy.basePath && !rewriteHost && !forwardedFor) return undefined
  return {
    observed(given, clientAddress) {
      // After an upgrade to HTTP/2, requests would reach legacy unchanged.
      const headers = isWebSocket(given) ? given : withoutHeaders(given, (name) => name === 'upgrade')
      if (!forwardedFor) return headers
      const chain = [...headerValues(headers, 'x-forwarded-for'), plainAddress(clientAddress) || 'unknown']
      return [...withoutHeaders(headers, (name) => name === 'x-forwarded-for'), 'X-Forwarded-For', chain.join(', ')]
    },
    forLegacy: (target, headers) => [
      target === '*' ? target : legacy.basePath + originForm(target),
      rewriteHost ? ['Host', legacy.host, ...withoutHeaders(headers, (name) => name === 'host')] : headers,
    ],
  }
}
