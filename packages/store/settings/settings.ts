import type { ApiSettings, Config, Declaration, GlobalSettings, When } from '../../model/settings/settings.js'
import { actionOf, globalSettings, type ListedApi, listedApi, type Snapshot } from '../../model/settings/snapshot.js'
import { WRITE_SIGNS, type WriteSign } from '../../model/verdicts/write-signs.js'
import { type Criteria, DEFAULT_CRITERIA } from '../../report/readiness.js'
import { lockForWriting, type Sql } from '../sql.js'
import { readLegacyAnswers } from '../verdicts/legacy-answers.js'
import { type Layer, type Layers, withFileLayer } from './layers.js'
import { revisionOf } from './revision.js'

export interface SettingsRow extends Layers {
  criteria: Partial<Criteria>
}

export type ApiSource = 'file' | 'operator' | 'discovered'

export interface ApiRow extends Layers {
  id: string
  name: string
  source: ApiSource
  selector: When | null
  cutover_version?: number | null
  write_sign?: WriteSign | null
}

export function settingsRevision({ from_file, overrides, criteria }: SettingsRow): string {
  return revisionOf(from_file, overrides, criteria)
}

/** An API as the settings snapshot lists it, with its overrides applied. */
export function listedApiOf({ id, name, source, selector, from_file, overrides, cutover_version }: ApiRow): ListedApi {
  return {
    id,
    name,
    when: selector ?? undefined,
    declared: source !== 'discovered',
    cutoverVersion: cutover_version ?? undefined,
    settings: { ...from_file, ...overrides },
  }
}

/** Why Understudy itself keeps an API off, in a sentence. */
export function offBecause(row: ApiRow): string | undefined {
  if (row.write_sign && row.overrides.mode === 'off') return WRITE_SIGNS[row.write_sign]
  const action = actionOf(listedApiOf(row))
  return action && `Its path names an action, "${action}", which a replay would repeat.`
}

export interface StoredGlobal {
  version: number
  revision: string
  global: GlobalSettings
  criteria: Criteria
  overridden: string[]
}

/** The settings that hold for all APIs, with their overrides applied. */
export async function readGlobal(sql: Sql): Promise<StoredGlobal> {
  const row = (await sql('select * from settings'))[0] as SettingsRow & { version: number }
  const { version, from_file, overrides } = row
  const defaults: Layer = {}
  const rest: Layer = {}
  for (const [key, value] of Object.entries({ ...from_file, ...overrides })) {
    if (key.startsWith('defaults.')) defaults[key.slice('defaults.'.length)] = value
    else rest[key] = value
  }
  return {
    version,
    revision: settingsRevision(row),
    global: globalSettings({ ...rest, defaults }),
    criteria: { ...DEFAULT_CRITERIA, ...row.criteria },
    overridden: Object.keys(overrides),
  }
}

/** The settings in force, or undefined if they are still those of version `known`. */
export async function readSnapshot(sql: Sql, verifyDiscovered: boolean, known?: number): Promise<Snapshot | undefined> {
  const { version, global } = await readGlobal(sql)
  if (version === known) return undefined
  const rows = await sql<ApiRow>(`select * from apis where source <> 'discovered' or overrides <> '{}' order by name`)
  const apis = new Map(rows.map((row) => [row.id, listedApiOf(row)]))
  const cutOver = [...apis.values()].filter(({ settings }) => settings.cutover?.share).map(({ id }) => id)
  for (const { api_id, ...counts } of await readLegacyAnswers(sql, cutOver)) {
    ;(apis.get(api_id) as ListedApi).legacyAnswers = counts
  }
  return { version, global, verifyDiscovered, apis: [...apis.values()] }
}

/** Call it first in every change of settings. It takes the write lock, and raises the settings' version. */
export async function beginChange(sql: Sql): Promise<void> {
  await lockForWriting(sql)
  await sql('update settings set version = greatest(version + 1, extract(epoch from clock_timestamp()) * 1000)')
}

