import { z } from 'zod'
import type { Document } from '../../report/document.js'
import { newId } from '../settings/revision.js'
import type { Sql } from '../sql.js'
import { DELIVERY_STATE } from './deliveries.js'

export const reportSchema = z.object({
  id: z.string(),
  title: z.string(),
  from: z.iso.datetime().nullable().describe('Null if it covers everything up to its end'),
  to: z.iso.datetime(),
  madeBy: z.string().nullable().describe('Null if a schedule made it'),
  summary: z.object({
    apis: z.int(),
    ready: z.int(),
    compared: z.int(),
    match: z.int(),
    new: z.int(),
    continuing: z.int(),
    resolved: z.int(),
    slower: z.int(),
  }),
  delivery: z.enum(['waiting', 'delivered', 'failed']).nullable(),
})
export type Report = z.infer<typeof reportSchema>

/** Stores a report, and gives its id. */
export async function saveReport(
  sql: Sql,
  report: Omit<Report, 'id' | 'delivery'>,
  document: Document,
): Promise<string> {
  const id = newId()
  const { title, from, to, madeBy, summary } = report
  const values = [id, title, from, to, madeBy, summary, JSON.stringify(document)]
  await sql('insert into reports values ($1, $2, $3, $4, $5, $6, $7)', values)
  return id
}

/** The newest first. */
export async function readReports(
  sql: Sql,
  { id, limit, offset }: { id?: string; limit: number; offset: number },
): Promise<{ total: number; reports: Report[] }> {
  const rows = await sql<Report & { total: number }>(
    `select id, title, period_start as from, period_end as to, made_by as "madeBy", summary, count(*) over () as total,
       (select ${DELIVERY_STATE} from deliveries where report_id = reports.id) as delivery
     from reports where $1::text is null or id = $1 order by period_end desc limit $2 offset $3`,
    [id, limit, offset],
  )
  return { total: rows[0]?.total ?? 0, reports: rows.map(({ total: _, ...report }) => report) }
}

export async function readDocument(sql: Sql, id: string): Promise<Document | undefined> {
  const [row] = await sql<{ document: string }>('select document from reports where id = $1', [id])
  return row && JSON.parse(row.document)
}
