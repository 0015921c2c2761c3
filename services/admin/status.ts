import Fastify, { type FastifyInstance } from 'fastify'
import type { Registry } from 'prom-client'
import { gaugesIn, type Sample } from '../../packages/runtime/metrics.js'

export interface StatusOptions {
  registry: Registry
  /** What this process needs in order to work, and whether each is there. */
  checks(): Record<string, boolean>
}

/** A server with the routes that need no token. Requests are not logged, since a URL can hold anything. */
export function statusServer({ registry, checks }: StatusOptions): FastifyInstance {
  const help = 'Whether each thing that this process needs is there, as in /readyz'
  const passed = (): Sample[] => Object.entries(checks()).map(([check, isThere]) => [{ check }, Number(isThere)])
  gaugesIn(registry)('understudy_ready', help, passed, ['check'])
  const app = Fastify()
  app.get('/healthz', async () => ({ alive: true }))
  app.get('/readyz', async (_, reply) => {
    const results = checks()
    const ready = Object.values(results).every(Boolean)
    return reply.code(ready ? 200 : 503).send({ ready, checks: results })
  })
  app.get('/metrics', async (_, reply) => reply.type(registry.contentType).send(await registry.metrics()))
  return app
}
