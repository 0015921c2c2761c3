import type { Socket } from 'node:net'
import { type DialOptions, dialler, isLoopback, plainAddress } from '../../http/dial.js'
import { type Connections, connectionsTo } from '../../http/pool.js'
import { headerValue } from '../../model/traffic/headers.js'
import type { Origin } from '../../model/traffic/origin.js'
import { entryOf } from '../../runtime/maps.js'
import type { Call } from '../call.js'

/** These sign in a connection, not a request (RFC 4559 §6). */
const CONNECTION_SIGN_IN = /^(NTLM|Negotiate|Kerberos)\b/i

export interface CandidateConnections {
  of(call: Call): Connections
  close(): Promise<unknown>
}

/**
 * The connections on which the candidate serves clients. Clients share them only where the candidate could not tell
 * them apart anyway: a remote client never uses a local one's, and one that signs in its connection has its own.
 */
export function candidateConnections(
  candidate: Origin,
  options: Pick<DialOptions, 'loopbackSource'>,
): CandidateConnections {
  const dial = dialler(candidate, { loopbackSource: options.loopbackSource })
  const shared = new Map<string, Connections>()
  // These close by themselves once they are idle, and so outlast a write whose client has left.
  const signedIn = new WeakMap<Socket, Connections>()
  return {
    of({ socket, headers }) {
      const client = { remoteAddress: socket.remoteAddress, localAddress: socket.localAddress }
      const connect = async (): Promise<Socket> => (await dial(client)).socket
      if (!signedIn.has(socket) && CONNECTION_SIGN_IN.test(headerValue(headers, 'authorization') ?? ''))
        signedIn.set(socket, connectionsTo(candidate, { mayConnect: () => true, connected() {} }, connect))
      const remote = plainAddress(client.remoteAddress)
      const source = isLoopback(remote) ? remote : `remote to ${client.localAddress}`
      return signedIn.get(socket) ?? entryOf(shared, source, () => connectionsTo(candidate, undefined, connect))
    },
    close: () => Promise.all([...shared.values()].map((each) => each.close())),
  }
}
