import { type Histogram, latencyBound } from '../../model/verdicts/latency.js'
import type { Outcome } from '../../model/verdicts/outcome.js'
import { type Counts, VERDICTS, zeroCounts } from '../../model/verdicts/verdict.js'
import type { Sql } from '../sql.js'

export const SPAN_MS = { minute: 60_000, hour: 3_600_000, day: 86_400_000, all: Number.MAX_SAFE_INTEGER }
export type Span = keyof typeof SPAN_MS

export const TALLIES = ['reasons', 'legacy_ms', 'candidate_ms'] as const

export type Tally = Record<string, number>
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

/** Adds outcomes to the counts by minute, hour, day and all time. */
export async function recordCounts(sql: Sql, outcomes: Outcome[]): Promise<void> {
  const rows = new Map<string, Row>()
  const zeros = (): Sums => ({ counts: zeroCounts(), reasons: {}, legacy_ms: {}, candidate_ms: {} })
  function rowOf(span: Span, api_id: string, at: number): Row {
    const start = at - (at % SPAN_MS[span])
    const key = `${span} ${api_id} ${start}`
    const row = rows.get(key) ?? { span, api_id, start, ...zeros() }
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
    const own = (['hour', 'day', 'all'] as const).map((span) => rowOf(span, minute.api_id, minute.start))
    addTo([...own, rowOf('minute', '', minute.start)], minute)
  }
  for (const total of [...rows.values()].filter(({ api_id }) => api_id === '')) {
    addTo([rowOf('hour', '', total.start), rowOf('day', '', total.start)], total)
  }

  const flat = [...rows.values()].map(({ counts, ...row }) => ({ ...row, ...counts, start: new Date(row.start) }))
  for (const table of ['counts', 'totals']) {
    await sql(addingCounts(table, 'select * from jsonb_populate_recordset(null::counts, $1)'), [
      JSON.stringify(flat.filter(({ api_id }) => (api_id === '') === (table === 'totals'))),
    ])
  }
}

function addTo(rows: Sums[], sums: Sums): void {
  for (const part of ['counts', ...TALLIES] as const) {
    for (const [key, count] of Object.entries(sums[part])) for (const row of rows) add(row[part], key, count)
  }
}

/** The statement that adds the rows of `select` to those of `table`. */
export function addingCounts(table: string, select: string): string {
  const sums = [
    ...VERDICTS.map((column) => `${column} = old.${column} + excluded.${column}`),
    ...TALLIES.map(
      (column) =>
        `${column} = case excluded.${column} when '{}' then old.${column} else add_tallies(old.${column}, excluded.${column}) end`,
    ),
  ]
  return `insert into ${table} as old ${select} on conflict (span, api_id, start) do update set ${sums.join(', ')}`
}

export function add(tally: Tally, key: string | number, count: number): void {
  tally[key] = (tally[key] ?? 0) + count
}
