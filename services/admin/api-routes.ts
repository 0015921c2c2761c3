import { z } from 'zod'
import { apiId, catchAllName, isSafeMethod, parseApiName } from '../../packages/model/api-name.js'
import { apiSettingsSchema, declarationSchema } from '../../packages/model/settings.js'
import {
  type ApiView,
  apiViewSchema,
  buildSchema,
  periodSchema,
  readApis,
  readBuilds,
  readPeriods,
} from '../../packages/store/read-apis.js'
import { declareApi, overrideApi } from '../../packages/store/settings.js'
import type { Sql } from '../../packages/store/store.js'
import { type Api, type Backing, found, idParams, inForceSchema, refusal } from './routes.js'

const changedSchema = apiViewSchema.extend(inForceSchema.shape)

export function apiRoutes(app: Api, { store, relay }: Backing): void {
  const readOne = async (sql: Sql, id: string): Promise<ApiView> =>
    found((await readApis(sql, relay.verifyDiscovered, id))[0], 'API')

  async function change(id: string, work: (sql: Sql) => Promise<void>): Promise<z.infer<typeof changedSchema>> {
    const api = await store.transaction(async (sql) => {
      await work(sql)
      const changed = await readOne(sql, id)
      const { method } = parseApiName(changed.name)
      const isLeftovers = changed.source === 'discovered' && changed.name === catchAllName(method)
      if (isLeftovers && !isSafeMethod(method) && changed.settings.mode !== 'off') {
        throw refusal(
          400,
          `${changed.name} collects requests of many kinds, writes among them. Declare the API you mean.`,
        )
      }
      return changed
    })
    return { ...api, broadcast: await relay.refresh() }
  }

  app.get(
    '/apis',
    {
      schema: {
        summary: 'Every API, with its settings and counts',
        response: { 200: z.object({ apis: z.array(apiViewSchema) }) },
      },
    },
    async () => ({ apis: await store.transaction((sql) => readApis(sql, relay.verifyDiscovered)) }),
  )

  app.post(
    '/apis',
    { schema: { summary: 'Declare an API', body: declarationSchema, response: { 201: changedSchema } } },
    async ({ body }, reply) => {
      const api = await change(apiId(body.name), async (sql) => {
        if (!(await declareApi(sql, body)))
          throw refusal(409, `${body.name} is declared already. Change it with PATCH.`)
      })
      return reply.code(201).send(api)
    },
  )

  app.get(
    '/apis/:id',
    {
      schema: {
        summary: 'One API, with its counts over time and by build',
        params: idParams,
        querystring: z.object({
          span: z.enum(['minute', 'hour', 'day']).default('minute'),
          limit: z.coerce.number().int().min(1).max(1440).default(60),
        }),
        response: { 200: apiViewSchema.extend({ periods: z.array(periodSchema), builds: z.array(buildSchema) }) },
      },
    },
    ({ params: { id }, query }) =>
      store.transaction(async (sql) => ({
        ...(await readOne(sql, id)),
        periods: await readPeriods(sql, id, query.span, query.limit),
        builds: await readBuilds(sql, id),
      })),
  )

  app.patch(
    '/apis/:id',
    {
      schema: {
        summary: 'Change the settings that are given',
        params: idParams,
        body: apiSettingsSchema.partial(),
        response: { 200: changedSchema },
      },
    },
    ({ params: { id }, body }) => change(id, (sql) => overrideApi(sql, id, body)),
  )

  app.delete(
    '/apis/:id/overrides',
    {
      schema: {
        summary: 'Go back to the config file and the defaults',
        params: idParams,
        response: { 200: changedSchema },
      },
    },
    ({ params: { id } }) => change(id, (sql) => overrideApi(sql, id, null)),
  )
}
