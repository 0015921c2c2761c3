import { z } from 'zod'
import { parseJson } from '../../../packages/body/formats/json.js'
import type { Value } from '../../../packages/body/value.js'
import { type Comparison, createComparator, createValueComparator } from '../../../packages/compare/comparator.js'
import type { Policy } from '../../../packages/compare/policy.js'
import { contextOf } from '../../../packages/judge/judge.js'
import { observationOf } from '../../../packages/mask/masker.js'
import type { ApiSettings, GlobalSettings } from '../../../packages/model/settings/settings.js'
import type { CapturedRequest } from '../../../packages/model/traffic/exchange.js'
import type { Origin } from '../../../packages/model/traffic/origin.js'
import type { Difference } from '../../../packages/model/verdicts/difference.js'
import type { Evidence, Example, KeptRequest } from '../../../packages/model/verdicts/example.js'
import { readGlobal } from '../../../packages/store/settings/settings.js'
import type { Sql } from '../../../packages/store/sql.js'
import type { Store } from '../../../packages/store/store.js'
import { type ApiView, readApis } from '../../../packages/store/verdicts/read-apis.js'
import { type Finding, isExampleOf, readExample, readFindings } from '../../../packages/store/verdicts/read-findings.js'
import { found, idParams, type RouteContext } from '../routes.js'

export const exampleParams = idParams.extend({ example: z.guid('must be the id of an example') })

export type Clauses = Pick<Policy, 'rules' | 'waivers'>

/** A finding with the settings under which it is judged. */
export interface Case {
  finding: Finding
  api: ApiView
  global: GlobalSettings
}

export async function readCase(sql: Sql, { relay }: RouteContext, id: string): Promise<Case> {
  const finding = found((await readFindings(sql, { id, limit: 1, offset: 0 }))[0], 'finding')
  const api = found((await readApis(sql, relay.verifyDiscovered, finding.apiId))[0], 'API')
  return { finding, api, global: (await readGlobal(sql)).global }
}

export async function readKeptExample(store: Store, { id, example }: z.infer<typeof exampleParams>): Promise<Example> {
  const kept = await store.transaction(async (sql) =>
    (await isExampleOf(sql, id, example)) ? readExample(sql, example) : undefined,
  )
  return found(kept, 'example: a newer one has taken its place, or it was pruned')
}

export function policyOf(...layers: Pick<ApiSettings, 'rules' | 'waivers'>[]): Clauses {
  return { rules: layers.flatMap(({ rules }) => rules), waivers: layers.flatMap(({ waivers }) => waivers) }
}

export function requestOf(kept: KeptRequest): CapturedRequest {
  return { ...kept, body: Buffer.from(kept.body) }
}

/** Compares the masked responses of an example once more. Equal values were masked alike, so they are equal still. */
export function compareKept(
  kept: Omit<Evidence, 'differences'>,
  policy: Policy,
  systems: { legacy?: Origin; candidate?: Origin } = {},
): Comparison {
  const request = requestOf(kept.request)
  const response = observationOf(kept.legacy)
  const at = Date.now()
  const context = systems.candidate
    ? contextOf({ request, response, at }, systems.legacy, systems.candidate)
    : { request, at, legacyHosts: [], candidateHosts: [] }
  return createComparator(policy)(response, observationOf(kept.candidate), context)
}

/** The differences of an example as they would be under `policy`. */
export function differencesUnder(example: Example, policy: Clauses): Difference[] {
  const compareValues = createValueComparator(policy)
  const parsed = (json: string | undefined): Value | undefined => (json === undefined ? undefined : parseJson(json))
  const inRows = example.differences.filter(
    ({ at, legacy, candidate }) =>
      at.startsWith('$.rows') &&
      compareValues(parsed(legacy), parsed(candidate), at, Date.now()).verdict === 'mismatch',
  )
  return [...compareKept(example, { ...policy, ignoreHeaders: [] }).differences, ...inRows]
}
