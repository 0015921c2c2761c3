import { isDeepStrictEqual } from 'node:util'
import type { Cutover } from '../../model/settings/cutover.js'
import { type Waiver, waiverKey } from '../../model/settings/rule.js'
import { BROAD_WAIVER, RECURRING_DIFFERENCE } from '../../report/evidence.js'
import { audit, type Change } from '../access/audit.js'
import type { Sql } from '../sql.js'
import { guardCutover } from './cutover-guard.js'
import { type ApiRow, beginChange, type SettingsRow } from './settings.js'

/** How long a verifier may go on judging by the settings from before a change. */
export const SETTLE_MS = 2500
const ALL_APIS = ''
/** What counts against a build because the two sides differed, so that a rule or a waiver can end it. */
const DIFFERED = ['noise', 'after-retry', BROAD_WAIVER, RECURRING_DIFFERENCE]

type Settings = Record<string, unknown>
type Stored = Map<string, { target: string; settings: Settings }>

/**
 * Runs `work`, which changes settings. Then adds an audit entry for each API that it changed, and restarts readiness
 * wherever the new settings would have given other verdicts.
 */
export async function changeSettings<T>(sql: Sql, by: string, work: () => Promise<T>): Promise<T> {
  await beginChange(sql)
  const before = await readStored(sql)
  const result = await work()
  const after = await readStored(sql)
  const changes: Change[] = []
  const moved = new Map<string, Cutover | undefined>()
  for (const id of new Set([...before.keys(), ...after.keys()])) {
    const [old, now] = [before.get(id)?.settings ?? {}, after.get(id)?.settings ?? {}]
    const keys = Object.keys({ ...old, ...now }).filter((key) => !isDeepStrictEqual(old[key], now[key]))
    if (keys.length === 0) continue
    const pick = (settings: Settings): Settings => Object.fromEntries(keys.map((key) => [key, settings[key]]))
    const target = (after.get(id) ?? before.get(id))?.target ?? id
    changes.push({ action: 'change settings', target, apiId: id || null, before: pick(old), after: pick(now) })
    await restartIfOutdated(sql, id, old, now)
    if (keys.includes('cutover')) moved.set(id, old.cutover as Cutover | undefined)
  }
  // Last, so that a share is judged by the readiness that the same change has left.
  for (const [id, old] of moved) changes.push(...(await guardCutover(sql, id, old)))
  await audit(sql, by, changes)
  return result
}

async function readStored(sql: Sql): Promise<Stored> {
  const rows = await sql<ApiRow & SettingsRow>(
    `select id, name, source, selector, from_file, overrides, criteria from apis
     where source <> 'discovered' or overrides <> '{}' or criteria <> '{}'
     union all select $1, 'All APIs', 'discovered', null, from_file, overrides, criteria from settings`,
    [ALL_APIS],
  )
  return new Map(
    rows.map(({ id, name, source, selector, from_file, overrides, criteria }) => {
      const declaration = source === 'discovered' ? {} : { name, when: selector ?? undefined }
      const readiness = Object.entries(criteria).map(([key, value]) => [`criteria.${key}`, value])
      return [
        id,
        { target: name, settings: { ...declaration, ...from_file, ...overrides, ...Object.fromEntries(readiness) } },
      ]
    }),
  )
}

function lacksSome(list: unknown = [], others: unknown = []): boolean {
  const present = new Set((list as unknown[]).map((item) => JSON.stringify(item)))
  return (others as unknown[]).some((item) => !present.has(JSON.stringify(item)))
}

/** Agreements under a rule or a waiver that is gone prove nothing. Differences that a new one explains block nothing. */
async function restartIfOutdated(sql: Sql, id: string, old: Settings, now: Settings): Promise<void> {
  const redefinesSuccess = ['success', 'defaults.success'].some(
    (key) => !isDeepStrictEqual(old[key] ?? null, now[key] ?? null),
  )
  const needsRows = old.mode === 'read' && now.mode === 'write'
  if (lacksSome(now.rules, old.rules) || redefinesSuccess || needsRows) return restartReadiness(sql, id, 'always')
  const [was, is] = [old, now].map(({ waivers = [] }) => (waivers as Waiver[]).map(waiverKey))
  const kept = new Set(is)
  const gone = was?.filter((key) => !kept.has(key)) ?? []
  if (gone.length > 0) await restartReadiness(sql, id, { restsOn: gone })
  if (lacksSome(old.rules, now.rules) || lacksSome(old.waivers, now.waivers))
    await restartReadiness(sql, id, 'differed')
}

/**
 * Stops earlier verdicts from counting toward readiness, for one API or, if `id` is empty, for all. It does so always,
 * or where the current build has differed from legacy, or where it rests on one of some waivers.
 */
export async function restartReadiness(
  sql: Sql,
  id: string,
  when: 'always' | 'differed' | { restsOn: string[] },
): Promise<void> {
  await sql(
    `with restarted as (
       update apis set counting_since = $2
       where id in (
         select api_id from current_builds
         where ($1 = '' or api_id = $1) and case $3::text
           when 'always' then true
           when 'differed' then (standing ->> 'mismatch')::bigint > 0 or standing -> 'against' ?| $4::text[]
           else standing -> 'waivers' ?| $4::text[]
         end
       ) returning id
     )
     update builds set standing = '{}', matched = null, partly_matched = null, answers = null
     from restarted where api_id = id`,
    [id, new Date(Date.now() + SETTLE_MS), ...(typeof when === 'string' ? [when, DIFFERED] : ['rests', when.restsOn])],
  )
}
