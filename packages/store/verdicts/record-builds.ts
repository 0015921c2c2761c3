import type { Outcome } from '../../model/verdicts/outcome.js'
import { addOutcome, countsAgainst, type Evidence, emptyEvidence, type Sketches } from '../../report/evidence.js'
import { entryOf } from '../../runtime/maps.js'
import type { Sql } from '../sql.js'
import { add, type Tally } from './record-counts.js'

interface Build {
  first: number
  last: number
  /** Only those of this batch, as are the sketches. */
  verdicts: Tally
  sketches: Sketches
  /** All of it, that of earlier batches included. */
  evidence: Evidence
}

interface ApiBuilds {
  countingSince: number
  byName: Map<string, Build>
  current?: Build
}

/** Counts verdicts by the build that answered, and keeps what readiness is judged by. The caller holds the write lock. */
export async function recordBuilds(sql: Sql, all: Outcome[]): Promise<void> {
  const outcomes = all.filter(
    (each) => buildNamedBy(each) !== undefined || each.reason === 'cutover' || countsAgainst(each),
  )
  if (outcomes.length === 0) return
  const apis = await readBuildsOf(sql, outcomes)
  for (const outcome of outcomes.sort((a, b) => a.at - b.at)) {
    const api = apis.get(outcome.api.id) as ApiBuilds
    const build = buildOf(api, outcome)
    if (build && outcome.at >= api.countingSince) addOutcome(build.evidence, build.sketches, outcome)
  }
  const bits = (sketch: Uint8Array | undefined): string | undefined =>
    sketch && `x${Buffer.from(sketch).toString('hex')}`
  const rows = [...apis].flatMap(([api_id, { byName }]) =>
    [...byName].map(([build, { first, last, verdicts, evidence, sketches }]) => ({
      api_id,
      build,
      first_seen: new Date(first),
      last_seen: new Date(last),
      verdicts,
      standing: evidence,
      matched: bits(sketches.matched),
      partly_matched: bits(sketches.partlyMatched),
      answers: bits(sketches.answers),
    })),
  )
  const union = (column: string): string =>
    `${column} = coalesce(builds.${column} | excluded.${column}, builds.${column}, excluded.${column})`
  await sql(
    `insert into builds select * from jsonb_populate_recordset(null::builds, $1)
     on conflict (api_id, build) do update set
       first_seen = excluded.first_seen, last_seen = excluded.last_seen, standing = excluded.standing,
       verdicts = add_tallies(builds.verdicts, excluded.verdicts),
       ${union('matched')}, ${union('partly_matched')}, ${union('answers')}`,
    [JSON.stringify(rows)],
  )
}

function buildNamedBy({ answer, build }: Outcome): string | undefined {
  return answer?.build ?? build
}

/**
 * The build that an outcome is charged to. One that names none goes to the build that was current at its time, so the
 * gap in a deployment does not count against the build that ends it.
 */
function buildOf(api: ApiBuilds, outcome: Outcome): Build | undefined {
  const { at, verdict, count } = outcome
  const name = buildNamedBy(outcome)
  if (name === undefined) return api.current && at >= api.current.first ? api.current : undefined
  const build = entryOf(api.byName, name, () => newBuild(at, at))
  build.first = Math.min(build.first, at)
  build.last = Math.max(build.last, at)
  add(build.verdicts, verdict, count)
  if (!api.current || (build !== api.current && succeeds(build, api.current))) api.current = build
  return build
}

function newBuild(first: number, last: number, stored?: Partial<Evidence>): Build {
  return { first, last, verdicts: {}, sketches: {}, evidence: { ...emptyEvidence(), ...stored } }
}

/** The order of the view `current_builds`. */
function succeeds(build: Build, other: Build): boolean {
  const minuteOf = ({ last }: Build): number => Math.floor(last / 60_000)
  return (minuteOf(build) - minuteOf(other) || build.first - other.first) > 0
}

/** For each API of the outcomes, its current build and those that the outcomes name. */
async function readBuildsOf(sql: Sql, outcomes: Outcome[]): Promise<Map<string, ApiBuilds>> {
  type Stored = { build: string; first_seen: string; last_seen: string; standing: Partial<Evidence> }
  // One value instead of many rows: the embedded store sends each row by itself.
  const [found] = await sql<{
    rows: { id: string; counting_since: string | null; current: string | null; builds: Stored[] | null }[]
  }>(
    `select json_agg(api) as rows from (
       select id, counting_since, current.build as current, (
         select json_agg(stored) from (
           select build, first_seen, last_seen, standing from builds
           where api_id = id and (build = any($2) or build = current.build)
         ) as stored
       ) as builds
       from apis left join lateral (select build from current_builds where api_id = id) as current on true
       where id = any($1)
     ) as api`,
    [[...new Set(outcomes.map(({ api }) => api.id))], [...new Set(outcomes.map((each) => buildNamedBy(each) ?? ''))]],
  )
  return new Map(
    found?.rows.map(({ id, counting_since, current, builds }) => {
      const byName = new Map<string, Build>()
      for (const { build, first_seen, last_seen, standing } of builds ?? []) {
        byName.set(build, newBuild(Date.parse(first_seen), Date.parse(last_seen), standing))
      }
      const countingSince = counting_since ? Date.parse(counting_since) : 0
      return [id, { countingSince, byName, current: current === null ? undefined : byName.get(current) }]
    }),
  )
}
