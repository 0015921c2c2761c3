import { z } from 'zod'
import { renderSlack } from '../../../packages/report/formats/text.js'
import { audit } from '../../../packages/store/access/audit.js'
import {
  alertsSchema,
  deliverySchema,
  queueDelivery,
  readAlerts,
  readDeliveries,
  saveAlerts,
} from '../../../packages/store/reports/deliveries.js'
import { closePeriod, readPeriod } from '../../../packages/store/reports/period.js'
import {
  deleteSchedule,
  lockSchedules,
  readSchedules,
  type Schedule,
  type ScheduleInput,
  saveSchedule,
  scheduleInputOf,
  scheduleInputSchema,
  scheduleSchema,
} from '../../../packages/store/reports/schedules.js'
import { newId, revisionOf } from '../../../packages/store/settings/revision.js'
import type { Sql } from '../../../packages/store/sql.js'
import { readApis } from '../../../packages/store/verdicts/read-apis.js'
import { type ChangeRequest, checkRevision, conditionalHeaders } from '../changes.js'
import { type AdminApp, described, found, idParams, type RouteContext, refusal } from '../routes.js'

const MAX_SCHEDULES = 200

const webhookViewSchema = z.object({
  host: z.string().nullable().describe('Of UNDERSTUDY_WEBHOOK_URL; null if that is not set'),
  alerts: alertsSchema,
  revision: z.string(),
  deliveries: z.array(deliverySchema).describe('The last ten'),
})
export type WebhookView = z.infer<typeof webhookViewSchema>

export function scheduleRoutes(app: AdminApp, { store, relay, webhook, reschedule }: RouteContext): void {
  /** Makes a schedule if there is no `id`, and deletes one if there is no `input`. */
  async function change(
    { user, headers }: ChangeRequest,
    id: string | undefined,
    input?: ScheduleInput,
  ): Promise<Schedule> {
    const changed = await store.transaction(async (sql) => {
      await lockSchedules(sql)
      const old = id ? found((await readSchedules(sql, id))[0], 'schedule') : undefined
      if (old) checkRevision(headers, old.revision)
      else if ((await readSchedules(sql)).length >= MAX_SCHEDULES)
        throw refusal(409, `There can be ${MAX_SCHEDULES} schedules at most.`)
      if (input?.apiId) found((await readApis(sql, relay.verifyDiscovered, input.apiId))[0], 'API')
      const target = id ?? newId()
      await (input ? saveSchedule(sql, target, input) : deleteSchedule(sql, target))
      if (!old) await closePeriod(sql, target, await readPeriod(sql, undefined))
      const schedule = found((await readSchedules(sql, target))[0] ?? old, 'schedule')
      const action = `${old ? (input ? 'change' : 'delete') : 'create'} schedule`
      await audit(sql, user.name, [
        { action, target: schedule.name, apiId: schedule.apiId, before: old && scheduleInputOf(old), after: input },
      ])
      return schedule
    })
    await reschedule()
    return changed
  }
  const changing = { params: idParams, headers: conditionalHeaders, response: { 200: scheduleSchema } }

  app.get(
    '/schedules',
    described('When reports are made', { response: { 200: z.object({ schedules: z.array(scheduleSchema) }) } }),
    async () => ({ schedules: await store.transaction(readSchedules) }),
  )
  app.post(
    '/schedules',
    described('Add a schedule. Its first period starts now', {
      body: scheduleInputSchema,
      response: { 201: scheduleSchema },
    }),
    async (request, reply) => reply.code(201).send(await change(request, undefined, request.body)),
  )
  app.put('/schedules/:id', described('Replace a schedule', { body: scheduleInputSchema, ...changing }), (request) =>
    change(request, request.params.id, request.body),
  )
  app.delete('/schedules/:id', described('Delete a schedule; its reports stay', changing), (request) =>
    change(request, request.params.id),
  )

  async function readWebhook(sql: Sql): Promise<WebhookView> {
    const alerts = await readAlerts(sql)
    return { host: webhook?.host ?? null, alerts, revision: revisionOf(alerts), deliveries: await readDeliveries(sql) }
  }
  const response = { 200: webhookViewSchema }

  app.get('/webhook', described('What goes to the webhook, and what went', { response }), () =>
    store.transaction(readWebhook),
  )
  app.put(
    '/webhook/alerts',
    described('Choose what is told at once', { headers: conditionalHeaders, body: alertsSchema, response }),
    ({ body, headers, user }) =>
      store.transaction(async (sql) => {
        const { alerts, revision } = await readWebhook(sql)
        checkRevision(headers, revision)
        await saveAlerts(sql, body)
        await audit(sql, user.name, [{ action: 'change alerts', target: 'Webhook', before: alerts, after: body }])
        return readWebhook(sql)
      }),
  )
  app.post('/webhook/test', described('Send a test message', { response }), ({ user }) =>
    store.transaction(async (sql) => {
      if (!webhook) throw refusal(409, 'Set UNDERSTUDY_WEBHOOK_URL for the admin process first.')
      const title = `Understudy: a test from ${user.name}`
      await queueDelivery(sql, title, renderSlack({ title, sections: [] }, webhook.linkTo('')))
      await audit(sql, user.name, [{ action: 'test webhook', target: 'Webhook' }])
      return readWebhook(sql)
    }),
  )
}
