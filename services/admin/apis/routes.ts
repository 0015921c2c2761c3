import { z } from 'zod'
import {
  apiId,
  apiNameSchema,
  catchAllName,
  isSafeMethod,
  parseApiName,
} from '../../../packages/model/settings/api-name.js'
import { apiSettingsSchema, declarationSchema } from '../../../packages/model/settings/settings.js'
import { criteriaSchema } from '../../../packages/report/readiness.js'
import { audit } from '../../../packages/store/access/audit.js'
import { changeSettings } from '../../../packages/store/settings/change.js'
import { declareApi, overrideApi, setCriteria } from '../../../packages/store/settings/settings.js'
import { correctTemplate, foldDiscovered } from '../../../packages/store/settings/template.js'
import type { Sql } from '../../../packages/store/sql.js'
import {
  type ApiView,
  apiViewSchema,
  buildSchema,
  periodSchema,
  readApis,
  readBuilds,
  readPeriods,
} from '../../../packages/store/verdicts/read-apis.js'
import { type ChangeRequest, checkRevision, conditionalHeaders, inForceSchema } from '../changes.js'
import { type AdminApp, described, found, idParams, type RouteContext, refusal } from '../routes.js'

const changedSchema = apiViewSchema.extend(inForceSchema.shape)
const detailSchema = apiViewSchema.extend({ periods: z.array(periodSchema), builds: z.array(buildSchema) })
export type ApiDetail = z.infer<typeof detailSchema>
const changing = { params: idParams, headers: conditionalHeaders, response: { 200: changedSchema } }

export function apiRoutes(app: AdminApp, { store, relay }: RouteContext): void {
  const readOne = async (sql: Sql, id: string): Promise<ApiView> =>
    found((await readApis(sql, relay.verifyDiscovered, id))[0], 'API')

  /** With no `id`, there is no API until `work` has made it. */
  async function change(
    { user, headers }: ChangeRequest,
    id: string | undefined,
    work: (sql: Sql) => Promise<unknown>,
    idAfterwards = id ?? '',
  ): Promise<z.infer<typeof changedSchema>> {
    const api = await store.transaction(async (sql) => {
      await changeSettings(sql, user.name, async () => {
        if (id) checkRevision(headers, (await readOne(sql, id)).revision)
        await work(sql)
      })
      const changed = await readOne(sql, idAfterwards)
      const { method } = parseApiName(changed.name)
      const isCatchAll = changed.source === 'discovered' && changed.name === catchAllName(method)
      if (isCatchAll && !isSafeMethod(method) && changed.settings.mode !== 'off') {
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
    described('Every API, with its settings and counts', {
      response: { 200: z.object({ apis: z.array(apiViewSchema) }) },
    }),
    async () => ({ apis: await store.transaction((sql) => readApis(sql, relay.verifyDiscovered)) }),
  )

  app.post(
    '/apis',
    described('Declare an API', { body: declarationSchema, response: { 201: changedSchema } }),
    async (request, reply) => {
      const { body } = request
      async function declare(sql: Sql): Promise<void> {
        if (!(await declareApi(sql, body)))
          throw refusal(409, `${body.name} is declared already. Change it with PATCH.`)
        await foldDiscovered(sql)
      }
      const api = await change(request, undefined, declare, apiId(body.name))
      return reply.code(201).send(api)
    },
  )

  app.get(
    '/apis/:id',
    described('One API, with its counts over time and by build', {
      params: idParams,
      querystring: z.object({
        span: z.enum(['minute', 'hour', 'day']).default('minute'),
        limit: z.coerce.number().int().min(1).max(1440).default(60),
      }),
      response: { 200: detailSchema },
    }),
    ({ params: { id }, query }) =>
      store.transaction(async (sql) => ({
        ...(await readOne(sql, id)),
        periods: await readPeriods(sql, id, query.span, query.limit),
        builds: await readBuilds(sql, id),
      })),
  )

  app.patch(
    '/apis/:id',
    described('Change the settings that are given', { ...changing, body: apiSettingsSchema.partial() }),
    (request) => change(request, request.params.id, (sql) => overrideApi(sql, request.params.id, request.body)),
  )

  app.delete('/apis/:id/overrides', described('Go back to the config file and the defaults', changing), (request) =>
    change(request, request.params.id, (sql) => overrideApi(sql, request.params.id, null)),
  )

  app.put(
    '/apis/:id/criteria',
    described('Set what it takes for this API to be ready; what is left out is inherited', {
      ...changing,
      body: criteriaSchema.partial(),
    }),
    (request) => change(request, request.params.id, (sql) => setCriteria(sql, request.params.id, request.body)),
  )

  app.put(
    '/apis/:id/template',
    described('Correct a path template. Discovered APIs that fit the new one are folded into it', {
      ...changing,
      body: z.strictObject({ name: apiNameSchema }),
    }),
    (request) => {
      const { params, body, user } = request
      async function correct(sql: Sql): Promise<void> {
        const { name } = await readOne(sql, params.id)
        const folded = await correctTemplate(sql, relay.verifyDiscovered, params.id, body.name)
        const entry = { action: 'correct template', target: body.name, apiId: apiId(body.name) }
        await audit(sql, user.name, [{ ...entry, before: { name }, after: { name: body.name, folded } }])
      }
      return change(request, params.id, correct, apiId(body.name))
    },
  )
}
