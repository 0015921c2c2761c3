import swagger from '@fastify/swagger'
import type { FastifyError, FastifyInstance } from 'fastify'
import { jsonSchemaTransform, type ZodTypeProvider } from 'fastify-type-provider-zod'
import type { z } from 'zod'
import type { Log } from '../../packages/runtime/log.js'
import { parseOrExplain, placeOf, UsageError } from '../../packages/runtime/usage-error.js'
import { whyUnstorable } from '../../packages/store/sql.js'
import { accessRoutes, requireToken } from './access/routes.js'
import { overviewRoutes } from './apis/overview-routes.js'
import { apiRoutes } from './apis/routes.js'
import { settingsRoutes } from './apis/settings-routes.js'
import { consoleFiles } from './console.js'
import { findingRoutes } from './findings/routes.js'
import { triageRoutes } from './findings/triage-routes.js'
import { storeMetrics } from './metrics.js'
import { reportRoutes } from './reports/routes.js'
import { scheduleRoutes } from './reports/schedule-routes.js'
import { described, type RouteContext } from './routes.js'
import { type StatusOptions, statusServer } from './status.js'

const ROUTES = [
  overviewRoutes,
  apiRoutes,
  settingsRoutes,
  findingRoutes,
  triageRoutes,
  reportRoutes,
  scheduleRoutes,
  accessRoutes,
]

export interface AdminOptions extends RouteContext, StatusOptions {
  token: string
  log: Log
}

/** The status routes, the console, and under `/api` everything that needs a bearer token. */
export function adminServer(options: AdminOptions): FastifyInstance {
  storeMetrics(options.registry, options)
  return statusServer(options)
    .register(consoleFiles)
    .register(
      async (scope) => {
        requireToken(scope, options.store, options.token)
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
        for (const routes of ROUTES) routes(app, options)
        scope.setNotFoundHandler((_, reply) =>
          reply.code(404).send({ error: 'There is no such route; see /api/openapi.json' }),
        )
        app.get('/openapi.json', described('This document'), async () => scope.swagger())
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
    const status = error.statusCode ?? (error instanceof UsageError ? 400 : undefined)
    if (status && status < 500) return reply.code(status).send({ error: error.message })
    const refusal = whyUnstorable(error)
    if (refusal) return reply.code(400).send({ error: refusal })
    log.error({ cause: error.code ?? error.name, route: request.routeOptions.url }, 'An admin request failed')
    return reply.code(503).send({ error: 'The store did not complete this request; see /readyz and the log' })
  })
}
