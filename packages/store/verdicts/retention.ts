import type { Store } from '../store.js'

const BATCH = 5000
/** A build header can hold something that changes far more often than the build does. */
export const BUILDS_PER_API = 200
const older = (column: string, days: number): string => `${column} < now() - interval '${days} days'`

/**
 * Deletes expired rows, a batch at a time so that verdicts are recorded in between. Every request is counted
 * by minute, hour and day at once, so dropping the finer counts is what rolls them up.
 */
export async function prune(store: Store, exampleDays: number): Promise<void> {
  const counts = `(span = 'minute' and ${older('start', 2)}) or (span = 'hour' and ${older('start', 35)})`
  const expired = {
    examples: older('at', exampleDays),
    samples: older('at', exampleDays),
    counts,
    totals: counts,
    builds: `(api_id, build) in (
      select api_id, build from (
        select *, row_number() over (partition by api_id order by last_seen desc) as nth from builds
      ) as ranked where nth > ${BUILDS_PER_API} or ${older('last_seen', 400)}
    ) and (api_id, build) not in (select api_id, build from current_builds)`,
    sources: older('last_seen', 400),
    reports: older('period_end', 400),
    deliveries: `report_id is null and ${older('created_at', 35)}`,
  }
  for (const [table, condition] of Object.entries(expired)) {
    const statement = `with gone as (
      delete from ${table} where ctid = any(array(select ctid from ${table} where ${condition} limit ${BATCH})) returning 1
    ) select count(*) from gone`
    let deleted = BATCH
    while (deleted === BATCH)
      deleted = (await store.transaction((sql) => sql<{ count: number }>(statement)))[0]?.count ?? 0
  }
}
