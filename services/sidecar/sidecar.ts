import { once } from 'node:events'
import { createServer, IncomingMessage, ServerResponse } from 'node:http'
import type { Socket } from 'node:net'
import { createObserver, type Observer, type ObserverOptions } from '../../packages/gateway/observer.js'
import { forward, type Upstream } from '../../packages/http/forward.js'
import { type Address, listen } from '../../packages/http/listen.js'
import { isWebSocket } from '../../packages/http/message.js'
import { connectionsTo, MAX_HEADER_BYTES } from '../../packages/http/pool.js'
import type { Origin } from '../../packages/model/traffic/origin.js'
import { rateLimiter } from '../../packages/runtime/rate.js'

const DRAIN_MS = 20_000

export interface SidecarOptions extends Omit<ObserverOptions, 'legacy'>, Address {
  legacy: Origin
  rewriteHost?: boolean
}

export interface Sidecar {
  url: string
  stats: Observer['stats']
  /** Finishes the requests under way, then publishes what was captured. */
  close(): Promise<void>
}

/** Only a WebSocket leaves HTTP/1.1. Java's client offers `Upgrade: h2c` on ordinary requests, with their bodies. */
class Request extends IncomingMessage {
  private offersUpgrade = false
  get upgrade(): boolean {
    return this.offersUpgrade && (this.method === 'CONNECT' || isWebSocket(this))
  }
  set upgrade(offered: boolean) {
    this.offersUpgrade = offered
  }
}

/** A reverse proxy in front of legacy, with the gateway's observer on it. */
export async function startSidecar(options: SidecarOptions): Promise<Sidecar> {
  const { legacy, log } = options
  const observer = createObserver({ ...options, legacy: legacy.origin })
  const mayLog = rateLimiter()
  const upstream: Upstream = {
    connections: connectionsTo(legacy),
    rewriteHost: options.rewriteHost ?? false,
    failed({ code, name }: NodeJS.ErrnoException) {
      if (mayLog(Date.now(), 0.2)) log.warn({ cause: code ?? name }, 'Legacy did not answer')
    },
  }
  const tunnels = new Set<Socket>()
  let draining = false

  function handle(req: IncomingMessage, res: ServerResponse): void {
    if (draining) res.shouldKeepAlive = false
    observer.observe(req, res, undefined, (tap) => forward(upstream, req, res, tap))
  }

  const server = createServer(
    // An upload takes as long as it takes; an idle connection outlives a load balancer's usual 60 s.
    { IncomingMessage: Request, maxHeaderSize: MAX_HEADER_BYTES, requestTimeout: 0, keepAliveTimeout: 72_000 },
    handle,
  )
  server.headersTimeout = 60_000
  server.on('checkExpectation', handle)
  server.on('upgrade', (req: IncomingMessage, socket: Socket, early: Buffer) => {
    tunnels.add(socket)
    socket.on('close', () => tunnels.delete(socket)).on('error', () => socket.destroy())
    socket.unshift(early)
    // For an answer that refuses the upgrade.
    const res = new ServerResponse(req)
    res.shouldKeepAlive = false
    res.assignSocket(socket)
    res.on('finish', () => socket.destroySoon())
    socket.on('drain', () => res.emit('drain'))
    handle(req, res)
  })

  async function release(): Promise<void> {
    await observer.close()
    await upstream.connections.close()
  }

  await observer.settled
  const url = await listen(server, options, '--port').catch(async (error) => {
    await release()
    throw error
  })
  return {
    url,
    stats: observer.stats,
    async close() {
      draining = true
      const closed = once(server.close(), 'close')
      for (const socket of tunnels) socket.destroy()
      const sweep = setInterval(() => server.closeIdleConnections(), 50)
      const deadline = setTimeout(() => server.closeAllConnections(), DRAIN_MS)
      await closed
      clearInterval(sweep)
      clearTimeout(deadline)
      await release()
    },
  }
}
