import {
  EXAMPLES_PER_FINDING,
  findingId,
  MAX_FINDINGS_PER_API,
  type Outcome,
  type Sighting,
} from '../../model/verdicts/outcome.js'
import { exchangesIn, type KnownFinding, mapPlaceOf, movedTo, withPlaces } from '../../report/map-keys.js'
import { entryOf } from '../../runtime/maps.js'
import type { Sql } from '../sql.js'

interface Known extends KnownFinding {
  id: string
  /** As it is stored; 0 for one that these outcomes bring. */
  count: number
  /** How many examples it has been given in the last minute. */
  recent: number
}

export interface Folded {
  outcomes: Outcome[]
  /** The ids of all stored findings, for each API whose outcomes show one that is not stored. */
  stored: Map<string, Set<string>>
  /** Call it once the outcomes are recorded. It moves the counts of replaced findings, and deletes them. */
  finish(): Promise<void>
}

/** Moves sightings whose place names a key of a map to the one finding for all its keys. */
export async function foldMapKeys(sql: Sql, outcomes: Outcome[]): Promise<Folded> {
  const byApi = await readKnown(sql, await apisWithNewFindings(sql, outcomes))
  const stored = new Map([...byApi].map(([api, known]) => [api, new Set([...known.values()].map(({ id }) => id))]))
  const moved = new Map<string, Known>()
  const replaced: { into: Known; findings: Known[] }[] = []

  for (const { api, at, sightings = [], example } of outcomes) {
    const known = byApi.get(api.id)
    if (!known) continue
    for (const sighting of sightings) {
      const key = keyOf(sighting)
      if (known.has(key) || moved.has(api.id + key)) continue
      const { place = sighting.place, replaces = [] } =
        mapPlaceOf(sighting, known.values(), () => example?.content) ?? {}
      const own = { ...sighting, place }
      const finding = known.get(keyOf(own)) ?? { ...own, id: findingId(api.id, own), origin: at, count: 0, recent: 0 }
      // Past the limit on findings, more of them would only slow this down.
      if (known.size < 2 * MAX_FINDINGS_PER_API || replaces.length > 0) known.set(keyOf(own), finding)
      if (place !== sighting.place) moved.set(api.id + key, finding)
      if (replaces.length > 0) replaced.push({ into: finding, findings: replaces })
      for (const each of replaces) {
        known.delete(keyOf(each))
        moved.set(api.id + keyOf(each), finding)
      }
    }
  }

  function folded(outcome: Outcome): Outcome {
    const { api, sightings = [], example } = outcome
    const targets = sightings.map((sighting) => moved.get(api.id + keyOf(sighting)))
    if (!targets.some(Boolean)) return outcome
    const places = new Map(sightings.map(({ kind, place }, i) => [kind + place, targets[i]?.place ?? place]))
    // A verifier takes each new key for a new finding, and offers an example for it.
    const isWanted = example && targets.some((target) => !target || target.recent < EXAMPLES_PER_FINDING)
    if (isWanted) for (const target of new Set(targets)) if (target) target.recent++
    return {
      ...outcome,
      sightings: sightings.map((sighting, i) => movedTo(sighting, targets[i]?.place ?? sighting.place)),
      example: isWanted
        ? { ...example, content: withPlaces(example.content, (kind, place) => places.get(kind + place) ?? place) }
        : undefined,
    }
  }

  return {
    outcomes: moved.size > 0 ? outcomes.map(folded) : outcomes,
    stored,
    async finish() {
      for (const { into, findings } of replaced) {
        const ids = findings.map(({ id }) => id)
        await sql(
          `update findings set count = count + $3,
             first_seen = least(first_seen, (select min(first_seen) from findings where id = any($2)))
           where id = $1`,
          [into.id, ids, exchangesIn(findings)],
        )
        await sql(
          `delete from examples where id in (select example_id from finding_examples where finding_id = any($1))
             and not exists (select from finding_examples where example_id = id and finding_id <> all($1))`,
          [ids],
        )
        await sql('delete from findings where id = any($1)', [ids])
      }
    },
  }
}

async function apisWithNewFindings(sql: Sql, outcomes: Outcome[]): Promise<string[]> {
  const seen = new Map<string, { id: string; api_id: string }>()
  for (const { api, sightings = [] } of outcomes) {
    for (const each of sightings)
      entryOf(seen, api.id + keyOf(each), () => ({ id: findingId(api.id, each), api_id: api.id }))
  }
  const rows = await sql<{ api_id: string }>(
    `select distinct api_id from jsonb_to_recordset($1) as seen (id text, api_id text)
     where not exists (select from findings where findings.id = seen.id)`,
    [JSON.stringify([...seen.values()])],
  )
  return rows.map(({ api_id }) => api_id)
}

async function readKnown(sql: Sql, apiIds: string[]): Promise<Map<string, Map<string, Known>>> {
  const byApi = new Map(apiIds.map((id) => [id, new Map<string, Known>()]))
  if (apiIds.length === 0) return byApi
  const rows = await sql<Known & { apiId: string; isOpen: boolean }>(
    `select id, api_id as "apiId", kind, place, noise, count, first_seen as origin, triage is null as "isOpen",
       case when place like '%.*%' then (
         select count(*) from finding_examples join examples on examples.id = example_id
         where finding_id = findings.id and at > now() - interval '1 minute'
       ) else 0 end as recent
     from findings where api_id = any($1)`,
    [apiIds],
  )
  for (const row of rows) byApi.get(row.apiId)?.set(keyOf(row), { ...row, origin: row.isOpen ? row.origin : undefined })
  return byApi
}

function keyOf({ noise, kind, place }: Pick<Sighting, 'noise' | 'kind' | 'place'>): string {
  return `${noise} ${kind} ${place}`
}
