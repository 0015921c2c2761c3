import { REFUSALS, REMEMBERED_ANSWERS, type RefusalCounts } from '../../model/traffic/refusals.js'
import type { Sql } from '../sql.js'

export type ApiAnswers = RefusalCounts & { api_id: string }

const COUNTS = ['answers', ...REFUSALS] as const
const COLUMNS = COUNTS.map((name) => `"${name}"`)

/** Adds to the counts of legacy's answers. Those of an API that is not listed are dropped. */
export async function recordLegacyAnswers(sql: Sql, counts: ApiAnswers[]): Promise<void> {
  if (counts.length === 0) return
  const byApi = new Map<string, ApiAnswers>()
  for (const each of counts) {
    const sum = byApi.get(each.api_id)
    if (sum) for (const name of COUNTS) sum[name] += each[name]
    else byApi.set(each.api_id, { ...each })
  }
  const fading = `least(1, ${REMEMBERED_ANSWERS} / (old.answers + excluded.answers))`
  // Rounded, or a count that only ever fades would end in an underflow.
  const sums = COLUMNS.map((name) => `${name} = round(((old.${name} + excluded.${name}) * ${fading})::numeric, 6)`)
  await sql(
    `insert into legacy_answers as old
     select * from jsonb_populate_recordset(null::legacy_answers, $1) where api_id in (select id from apis)
     on conflict (api_id) do update set ${sums}`,
    [JSON.stringify([...byApi.values()])],
  )
}

/** The counts of those APIs that have any. */
export function readLegacyAnswers(sql: Sql, ids: string[]): Promise<ApiAnswers[]> {
  return sql<ApiAnswers>('select * from legacy_answers where api_id = any($1)', [ids])
}
