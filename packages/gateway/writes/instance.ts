import type { Socket } from 'node:net'
import { connectionsTo } from '../../http/pool.js'
import type { CapturedRequest } from '../../model/traffic/exchange.js'
import type { Origin } from '../../model/traffic/origin.js'
import { type Answer, createClient, type Failure } from '../../replay/client.js'

/**
 * The rehearsal-only instance, over one connection at a time. What holds for a connection holds for one process: no
 * restart and no load balancer can put another behind it.
 */
export interface Instance {
  /** With `over`, the request is sent on that connection or not at all. */
  ask(request: CapturedRequest, over?: Socket): Promise<Answer | Failure | 'reconnected'>
  /** The connection that is open, if one is. */
  connection(): Socket | undefined
  close(): Promise<void>
}

export function instanceAt(origin: Origin, timeoutMs: number): Instance {
  let latest: Socket | undefined
  let pinned = false
  let refused = false
  const single = {
    mayConnect(): boolean {
      refused = pinned
      return !pinned
    },
    connected(socket: Socket): void {
      latest = socket
    },
  }
  const client = createClient(origin, timeoutMs, connectionsTo(origin, single))
  const connection = (): Socket | undefined => (latest?.writable ? latest : undefined)
  return {
    connection,
    async ask({ url: path, ...request }, over) {
      if (over && over !== connection()) return 'reconnected'
      pinned = over !== undefined
      refused = false
      const answer = await client.ask({ ...request, path, headers: [...request.headers] })
      return refused && answer === 'unreachable' ? 'reconnected' : answer
    },
    close: client.close,
  }
}
