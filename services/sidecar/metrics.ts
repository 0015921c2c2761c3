import { Counter, type Registry } from 'prom-client'
import { gaugesIn } from '../../packages/runtime/metrics.js'
import type { Sidecar } from './sidecar.js'

export type GatewayStats = ReturnType<Sidecar['stats']>

/** The gateway keeps plain numbers, which are read only when someone scrapes. */
export function gatewayMetrics(registry: Registry, stats: () => GatewayStats | Promise<GatewayStats>): void {
  new Counter({
    name: 'understudy_gateway_requests_total',
    help: 'Requests seen, by what became of them: captured, or the reason for a skip',
    labelNames: ['fate'],
    registers: [registry],
    async collect() {
      const { captured, skipped } = await stats()
      this.reset()
      for (const [fate, count] of [['captured', captured] as const, ...skipped]) this.inc({ fate }, count)
    },
  })
  const gauge = (name: string, help: string, read: (stats: GatewayStats) => number): unknown =>
    gaugesIn(registry)(name, help, async () => read(await stats()))
  gauge('understudy_gateway_buffered_bytes', 'Captured bytes that the bus has not taken', (now) => now.bufferedBytes)
  const version = (now: GatewayStats): number => now.settingsVersion ?? 0
  gauge('understudy_gateway_settings_version', 'The version of the settings in force, or 0', version)
  gauge('understudy_gateway_publishing', 'Whether the bus took the last batch', (now) => Number(now.publishing))
}
