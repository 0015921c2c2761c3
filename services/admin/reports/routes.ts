import { z } from 'zod'
import { zoneSchema } from '../../../packages/model/settings/window.js'
import { documentSchema } from '../../../packages/report/document.js'
import { renderCsv, renderJson } from '../../../packages/report/formats/data.js'
import { renderHtml } from '../../../packages/report/formats/html.js'
import { renderMarkdown } from '../../../packages/report/formats/markdown.js'
import { audit } from '../../../packages/store/access/audit.js'
import { readPeriod } from '../../../packages/store/reports/period.js'
import { readDocument, readReports, reportSchema } from '../../../packages/store/reports/reports.js'
import { readSchedules, scheduleInputSchema } from '../../../packages/store/reports/schedules.js'
import type { Sql } from '../../../packages/store/sql.js'
import { type AdminApp, described, found, idParams, pageQuery, type RouteContext, sendFile } from '../routes.js'
import { makeReport } from './make.js'

const FORMATS = {
  html: { type: 'text/html', render: renderHtml },
  md: { type: 'text/markdown', render: renderMarkdown },
  json: { type: 'application/json', render: renderJson },
  csv: { type: 'text/csv', render: renderCsv },
}

const reportViewSchema = reportSchema.extend({ document: documentSchema })
export type ReportView = z.infer<typeof reportViewSchema>

async function readOne(sql: Sql, id: string): Promise<ReportView> {
  const report = found((await readReports(sql, { id, limit: 1, offset: 0 })).reports[0], 'report')
  return { ...report, document: found(await readDocument(sql, id), 'report') }
}

export function reportRoutes(app: AdminApp, { store, relay }: RouteContext): void {
  app.get(
    '/reports',
    described('The kept reports, the newest first', {
      querystring: pageQuery,
      response: { 200: z.object({ total: z.int(), reports: z.array(reportSchema) }) },
    }),
    ({ query }) => store.transaction((sql) => readReports(sql, query)),
  )

  app.post(
    '/reports',
    described('Report now. No period ends by it, and nothing is delivered', {
      body: z.strictObject({
        apiId: scheduleInputSchema.shape.apiId,
        zone: zoneSchema.default('UTC'),
        scheduleId: idParams.shape.id.optional().describe("Cover this schedule's period so far, instead of all time"),
      }),
      response: { 201: reportViewSchema },
    }),
    async ({ body: { scheduleId, ...scope }, user }, reply) => {
      const report = await store.transaction(async (sql) => {
        const schedule = scheduleId && found((await readSchedules(sql, scheduleId))[0], 'schedule')
        const name = schedule ? `${schedule.name}, so far` : 'Report to date'
        const options = { ...(schedule || scope), name, madeBy: user.name }
        const id = await makeReport(sql, relay.verifyDiscovered, await readPeriod(sql, scheduleId), options)
        const made = await readOne(sql, id)
        const entry = { action: 'make report', target: made.title, apiId: options.apiId, after: { id } }
        await audit(sql, user.name, [entry])
        return made
      })
      return reply.code(201).send(report)
    },
  )

  app.get(
    '/reports/:id',
    described('One report', { params: idParams, response: { 200: reportViewSchema } }),
    ({ params }) => store.transaction((sql) => readOne(sql, params.id)),
  )

  app.get(
    '/reports/:id/download',
    described('One report as a file', {
      params: idParams,
      querystring: z.object({ format: z.enum(['html', 'md', 'json', 'csv']).default('html') }),
    }),
    async ({ params, query: { format } }, reply) => {
      const { id, to, document } = await store.transaction((sql) => readOne(sql, params.id))
      const file = `understudy-${to.slice(0, 10)}-${id.slice(0, 6)}.${format}`
      return sendFile(reply, file, `${FORMATS[format].type}; charset=utf-8`, FORMATS[format].render(document))
    },
  )
}
