import { renderSlack } from '../../../packages/report/formats/text.js'
import { queueDelivery } from '../../../packages/store/reports/deliveries.js'
import { closePeriod, type Period, readPeriod } from '../../../packages/store/reports/period.js'
import { saveReport } from '../../../packages/store/reports/reports.js'
import { claimSchedule, readSchedules, type Schedule } from '../../../packages/store/reports/schedules.js'
import { readGlobal } from '../../../packages/store/settings/settings.js'
import type { Sql } from '../../../packages/store/sql.js'
import type { Store } from '../../../packages/store/store.js'
import { readApis } from '../../../packages/store/verdicts/read-apis.js'
import { readCauses } from '../../../packages/store/verdicts/read-causes.js'
import { found } from '../routes.js'
import { publicName, reportDigest } from './digest.js'
import { composeReport } from './document.js'
import type { Webhook } from './webhook.js'

const CAUSES_LISTED = 50

export interface ReportOptions extends Pick<Schedule, 'name' | 'zone' | 'apiId'> {
  madeBy: string | null
  /** Where a digest goes, if anywhere. */
  webhook?: Webhook
}

/** Keeps a report on `period`, and gives its id. */
export async function makeReport(
  sql: Sql,
  verifyDiscovered: boolean,
  period: Period,
  options: ReportOptions,
): Promise<string> {
  const { name, zone, apiId, madeBy, webhook } = options
  const apis = await readApis(sql, verifyDiscovered, apiId ?? undefined)
  const only = apiId === null ? undefined : found(apis[0], 'API')
  const title = `${name}: ${only?.name ?? 'all APIs'}`
  const { causes } = await readCauses(sql, { open: true, apiId: only?.id, limit: CAUSES_LISTED, offset: 0 })
  const { global } = await readGlobal(sql)
  const { summary, document } = composeReport({ title, zone, period, apis, causes, global })
  const id = await saveReport(sql, { title, from: period.start, to: period.end, madeBy, summary }, document)
  if (webhook) {
    const digest = reportDigest(`${name}: ${only ? publicName(only) : 'all APIs'}`, document, period, apis)
    await queueDelivery(sql, title, renderSlack(digest, webhook.linkTo(`reports/${id}`)), id)
  }
  return id
}

/** Makes one report for each schedule that is due. After an outage, that one report covers all of the gap. */
export async function makeDueReports(
  store: Store,
  verifyDiscovered: boolean,
  webhook: Webhook | undefined,
): Promise<void> {
  for (const schedule of await store.transaction(readSchedules)) {
    if (Date.parse(schedule.dueAt) > Date.now()) continue
    await store.transaction(async (sql) => {
      if (!(await claimSchedule(sql, schedule))) return
      const period = await readPeriod(sql, schedule.id)
      const options = { ...schedule, madeBy: null, webhook: schedule.deliver ? webhook : undefined }
      await makeReport(sql, verifyDiscovered, period, options)
      await closePeriod(sql, schedule.id, period)
    })
  }
}
