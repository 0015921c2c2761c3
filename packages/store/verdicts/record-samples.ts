import { type Outcome, SAMPLES_PER_API } from '../../model/verdicts/outcome.js'
import { traitsOf } from '../../report/traits.js'
import type { Sql } from '../sql.js'

/** Each API keeps the traits of its newest samples. */
export async function recordSamples(sql: Sql, outcomes: Outcome[]): Promise<void> {
  const rows = []
  for (const { api, at, sample } of outcomes) {
    if (sample) rows.push({ api_id: api.id, at: new Date(at), traits: JSON.stringify(traitsOf(sample)) })
  }
  if (rows.length === 0) return
  await sql('insert into samples select * from jsonb_populate_recordset(null::samples, $1)', [JSON.stringify(rows)])
  await sql(
    `delete from samples where ctid = any(array(
       select ctid from (
         select ctid, row_number() over (partition by api_id order by at desc) as nth from samples where api_id = any($1)
       ) as ranked where nth > $2
     ))`,
    [rows.map(({ api_id }) => api_id), SAMPLES_PER_API],
  )
}
