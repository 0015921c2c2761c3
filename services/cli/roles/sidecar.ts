import { once } from 'node:events'
import { MessageChannel, type MessagePort } from 'node:worker_threads'
import type { RehearsalOptions } from '../../../packages/gateway/writes/rehearsals.js'
import { type Running, startThread } from '../../../packages/runtime/thread.js'
import type { GatewayStats } from '../../sidecar/metrics.js'
import type { SidecarOptions } from '../../sidecar/sidecar.js'

export interface ProxyStart
  extends Omit<SidecarOptions, 'publisher' | 'coordination' | 'turns' | 'rehearsals' | 'keys' | 'log'> {
  record?: string
  rehearse?: RehearsalOptions
  bus: MessagePort
  stats: MessagePort
  /** The name of the in-process coordination. */
  channel: string
  secret: string
  logLevel: string
}

export interface ProxyThread extends Running {
  stats(): Promise<GatewayStats>
}

/** Runs the sidecar on a thread of its own, so that nothing else in the process can delay a client. */
export async function startProxyThread(options: Omit<ProxyStart, 'stats'>): Promise<ProxyThread> {
  const { port1: stats, port2 } = new MessageChannel()
  const start: ProxyStart = { ...options, stats: port2 }
  return {
    ...(await startThread(new URL('sidecar-thread.js', import.meta.url), start, {
      transferList: [options.bus, port2],
    })),
    async stats() {
      stats.postMessage(null)
      return (await once(stats, 'message'))[0]
    },
  }
}
