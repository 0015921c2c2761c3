import { type Histogram, latencyBound } from '../model/latency.js'
import type { Outcome } from '../model/outcome.js'
import { type Counts, VERDICTS, zeroCounts } from '../model/verdict.js'
import type { Sql } from './store.js'

const SPAN_MS = { minute: 60_000, hour: 3_600_000, day: 86_400_000, all: Number.MAX_SAFE_INTEGER }
export type Span = keyof typeof SPAN_MS

type Tally = Record<string, number>
interface Sums {
  counts: Counts
  reasons: Tally
  legacy_ms: Histogram
  candidate_ms: Histogram
}
interface Row extends Sums {
  span: Span
  api_id: string
  start: number
}

export async function recordCounts(sql: Sql, outcomes: Outcome[]): Promise<void> {
  const rows = new Map<string, Row>()
  function rowOf(span: Span, api_id: string, at: number): Row {
    const start = at - (at % SPAN_MS[span])
    const key = `${span} ${api_id} ${start}`
    const row = rows.get(key) ?? {
      span,
      api_id,
      start,
      counts: zeroCounts(),
      reasons: {},
      legacy_ms: {},
      candidate_ms: {},
    }
    rows.set(key, row)
    return row
  }

  const latest = new Map<string, Row>()
  for (const { api, at, verdict, reason, count, answer } of outcomes) {
    let row = latest.get(api.id)
    if (!row || at < row.start || at >= row.start + SPAN_MS.minute) {
      row = rowOf('minute', api.id, at)
      latest.set(api.id, row)
    }
    row.counts[verdict] += count
    if (reason) add(row.reasons, reason, count)
    if (answer?.legacyMs !== undefined) add(row.legacy_ms, latencyBound(answer.legacyMs), count)
    if (answer) add(row.candidate_ms, latencyBound(answer.candidateMs), count)
  }
  for (const minute of [...rows.values()]) {
    for (const span of ['hour', 'day', 'all'] as const) {
      const row = rowOf(span, minute.api_id, minute.start)
      for (const part of ['counts', 'reasons', 'legacy_ms', 'candidate_ms'] as const) {
        for (const [key, count] of Object.entries(minute[part])) add(row[part], key, count)
      }
    }
  }

  const sums = [
    ...VERDICTS.map((column) => `${column} = counts.${column} + excluded.${column}`),
    ...['reasons', 'legacy_ms', 'candidate_ms'].map(
      (column) => `${column} = add_tallies(counts.${column}, excluded.${column})`,
    ),
  ]
  await sql(
    `insert into counts select * from jsonb_populate_recordset(null::counts, $1)
     on conflict (span, api_id, start) do update set ${sums.join(', ')}`,
    [
      JSON.stringify(
        [...rows.values()].map(({ counts, ...row }) => ({ ...row, ...counts, start: new Date(row.start) })),
      ),
    ],
  )
}

export async function recordBuilds(sql: Sql, outcomes: Outcome[]): Promise<void> {
  const byApi = new Map<string, Map<string, { first: number; last: number; verdicts: Tally }>>()
  for (const { api, at, verdict, count, answer } of outcomes) {
    if (!answer) continue
    const builds = byApi.get(api.id) ?? new Map()
    const build = builds.get(answer.build) ?? { first: at, last: at, verdicts: {} }
    byApi.set(api.id, builds.set(answer.build, build))
    build.first = Math.min(build.first, at)
    build.last = Math.max(build.last, at)
    add(build.verdicts, verdict, count)
  }
  if (byApi.size === 0) return
  const rows = [...byApi].flatMap(([api_id, builds]) =>
    [...builds].map(([build, { first, last, verdicts }]) => ({
      api_id,
      build,
      first_seen: new Date(first),
      last_seen: new Date(last),
      verdicts,
    })),
  )
  await sql(
    `insert into builds select * from jsonb_populate_recordset(null::builds, $1)
     on conflict (api_id, build) do update set
       first_seen = least(builds.first_seen, excluded.first_seen),
       last_seen = greatest(builds.last_seen, excluded.last_seen),
       verdicts = add_tallies(builds.verdicts, excluded.verdicts)`,
    [JSON.stringify(rows)],
  )
}

function add(tally: Tally, key: string | number, count: number): void {
  tally[key] = (tally[key] ?? 0) + count
}
