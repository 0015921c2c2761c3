import type { DifferenceKind } from '../../model/verdicts/difference.js'
import { VERDICTS } from '../../model/verdicts/verdict.js'
import type { Sql } from '../sql.js'
import type { CountsRow } from '../verdicts/read-apis.js'
import type { FindingState } from '../verdicts/read-findings.js'
import { add, type Tally } from '../verdicts/record-counts.js'

export interface ApiFigures {
  counts: Tally
  legacy_ms: Tally
  candidate_ms: Tally
}

interface Totals {
  apis: Record<string, ApiFigures>
  findings: Tally
}

/** The end of a report's period: the totals of all time (`books`), and their growth in the period. Stored as JSON. */
export interface Mark {
  books: Totals
  gained: Totals
}

export interface PeriodFinding {
  id: string
  apiId: string
  causeId: string
  kind: DifferenceKind
  place: string
  state: FindingState
  /** `unexercised`: not seen, but nothing of its API was compared either. */
  trend: 'new' | 'continuing' | 'resolved' | 'unexercised'
  count: number
  countBefore: number
}

export interface Period {
  start: string | null
  end: string
  apis: Totals['apis']
  apisBefore: Totals['apis']
  findings: PeriodFinding[]
  mark: Mark
}

const NO_TOTALS: Totals = { apis: {}, findings: {} }

/** The verdicts and findings since a schedule's last report, or of all time if `scheduleId` is undefined. */
export async function readPeriod(sql: Sql, scheduleId: string | undefined): Promise<Period> {
  const [schedule] = await sql<{ mark: string; marked_at: string }>(
    'select mark, marked_at from schedules where id = $1 and mark is not null',
    [scheduleId],
  )
  const last: Mark = schedule ? JSON.parse(schedule.mark) : { books: NO_TOTALS, gained: NO_TOTALS }
  const totals: Totals = { apis: {}, findings: {} }
  const gained: Totals = { apis: {}, findings: {} }
  for (const row of await sql<Required<CountsRow> & { api_id: string }>(`select * from counts where span = 'all'`)) {
    const { api_id, legacy_ms, candidate_ms } = row
    const counts = Object.fromEntries(VERDICTS.map((verdict) => [verdict, row[verdict]]))
    const earlier = last.books.apis[api_id]
    totals.apis[api_id] = { counts, legacy_ms, candidate_ms }
    gained.apis[api_id] = {
      counts: gain(counts, earlier?.counts),
      legacy_ms: gain(legacy_ms, earlier?.legacy_ms),
      candidate_ms: gain(candidate_ms, earlier?.candidate_ms),
    }
  }

  const findings: PeriodFinding[] = []
  const stored = await sql<Omit<PeriodFinding, 'trend' | 'countBefore'>>(
    'select id, api_id as "apiId", cause_id as "causeId", kind, place, state, count from findings where not noise',
  )
  for (const finding of stored) {
    const { id, apiId } = finding
    totals.findings[id] = finding.count
    const count = Math.max(0, finding.count - (last.books.findings[id] ?? 0))
    const countBefore = last.gained.findings[id] ?? 0
    if (count === 0 && countBefore === 0) continue
    const { match, waived, partial, mismatch } = gained.apis[apiId]?.counts ?? {}
    const absent = match || waived || partial || mismatch ? 'resolved' : 'unexercised'
    const trend = count === 0 ? absent : countBefore > 0 ? 'continuing' : 'new'
    findings.push({ ...finding, trend, count, countBefore })
    // A period in which the API was not compared resolves nothing, so the finding is carried into the next.
    if (trend !== 'resolved') gained.findings[id] = count || countBefore
  }
  const dates = { start: schedule?.marked_at ?? null, end: new Date().toISOString() }
  return { ...dates, apis: gained.apis, apisBefore: last.gained.apis, findings, mark: { books: totals, gained } }
}

/** Makes the end of `period` the start of the schedule's next one. */
export async function closePeriod(sql: Sql, scheduleId: string, { mark, end }: Period): Promise<void> {
  await sql('update schedules set mark = $2, marked_at = $3 where id = $1', [scheduleId, JSON.stringify(mark), end])
}

/** Updates every schedule's mark after APIs and findings were merged. `into` maps old ids to new ones. */
export async function moveMarks(sql: Sql, into: Map<string, string>): Promise<void> {
  for (const row of await sql<{ id: string; mark: string }>(
    'select id, mark from schedules where mark is not null for update',
  )) {
    const mark: Mark = JSON.parse(row.mark)
    for (const { apis, findings } of [mark.books, mark.gained]) {
      for (const [from, to] of into) {
        if (findings[from]) add(findings, to, findings[from])
        const figures = apis[from]
        if (!figures) continue
        apis[to] ??= { counts: {}, legacy_ms: {}, candidate_ms: {} }
        for (const part of ['counts', 'legacy_ms', 'candidate_ms'] as const) {
          for (const [key, count] of Object.entries(figures[part])) add(apis[to][part], key, count)
        }
        delete apis[from]
      }
      for (const from of into.keys()) delete findings[from]
    }
    await sql('update schedules set mark = $2 where id = $1', [row.id, JSON.stringify(mark)])
  }
}

/** Never negative, although a retry can withdraw a mismatch that an earlier period counted. */
function gain(now: Tally, earlier: Tally = {}): Tally {
  return Object.fromEntries(Object.entries(now).map(([key, count]) => [key, Math.max(0, count - (earlier[key] ?? 0))]))
}
