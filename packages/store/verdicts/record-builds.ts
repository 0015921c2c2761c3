import type { Outcome } from '../../model/verdicts/outcome.js'
import type { Sql } from '../sql.js'
import { SKETCH_BITS } from './read-readiness.js'
import { add, type Tally } from './record-counts.js'

interface Build {
  first: number
  last: number
  verdicts: Tally
  standing: Tally
  sketches: { match?: Buffer; partial?: Buffer }
}

/** Counts verdicts by the build that answered, and keeps what readiness is judged by. */
export async function recordBuilds(sql: Sql, outcomes: Outcome[]): Promise<void> {
  if (!outcomes.some(({ answer, verdict }) => answer || verdict === 'error')) return
  const restarted = await sql<{ id: string; counting_since: string }>(
    'select id, counting_since from apis where id = any($1) and counting_since is not null',
    [[...new Set(outcomes.map(({ api }) => api.id))]],
  )
  const since = new Map(restarted.map((row) => [row.id, Date.parse(row.counting_since)]))
  const byApi = new Map<string, Map<string, Build>>()
  const unanswered: Tally = {}
  for (const outcome of outcomes) {
    const { api, at, verdict, count, answer } = outcome
    const counts = at >= (since.get(api.id) ?? 0)
    if (!answer) {
      if (verdict === 'error' && counts) add(unanswered, api.id, count)
      continue
    }
    const builds = byApi.get(api.id) ?? new Map<string, Build>()
    const build = builds.get(answer.build) ?? { first: at, last: at, verdicts: {}, standing: {}, sketches: {} }
    byApi.set(api.id, builds.set(answer.build, build))
    build.first = Math.min(build.first, at)
    build.last = Math.max(build.last, at)
    add(build.verdicts, verdict, count)
    if (counts) addToStanding(build, outcome)
  }
  const bits = (sketch: Buffer | undefined): string | undefined => sketch && `x${sketch.toString('hex')}`
  const rows = [...byApi].flatMap(([api_id, builds]) =>
    [...builds].map(([build, { first, last, verdicts, standing, sketches }]) => ({
      api_id,
      build,
      first_seen: new Date(first),
      last_seen: new Date(last),
      verdicts,
      standing,
      matched: bits(sketches.match),
      partly_matched: bits(sketches.partial),
    })),
  )
  const union = (column: string): string =>
    `${column} = coalesce(builds.${column} | excluded.${column}, builds.${column}, excluded.${column})`
  await sql(
    `insert into builds select * from jsonb_populate_recordset(null::builds, $1)
     on conflict (api_id, build) do update set
       first_seen = least(builds.first_seen, excluded.first_seen),
       last_seen = greatest(builds.last_seen, excluded.last_seen),
       verdicts = add_tallies(builds.verdicts, excluded.verdicts),
       standing = add_tallies(builds.standing, excluded.standing),
       ${union('matched')}, ${union('partly_matched')}`,
    [JSON.stringify(rows)],
  )
  if (Object.keys(unanswered).length === 0) return
  // A request that got no answer has no build, so its error counts against the current one.
  await sql(
    `update builds set standing = add_tallies(standing, jsonb_build_object('error', $1::jsonb -> api_id))
     where (api_id, build) in (select api_id, build from current_builds where api_id = any($2))`,
    [unanswered, Object.keys(unanswered)],
  )
}

function addToStanding({ standing, sketches }: Build, { verdict, count, success }: Outcome): void {
  if (verdict !== 'match' && verdict !== 'partial') {
    if (verdict !== 'skipped') add(standing, verdict, count)
  } else if (success === undefined) add(standing, 'unsuccessful', count)
  else {
    add(standing, verdict, count)
    sketches[verdict] ??= Buffer.alloc(SKETCH_BITS / 8)
    const sketch = sketches[verdict]
    const bit = Math.floor((success / 2 ** 32) * SKETCH_BITS)
    sketch[bit >> 3] = (sketch[bit >> 3] as number) | (1 << (bit & 7))
  }
}
