import { createServer } from 'node:net'
import { createObserver, type Observer, type ObserverOptions } from '../../packages/gateway/observer.js'
import { type DialOptions, dialler } from '../../packages/http/dial.js'
import { type Address, listen } from '../../packages/http/listen.js'
import { rateLimiter } from '../../packages/runtime/rate.js'
import { Connection, type ConnectionContext } from './connection.js'
import { type RewriteOptions, rewriteOf } from './rewrite.js'

const DRAIN_MS = 20_000
const DRAIN_CHECK_MS = 50
/** An idle connection outlives a load balancer's usual 60 s. */
const IDLE_CHECK_MS = 12_000
const IDLE_CHECKS = 7

export interface SidecarOptions extends Omit<ObserverOptions, 'legacy'>, Address, DialOptions, RewriteOptions {}

export interface Sidecar {
  url: string
  stats: Observer['stats']
  /** Finishes the requests under way, then publishes what was captured. */
  close(): Promise<void>
}

/** A reverse proxy that passes bytes to and from legacy, with the gateway's observer beside them. */
export async function startSidecar(options: SidecarOptions): Promise<Sidecar> {
  const { legacy, log } = options
  const observer = createObserver({ ...options, legacy: legacy.origin })
  const mayLog = rateLimiter()
  const context: ConnectionContext = {
    observer,
    dial: dialler(legacy, options),
    rewrite: rewriteOf(options),
    isDraining: false,
    noAnswer(error?: NodeJS.ErrnoException) {
      if (mayLog(Date.now(), 0.2)) log.warn({ cause: error?.code ?? error?.name ?? 'closed' }, 'Legacy did not answer')
    },
  }
  const connections = new Set<Connection>()
  const socketOptions = { allowHalfOpen: true, noDelay: true, keepAlive: true, keepAliveInitialDelay: 60_000 }
  const server = createServer(socketOptions, (client) => {
    const connection = new Connection(context, client)
    connections.add(connection)
    client.on('close', () => connections.delete(connection))
  })

  function closeIdle(checks: number): void {
    for (const connection of connections) connection.closeIfIdle(checks)
  }

  await observer.settled
  const url = await listen(server, options, '--port').catch(async (error) => {
    await observer.close()
    throw error
  })
  // Out of file descriptors, for instance. The connections that are open must go on.
  server.on('error', ({ code }: NodeJS.ErrnoException) => {
    if (mayLog(Date.now(), 0.2)) log.warn({ cause: code }, 'A connection could not be accepted')
  })
  let checking = setInterval(closeIdle, IDLE_CHECK_MS, IDLE_CHECKS)
  return {
    url,
    stats: observer.stats,
    async close() {
      context.isDraining = true
      server.close()
      clearInterval(checking)
      checking = setInterval(closeIdle, DRAIN_CHECK_MS, 2)
      const deadline = setTimeout(() => {
        for (const { client } of connections) client.destroy()
      }, DRAIN_MS)
      await Promise.all([...connections].map(({ client }) => new Promise((resolve) => client.on('close', resolve))))
      clearInterval(checking)
      clearTimeout(deadline)
      await observer.close()
    },
  }
}
