import { MAX_DISCOVERED, SLUG_PARAMETER } from '../../apis/discovery.js'
import { apiId, catchAllName, parseApiName } from '../../model/settings/api-name.js'
import type { Outcome } from '../../model/verdicts/outcome.js'
import { RESTORE_ACTION } from '../access/audit.js'
import { foldSlugs } from '../settings/template.js'
import { lockForRecording, type Sql } from '../sql.js'
import type { Store } from '../store.js'
import { type ApiAnswers, recordLegacyAnswers } from './legacy-answers.js'
import { recordBuilds } from './record-builds.js'
import { recordCounts } from './record-counts.js'
import { recordFindings } from './record-findings.js'
import { recordSamples } from './record-samples.js'
import { dropRepeats, type Identity } from './repeats.js'

/** What became of one record of the bus. */
export interface Entry extends Identity {
  outcomes: Outcome[]
  legacyAnswers?: ApiAnswers[]
  /** Why the record could not be read. */
  unreadable?: string
}

/**
 * Counts entries together with their offsets and batch numbers, in one transaction, so that each is counted once
 * however often it is offered. Gives those that were new. Entries of one stream must come in order.
 */
export function record<T extends Entry>(store: Store, entries: T[]): Promise<T[]> {
  return store.transaction(async (sql) => {
    await lockForRecording(sql)
    const fresh = await dropOrphanedRetries(sql, await dropRepeats(sql, entries))
    const { outcomes, hasNewNames } = await listApis(
      sql,
      fresh.flatMap((entry) => entry.outcomes),
    )
    if (outcomes.length > 0) await recordCounts(sql, outcomes)
    await recordBuilds(sql, outcomes)
    await recordFindings(sql, outcomes)
    await recordSamples(sql, outcomes)
    await recordLegacyAnswers(
      sql,
      fresh.flatMap((entry) => entry.legacyAnswers ?? []),
    )
    if (hasNewNames) await foldSlugs(sql)
    await recordUnreadable(sql, fresh)
    await recordHeartbeat(sql, fresh)
    return fresh
  })
}

/** A retry takes a mismatch back. If that was counted in a store that is lost, the retry would cancel another one. */
async function dropOrphanedRetries<T extends Entry>(sql: Sql, entries: T[]): Promise<T[]> {
  if (!entries.some(({ outcomes }) => outcomes.some(({ count }) => count < 0))) return entries
  const [restored] = await sql<{ at: string }>('select at from audit where action = $1 order by id desc limit 1', [
    RESTORE_ACTION,
  ])
  if (!restored) return entries
  const since = Date.parse(restored.at)
  return entries.filter(({ outcomes }) => !outcomes.some(({ count, at }) => count < 0 && at < since))
}

/** Lists the APIs that are new. Past the limit, their outcomes move to the catch-all of their method. */
async function listApis(sql: Sql, outcomes: Outcome[]): Promise<{ outcomes: Outcome[]; hasNewNames: boolean }> {
  const unlisted = new Map<string, Outcome['api']>()
  for (const { api } of outcomes) unlisted.set(api.id, api)
  let hasNewNames = false
  const rows = await sql<Outcome['api']>('select id, name from apis where id = any($1)', [[...unlisted.keys()]])
  for (const { id, name } of rows) {
    const given = unlisted.get(id)?.name ?? name
    unlisted.delete(id)
    if (given.split(SLUG_PARAMETER).length <= name.split(SLUG_PARAMETER).length) continue
    await sql(`update apis set name = $2 where id = $1 and source = 'discovered'`, [id, given])
    hasNewNames = true
  }
  if (unlisted.size === 0) return { outcomes, hasNewNames }
  const [listed] = await sql<{ count: number }>(`select count(*) from apis where source = 'discovered'`)
  const room = Math.max(0, 2 * MAX_DISCOVERED - (listed?.count ?? 0))
  const targets = new Map(
    [...unlisted.values()].map(({ id, name: own }, index) => {
      const name = index < room ? own : catchAllName(parseApiName(own).method)
      return [id, { id: apiId(name), name }]
    }),
  )
  await sql(
    'insert into apis (id, name) select * from jsonb_to_recordset($1) as (id text, name text) on conflict do nothing',
    [JSON.stringify([...targets.values()])],
  )
  const moved = outcomes.map((outcome) => ({ ...outcome, api: targets.get(outcome.api.id) ?? outcome.api }))
  return { outcomes: moved, hasNewNames: true }
}

async function recordUnreadable(sql: Sql, entries: Entry[]): Promise<void> {
  const causes = new Map<string, { count: number; position?: string }>()
  for (const { unreadable, position } of entries) {
    if (!unreadable) continue
    const count = (causes.get(unreadable)?.count ?? 0) + 1
    causes.set(unreadable, { count, position: position && `${position.stream} offset ${position.offset}` })
  }
  for (const [cause, { count, position }] of causes) {
    await sql(
      `insert into unreadable values ($1, $2, now(), $3)
       on conflict (cause) do update set count = unreadable.count + $2, last_seen = now(), last_position = $3`,
      [cause, count, position],
    )
  }
}

async function recordHeartbeat(sql: Sql, entries: Entry[]): Promise<void> {
  if (entries.length === 0) return
  let oldest: number | undefined
  for (const { outcomes } of entries) {
    // A retry is late on purpose.
    if (outcomes.some(({ count }) => count < 0)) continue
    for (const { at, answer } of outcomes) if (answer) oldest = Math.min(oldest ?? at, at)
  }
  await sql(
    `insert into heartbeat values (true, now(), case when $1::bigint is not null then now() end, $1)
     on conflict (singleton) do update set recorded_at = now(),
       compared_at = coalesce(excluded.compared_at, heartbeat.compared_at), lag_ms = coalesce($1, heartbeat.lag_ms)`,
    [oldest === undefined ? null : Math.max(0, Math.round(Date.now() - oldest))],
  )
}
