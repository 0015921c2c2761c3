import { hash, timingSafeEqual } from 'node:crypto'
import swagger from '@fastify/swagger'
import type { FastifyError, FastifyInstance } from 'fastify'
import { jsonSchemaTransform, type ZodTypeProvider } from 'fastify-type-provider-zod'
import type { z } from 'zod'
import type { Log } from '../../packages/model/log.js'
import { parseOrExplain, placeOf, UsageError } from '../../packages/model/usage-error.js'
import { apiRoutes } from './api-routes.js'
import { findingRoutes } from './finding-routes.js'
import { bookMetrics } from './metrics.js'
import { type Backing, refusal } from './routes.js'
import { settingsRoutes } from './settings-routes.js'
import { type StatusOptions, statusServer } from './status.js'

export interface AdminOptions extends Backing, StatusOptions {
  token: string
  log: Log
}

/** The status routes, and under `/api` everything that needs the bearer token. */
export function adminServer(options: AdminOptions): FastifyInstance {
  bookMetrics(options.registry, options.store)
  return statusServer(options).register(
    async (scope) => {
      const expected = hash('sha256', options.token, 'buffer')
      scope.addHook('onRequest', async ({ headers }, reply) => {
        reply.header('cache-control', 'no-store')
        const given = /^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1] ?? ''
        if (timingSafeEqual(hash('sha256', given, 'buffer'), expected)) return
        reply.header('www-authenticate', 'Bearer')
        throw refusal(401, 'Send the admin token as "Authorization: Bearer TOKEN"')
      })
      explainErrors(scope, options.log)
      await scope.register(swagger, {
        transform: jsonSchemaTransform,
        openapi: {
          openapi: '3.1.0',
          info: { title: 'Understudy admin API', version: '1' },
          components: { securitySchemes: { token: { type: 'http', scheme: 'bearer' } } },
          security: [{ token: [] }],
        },
      })
      const app = scope.withTypeProvider<ZodTypeProvider>()
      for (const routes of [apiRoutes, settingsRoutes, findingRoutes]) routes(app, options)
      app.get('/openapi.json', { schema: { summary: 'This document' } }, async () => scope.swagger())
    },
    { prefix: '/api' },
  )
}

function explainErrors(app: FastifyInstance, log: Log): void {
  app.setValidatorCompiler<z.ZodType>(({ schema, httpPart }) => (input) => {
    try {
      return { value: parseOrExplain(schema, input, (path) => placeOf(path) || `The ${httpPart}`) }
    } catch (error) {
      return { error: error as Error }
    }
  })
  // Handlers are typed by the response schemas, so checking every answer again would only cost time.
  app.setSerializerCompiler(() => (data) => JSON.stringify(data))
  app.setErrorHandler<FastifyError>((error, request, reply) => {
    const status = error instanceof UsageError ? 400 : error.statusCode
    if (status && status < 500) return reply.code(status).send({ error: error.message })
    log.error({ cause: error.code ?? error.name, route: request.routeOptions.url }, 'An admin request failed')
    return reply.code(503).send({ error: 'The store did not complete this request; see /readyz and the log' })
  })
}
