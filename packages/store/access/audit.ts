import { z } from 'zod'
import type { Sql } from '../sql.js'

/** The authors of changes that Understudy makes by itself. No token's name can hold a colon, so none can pose as one. */
export const HALT_AUTHOR = 'understudy: candidate committed'
export const SWITCH_OFF_AUTHOR = 'understudy: replay wrote'
export const ROLLBACK_AUTHOR = 'understudy: rollback for'
export const RESTORE_AUTHOR = 'understudy: store lost'
/** The action of giving the settings in force to a store that took the place of another. */
export const RESTORE_ACTION = 'restore settings'

export const auditEntrySchema = z.object({
  id: z.int(),
  at: z.iso.datetime(),
  by: z.string().describe('The name of a token, "config file", or "understudy: " and a cause'),
  action: z.string(),
  target: z.string(),
  apiId: z.string().nullable(),
  before: z.record(z.string(), z.unknown()).nullable(),
  after: z.record(z.string(), z.unknown()).nullable(),
})
export type AuditEntry = z.infer<typeof auditEntrySchema>

export interface Change {
  action: string
  target: string
  apiId?: string | null
  before?: object
  after?: object
}

/** Call it in the transaction that makes the changes, so that neither is kept without the other. */
export async function audit(sql: Sql, by: string, changes: Change[]): Promise<void> {
  await sql(
    `insert into audit (author, action, target, api_id, before, after)
     select $1, * from jsonb_to_recordset($2) as (action text, target text, "apiId" text, before jsonb, after jsonb)`,
    [by, JSON.stringify(changes)],
  )
}

/** The newest first. */
export async function readAudit(
  sql: Sql,
  { api, limit, offset }: { api?: string; limit: number; offset: number },
): Promise<{ total: number; entries: AuditEntry[] }> {
  const matching = 'from audit where $1::text is null or api_id = $1'
  const [all] = await sql<{ count: number }>(`select count(*) ${matching}`, [api])
  const entries = await sql<AuditEntry>(
    `select id, at, author as by, action, target, api_id as "apiId", before, after ${matching}
     order by id desc limit $2 offset $3`,
    [api, limit, offset],
  )
  return { total: all?.count ?? 0, entries }
}
