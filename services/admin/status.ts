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
  function readiness(): { ready: boolean; checks: Record<string, boolean> } {
    const results = checks()
    return { ready: Object.values(results).every(Boolean), checks: results }
  }
  // Always 200: a restart mends none of the checks, and would cost clients their proxy and the verdicts that wait.
  app.get('/healthz', async () => ({ alive: true, ...readiness() }))
  app.get('/readyz', async (_, reply) => {
    const body = readiness()
    return reply.code(body.ready ? 200 : 503).send(body)
  })
  app.get('/metrics', async (_, reply) => reply.type(registry.contentType).send(await registry.metrics()))
  return app
}