/** Stores `config` as the settings that come from the file. `withFileLayer` decides what becomes of the overrides. */
export async function applyConfig(sql: Sql, { apis = [], ...global }: Config): Promise<void> {
  await beginChange(sql)
  const [old] = await sql<Layers>('select * from settings')
  const { from_file, overrides } = withFileLayer(old, flatten(global))
  await sql('update settings set from_file = $1, overrides = $2', [from_file, overrides])

  const declared = new Map(apis.map(listedApi).map((api) => [api.id, api]))
  const stored = await sql<ApiRow>(`select * from apis where source = 'file' or id = any($1)`, [[...declared.keys()]])
  const before = new Map(stored.map((row) => [row.id, row]))
  const rows: ApiRow[] = [
    ...[...declared.values()].map(({ id, name, when, settings }): ApiRow => {
      return { id, name, source: 'file', selector: when ?? null, ...withFileLayer(before.get(id), settings) }
    }),
    // An API that left the file keeps its counts, if it has any.
    ...stored
      .filter(({ id }) => !declared.has(id))
      .map((row): ApiRow => ({ ...row, source: 'discovered', selector: null, ...withFileLayer(row, {}) })),
  ]
  await saveApis(sql, rows)
  await sql(
    `delete from apis where source = 'discovered' and overrides = '{}' and id = any($1)
             and not exists (select from counts where span = 'all' and api_id = id)`,
    [[...before.keys()]],
  )
}

/** Declares an API through the admin API. Gives false if it is declared already. */
export async function declareApi(sql: Sql, declaration: Declaration): Promise<boolean> {
  await beginChange(sql)
  const { id, name, when, settings } = listedApi(declaration)
  const [old] = await sql<ApiRow>('select * from apis where id = $1', [id])
  if (old && old.source !== 'discovered') return false
  const overrides = { ...old?.overrides, ...settings }
  await saveApis(sql, [{ id, name, source: 'operator', selector: when ?? null, from_file: {}, overrides }])
  return true
}

/** Overrides some settings of an API; with null, drops all its overrides. */
export async function overrideApi(sql: Sql, id: string, change: Partial<ApiSettings> | null): Promise<void> {
  await beginChange(sql)
  // A new share keeps the stickiness and the bounds, but not the reason for the last one.
  const cutover = `coalesce((from_file || overrides) -> 'cutover', '{}') - 'override' || ($2::jsonb -> 'cutover')`
  const merged = change?.cutover ? `jsonb_set($2, '{cutover}', ${cutover})` : '$2'
  await sql(`update apis set overrides = coalesce(overrides || ${merged}, '{}') where id = $1`, [id, change])
  if (change?.mode) await sql('update apis set write_sign = null where id = $1', [id])
}

/** Overrides some global settings. Null drops all overrides but a halt of rehearsals, which only its own change lifts. */
export async function overrideGlobal(sql: Sql, change: Partial<GlobalSettings> | null): Promise<void> {
  await beginChange(sql)
  const halt = `jsonb_strip_nulls(jsonb_build_object('halted', overrides -> 'halted'))`
  await sql(`update settings set overrides = coalesce(overrides || $1, ${halt})`, [change && flatten(change)])
}

/** Replaces the criteria of one API, or with no `id` those of all. What is left out is inherited. */
export async function setCriteria(sql: Sql, id: string | undefined, criteria: Partial<Criteria>): Promise<void> {
  if (id === undefined) await sql('update settings set criteria = $1', [criteria])
  else await sql('update apis set criteria = $2 where id = $1', [id, criteria])
}

/** Adds or replaces the declarations and settings of APIs. */
export async function saveApis(sql: Sql, rows: ApiRow[]): Promise<void> {
  await sql(
    `insert into apis (id, name, source, selector, from_file, overrides)
     select id, name, source, selector, from_file, overrides from jsonb_populate_recordset(null::apis, $1)
     on conflict (id) do update set name = excluded.name, source = excluded.source, selector = excluded.selector,
       from_file = excluded.from_file, overrides = excluded.overrides`,
    [JSON.stringify(rows)],
  )
}

function flatten({ defaults = {}, ...rest }: Partial<GlobalSettings>): Layer {
  return { ...rest, ...Object.fromEntries(Object.entries(defaults).map(([key, value]) => [`defaults.${key}`, value])) }
}
