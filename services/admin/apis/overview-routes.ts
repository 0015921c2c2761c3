import { z } from 'zod'
import { causeSchema, readCauses } from '../../../packages/store/verdicts/read-causes.js'
import { overviewFilterSchema, overviewSchema, readOverview } from '../../../packages/store/verdicts/read-overview.js'
import { pipelineSchema, readPipeline } from '../../../packages/store/verdicts/read-pipeline.js'
import { type AdminApp, described, found, idParams, pageQuery, type RouteContext } from '../routes.js'

export function overviewRoutes(app: AdminApp, { store, relay }: RouteContext): void {
  app.get(
    '/overview',
    described('How many APIs are ready, and one page of them with their verdicts over time', {
      querystring: overviewFilterSchema,
      response: { 200: overviewSchema },
    }),
    ({ query }) => store.transaction((sql) => readOverview(sql, relay.verifyDiscovered, query)),
  )

  app.get(
    '/pipeline',
    described('Lag, drops, errors, and records that ended in no verdict', { response: { 200: pipelineSchema } }),
    () => store.transaction(readPipeline),
  )

  app.get(
    '/causes',
    described('Findings grouped across APIs, by the traffic that they affect', {
      querystring: pageQuery.extend({
        open: z.stringbool().default(true).describe('False for the findings that were triaged'),
        limit: z.coerce.number().int().min(1).max(100).default(25),
      }),
      response: { 200: z.object({ total: z.int(), causes: z.array(causeSchema) }) },
    }),
    ({ query }) => store.transaction((sql) => readCauses(sql, query)),
  )

  app.get(
    '/causes/:id',
    described('One cause, open or not', { params: idParams, response: { 200: causeSchema } }),
    async ({ params: { id } }) =>
      found((await store.transaction((sql) => readCauses(sql, { id, limit: 1, offset: 0 }))).causes[0], 'cause'),
  )
}
