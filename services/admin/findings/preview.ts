import { z } from 'zod'
import { reviewExample } from '../../../packages/judge/kept.js'
import type { Difference } from '../../../packages/model/verdicts/difference.js'
import { readApis } from '../../../packages/store/verdicts/read-apis.js'
import { readExample } from '../../../packages/store/verdicts/read-findings.js'
import { readRelatedExamples } from '../../../packages/store/verdicts/triage.js'
import type { RouteContext } from '../routes.js'
import { type Case, type Clauses, judgeFor } from './finding-context.js'

const MAX_EXAMPLES = 25
/** Once this much has been compared, the other examples are left out. */
const MAX_CHARACTERS = 24 * 2 ** 20

const placesSchema = z.array(z.string())
export const previewSchema = z.object({
  examples: z.array(
    z.object({
      id: z.string(),
      method: z.string(),
      url: z.string(),
      explained: placesSchema.describe('The places that would no longer differ'),
      undecided: placesSchema.describe('Those where it cannot be tried, since the kept value is masked'),
      remaining: placesSchema.describe('Those that would still differ'),
      broken: placesSchema.describe('Those that would newly differ, since a value there does not fit the rule'),
    }),
  ),
})
export type Preview = z.infer<typeof previewSchema>

/** What adding `clauses` would change in the kept examples of a finding's API, or with `everywhere` of its cause too. */
export async function previewOf(
  context: RouteContext,
  { finding, global }: Case,
  clauses: Clauses,
  everywhere: boolean,
): Promise<Preview> {
  const { store, relay } = context
  const examples: Preview['examples'] = []
  let characters = 0
  for (const { id, apiId } of await store.transaction((sql) =>
    readRelatedExamples(sql, finding, everywhere, MAX_EXAMPLES),
  )) {
    if (characters > MAX_CHARACTERS) break
    const example = await store.transaction((sql) => readExample(sql, id))
    const [api] = await store.transaction((sql) => readApis(sql, relay.verifyDiscovered, apiId))
    if (!example || !api) continue
    characters += example.legacy.body.length + example.candidate.body.length
    const before = reviewExample(judgeFor(context, { global, api }), example, Date.now()).differences
    const { differences: after, undecided = [] } = reviewExample(
      judgeFor(context, { global, api }, clauses),
      example,
      Date.now(),
    )
    // A write's response also differs in the ids and times that its rows paired.
    const real = before.filter(isAmong(example.differences))
    const gone = placesOf(real).filter((place) => !after.some((difference) => difference.place === place))
    examples.push({
      id,
      method: example.request.method,
      url: example.request.url,
      explained: gone.filter((place) => !undecided.includes(place)),
      undecided: gone.filter((place) => undecided.includes(place)),
      remaining: placesOf(real.filter(isAmong(after))),
      broken: placesOf(after.filter((difference) => !isAmong(before)(difference))),
    })
  }
  return { examples }
}

function isAmong(others: Difference[]): (difference: Difference) => boolean {
  return ({ kind, place }) => others.some((other) => other.kind === kind && other.place === place)
}

function placesOf(differences: Difference[]): string[] {
  return [...new Set(differences.map(({ place }) => place))]
}
