import { z } from 'zod'
import type { DifferenceKind } from '../../model/verdicts/difference.js'
import type { ApiSource } from '../settings/settings.js'
import { lockForWriting, type Sql } from '../sql.js'

const MAX_ATTEMPTS = 12
const FIRST_PAUSE_SECONDS = 2
/** Longer than a call to the webhook may take. */
const LEASE = '1 minute'
const ALERT_PAUSE = '5 minutes'

export const DELIVERY_STATE = `case when next_at is not null then 'waiting' when failure is null then 'delivered' else 'failed' end`

export const deliverySchema = z.object({
  id: z.int(),
  subject: z.string(),
  at: z.iso.datetime(),
  state: z.enum(['waiting', 'delivered', 'failed']),
  attempts: z.int(),
  failure: z.string().nullable().describe('Why the last attempt failed'),
})
export type Delivery = z.infer<typeof deliverySchema>

/** Queues a message for the webhook. */
export async function queueDelivery(sql: Sql, subject: string, message: object, reportId?: string): Promise<void> {
  await sql('insert into deliveries (subject, message, report_id) values ($1, $2, $3)', [subject, message, reportId])
}

/** Leases the oldest message that is due. If this process dies, the message comes due again when the lease ends. */
export async function claimDelivery(sql: Sql): Promise<{ id: number; message: object } | undefined> {
  const [row] = await sql<{ id: number; message: object }>(
    `update deliveries set attempts = attempts + 1, next_at = now() + interval '${LEASE}'
     where id = (select id from deliveries where next_at <= now() order by id limit 1 for update skip locked)
     returning id, message`,
  )
  return row
}

/** After a failure the message is tried again, at pauses that double, for a little over an hour. */
export async function recordAttempt(sql: Sql, id: number, failure: string | undefined): Promise<void> {
  await sql(
    `update deliveries set failure = $2, next_at = case when $2::text is not null and attempts < ${MAX_ATTEMPTS}
       then now() + ${FIRST_PAUSE_SECONDS} * 2 ^ (attempts - 1) * interval '1 second' end
     where id = $1`,
    [id, failure],
  )
}

/** The last ten messages for the webhook. */
export function readDeliveries(sql: Sql): Promise<Delivery[]> {
  return sql(
    `select id, subject, created_at as at, ${DELIVERY_STATE} as state, attempts, failure from deliveries
     order by id desc limit 10`,
  )
}

export const alertsSchema = z.strictObject({
  causes: z.boolean().describe('Tell of a new cause'),
  writes: z.boolean().describe('Tell of a new finding on a write, even if its cause is known'),
})
export type Alerts = z.infer<typeof alertsSchema>

/** Reads the alert settings, and locks them until the transaction ends. */
export async function readAlerts(sql: Sql): Promise<Alerts> {
  return (await sql('select causes, writes from alerts for update'))[0] as Alerts
}

export async function saveAlerts(sql: Sql, { causes, writes }: Alerts): Promise<void> {
  await sql('update alerts set causes = $1, writes = $2', [causes, writes])
}

export interface NewFinding {
  id: string
  apiId: string
  api: string
  source: ApiSource
  kind: DifferenceKind
  place: string
  count: number
  write: boolean
}

/**
 * Gives the findings that need an alert, and marks them as announced. Alerts are at least five minutes apart. A finding
 * waits a few seconds first, because a retry may withdraw it.
 */
export async function takeNewFindings(sql: Sql): Promise<NewFinding[]> {
  const [alerts] = await sql<Alerts>(
    `select causes, writes from alerts
     where coalesce(sent_at < now() - interval '${ALERT_PAUSE}', true) and exists (select from findings where not announced)
     for update skip locked`,
  )
  if (!alerts) return []
  // It updates many findings, as the recording of verdicts does.
  await lockForWriting(sql)
  const newFindings = await sql<NewFinding>(
    `with taken as (
       update findings set announced = true where not announced and first_seen < now() - interval '3 seconds' returning *
     ), judged as (
       select taken.id, api_id as "apiId", name as api, source, kind, place, count,
         coalesce((from_file || overrides) ->> 'mode' = 'write', false) as write,
         triage is not null or not exists (select from findings where cause_id = taken.cause_id and announced) as fresh
       from taken join apis on apis.id = api_id where state = 'open'
     )
     select * from judged where ($1 and fresh) or ($2 and write) order by write desc, count desc`,
    [alerts.causes, alerts.writes],
  )
  if (newFindings.length > 0) await sql('update alerts set sent_at = now()')
  return newFindings
}
