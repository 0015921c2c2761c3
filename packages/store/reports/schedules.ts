import { Cron } from 'croner'
import { z } from 'zod'
import { zoneSchema } from '../../model/settings/window.js'
import { unlessThrown } from '../../runtime/unless-thrown.js'
import { revisionOf } from '../settings/revision.js'
import type { Sql } from '../sql.js'

/** The cron syntax that BullMQ and the in-process scheduler read in the same way. */
const FIVE_FIELDS = /^([\d*,/-]+ ){3}([\d*,/-]|[a-z]{3})+ ([\d*,/-]|[a-z]{3})+$/i

export const scheduleInputSchema = z.strictObject({
  name: z
    .string()
    .trim()
    .min(1)
    .max(100)
    .regex(/^\P{Cc}*$/u, 'must not hold control characters'),
  cron: z
    .string()
    .max(200)
    .overwrite((cron) => cron.trim().replace(/\s+/g, ' '))
    .refine(isCron, 'must be minute, hour, day, month and weekday of a time that comes, such as "0 8 * * mon-fri"'),
  zone: zoneSchema.default('UTC'),
  apiId: z
    .string()
    .regex(/^[\da-f]{16}$/, 'must be the id of an API')
    .nullable()
    .default(null)
    .describe('Null for all APIs'),
  deliver: z.boolean().default(true).describe('Whether a digest goes to the webhook'),
})
export type ScheduleInput = z.infer<typeof scheduleInputSchema>

export const scheduleSchema = scheduleInputSchema.extend({
  id: z.string(),
  api: z.string().nullable(),
  dueAt: z.iso.datetime(),
  revision: z.string(),
})
export type Schedule = z.infer<typeof scheduleSchema>

/** Every schedule, or only the one with `id`. */
export async function readSchedules(sql: Sql, id?: string): Promise<Schedule[]> {
  const rows = await sql<Omit<Schedule, 'revision'>>(
    `select schedules.id, schedules.name, cron, zone, api_id as "apiId", apis.name as api, deliver, due_at as "dueAt"
     from schedules left join apis on apis.id = api_id
     where $1::text is null or schedules.id = $1 order by schedules.name, schedules.id`,
    [id],
  )
  return rows.map((row) => ({ ...row, revision: revisionOf(scheduleInputOf(row)) }))
}

/** Only the fields that an operator sets. */
export function scheduleInputOf({ name, cron, zone, apiId, deliver }: ScheduleInput): ScheduleInput {
  return { name, cron, zone, apiId, deliver }
}

/** Call it first in every change of a schedule, so that changes run one at a time. */
export async function lockSchedules(sql: Sql): Promise<void> {
  await sql('lock table schedules in exclusive mode')
}

/** Adds or replaces a schedule, and works out when it is next due. */
export async function saveSchedule(sql: Sql, id: string, input: ScheduleInput): Promise<void> {
  const { name, cron, zone, apiId, deliver } = input
  await sql(
    `insert into schedules (id, name, cron, zone, api_id, deliver, due_at) values ($1, $2, $3, $4, $5, $6, $7)
     on conflict (id) do update set name = $2, cron = $3, zone = $4, api_id = $5, deliver = $6, due_at = $7`,
    [id, name, cron, zone, apiId, deliver, nextTime(input)],
  )
}

export async function deleteSchedule(sql: Sql, id: string): Promise<void> {
  await sql('delete from schedules where id = $1', [id])
}

/** Advances a schedule that is due to its next time. Of several processes that call it, only one gets true. */
export async function claimSchedule(sql: Sql, schedule: Schedule): Promise<boolean> {
  const claimed = await sql('update schedules set due_at = $2 where id = $1 and due_at <= $3 returning id', [
    schedule.id,
    nextTime(schedule),
    new Date(),
  ])
  return claimed.length > 0
}

function nextTime({ cron, zone }: Pick<ScheduleInput, 'cron' | 'zone'>): Date | null {
  return new Cron(cron, { timezone: zone }).nextRun()
}

function isCron(cron: string): boolean {
  return FIVE_FIELDS.test(cron) && unlessThrown(() => nextTime({ cron, zone: 'UTC' })) instanceof Date
}
