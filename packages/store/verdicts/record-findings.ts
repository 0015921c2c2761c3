import {
  EXAMPLES_PER_FINDING,
  findingId,
  type KeptExample,
  MAX_FINDINGS_PER_API,
  type Outcome,
  type Sighting,
} from '../../model/verdicts/outcome.js'
import { causeOf, excerptOf } from '../../report/causes.js'
import type { Sql } from '../sql.js'
import { type Folded, foldMapKeys } from './fold-findings.js'
import type { ExampleSummary } from './read-findings.js'

const OVERFLOW = { kind: 'value', place: '$' } as const
const RECURS = 'excluded.count > 0 and excluded.last_seen > findings.reopens_after'

interface Finding extends Sighting {
  id: string
  api_id: string
  count: number
  intermittent: number
  first: Outcome
  last: Outcome
  examples: Set<KeptExample>
}

/** Adds the differences of outcomes to their findings, and stores their examples. */
export async function recordFindings(sql: Sql, all: Outcome[]): Promise<void> {
  const sighted = all.filter(({ sightings }) => sightings?.length)
  if (sighted.length === 0) return
  const { outcomes, stored, finish } = await foldMapKeys(sql, sighted)
  let findings = gather(outcomes, new Set())
  const excess = beyondLimit(findings, stored)
  if (excess.size > 0) findings = gather(outcomes, excess)
  const rows = findings.map(({ first, last, examples: _, ...finding }) => ({
    ...finding,
    cause_id: causeOf({ ...finding, apiId: finding.api_id }).id,
    state: 'open',
    announced: finding.noise,
    first_seen: new Date(first.at),
    last_seen: new Date(last.at),
    first_build: first.answer?.build ?? '',
    last_build: last.answer?.build ?? '',
  }))
  await sql(
    `insert into findings select * from jsonb_populate_recordset(null::findings, $1)
     on conflict (id) do update set
       count = findings.count + excluded.count,
       intermittent = findings.intermittent + excluded.intermittent,
       state = case when ${RECURS} then 'open' else findings.state end,
       announced = case when ${RECURS} then excluded.announced else findings.announced end,
       first_build = case when ${RECURS} then excluded.first_build else findings.first_build end,
       reopens_after = case when ${RECURS} then null else findings.reopens_after end,
       suggestion = coalesce(excluded.suggestion, findings.suggestion),
       rule = coalesce(excluded.rule, findings.rule),
       last_build = case when excluded.last_seen >= findings.last_seen then excluded.last_build else findings.last_build end,
       last_seen = greatest(findings.last_seen, excluded.last_seen)`,
    [JSON.stringify(rows)],
  )
  await keepExamples(sql, findings)
  await finish()
  if (outcomes.some(({ count }) => count < 0)) {
    await sql('delete from examples where id = any($1)', [outcomes.flatMap(({ withdraws }) => withdraws ?? [])])
    await sql('delete from findings where id = any($1) and count <= 0', [findings.map(({ id }) => id)])
  }
}

/** Sums sightings by finding. Those of the findings in `excess` go to their API's overflow finding. */
function gather(outcomes: Outcome[], excess: Set<string>): Finding[] {
  const findings = new Map<string, Finding>()
  function findingOf(outcome: Outcome, sighting: Sighting): Finding {
    const api_id = outcome.api.id
    const key = `${api_id} ${sighting.noise} ${sighting.kind} ${sighting.place}`
    let finding = findings.get(key)
    if (!finding) {
      const id = findingId(api_id, sighting)
      if (excess.has(id)) return findingOf(outcome, { ...OVERFLOW, noise: sighting.noise })
      finding = {
        ...sighting,
        id,
        api_id,
        count: 0,
        intermittent: 0,
        first: outcome,
        last: outcome,
        examples: new Set(),
      }
      findings.set(key, finding)
    }
    return finding
  }
  for (const outcome of outcomes) {
    for (const finding of new Set(outcome.sightings?.map((sighting) => findingOf(outcome, sighting)))) {
      finding.count += outcome.count
      if (outcome.reason === 'intermittent' && !finding.noise) finding.intermittent += outcome.count
      if (outcome.at < finding.first.at) finding.first = outcome
      if (outcome.at >= finding.last.at) finding.last = outcome
      if (outcome.example) finding.examples.add(outcome.example)
    }
  }
  return [...findings.values()]
}

/** Adds new findings to `stored` while their APIs have room, and gives the ids of the rest. */
function beyondLimit(findings: Finding[], stored: Folded['stored']): Set<string> {
  const excess = new Set<string>()
  for (const { id, api_id, place } of findings) {
    const ids = stored.get(api_id)
    if (!ids || ids.has(id) || place === OVERFLOW.place) continue
    if (ids.size < MAX_FINDINGS_PER_API) ids.add(id)
    else excess.add(id)
  }
  return excess
}

/** Each finding keeps its newest examples, one per request. */
async function keepExamples(sql: Sql, findings: Finding[]): Promise<void> {
  const links = findings.flatMap((finding) =>
    [...finding.examples].map(({ id, content }) => ({
      finding_id: finding.id,
      example_id: id,
      glimpse: JSON.stringify(excerptOf(content, finding)),
    })),
  )
  if (links.length === 0) return
  for (const { id, provisional, requestKey, content } of new Set(findings.flatMap(({ examples }) => [...examples]))) {
    const { at, traceId, delayMs, build, intermittent } = content
    const { method, url } = content.request
    const summary: ExampleSummary = { id, at, traceId, delayMs, build, intermittent, method, url }
    const values = [id, at, provisional, requestKey, summary, JSON.stringify(content)]
    await sql('insert into examples values ($1, $2, $3, $4, $5, $6)', values)
  }
  await sql('insert into finding_examples select * from jsonb_populate_recordset(null::finding_examples, $1)', [
    JSON.stringify(links),
  ])
  const unlinked = await sql<{ example_id: string }>(
    `with newest as (
       select distinct on (finding_id, provisional, request_key) finding_id, example_id, provisional, at
       from finding_examples join examples on id = example_id
       where finding_id = any($1)
       order by finding_id, provisional, request_key, at desc
     ), ranked as (
       select *, row_number() over (partition by finding_id, provisional order by at desc) as nth from newest
     )
     delete from finding_examples
     where finding_id = any($1)
       and (finding_id, example_id) not in (select finding_id, example_id from ranked where nth <= $2)
     returning example_id`,
    [[...new Set(links.map(({ finding_id }) => finding_id))], EXAMPLES_PER_FINDING],
  )
  await sql(
    'delete from examples where id = any($1) and not exists (select from finding_examples where example_id = id)',
    [unlinked.map(({ example_id }) => example_id)],
  )
}
