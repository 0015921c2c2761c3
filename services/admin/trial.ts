import { z } from 'zod'
import {
  type Comparison,
  createComparator,
  createValueComparator,
  type Policy,
  parseJson,
  type Value,
} from '../../packages/compare/index.js'
import { observationOf } from '../../packages/mask/index.js'
import type { Difference } from '../../packages/model/difference.js'
import type { Evidence, Example, KeptRequest } from '../../packages/model/example.js'
import type { CapturedRequest } from '../../packages/model/exchange.js'
import type { Origin } from '../../packages/model/origin.js'
import type { ApiSettings, GlobalSettings } from '../../packages/model/settings.js'
import { contextOf } from '../../packages/replay/judge.js'
import { type ApiView, readApis } from '../../packages/store/read-apis.js'
import { type Finding, isExampleOf, readExample, readFindings } from '../../packages/store/read-findings.js'
import { readGlobal } from '../../packages/store/settings.js'
import type { Sql, Store } from '../../packages/store/store.js'
import { type Backing, found, idParams } from './routes.js'

export const exampleParams = idParams.extend({ example: z.guid('must be the id of an example') })

export type Clauses = Pick<Policy, 'rules' | 'waivers'>

/** A finding with the settings under which it is judged. */
export interface Case {
  finding: Finding
  api: ApiView
  global: GlobalSettings
}

export async function readCase(sql: Sql, { relay }: Backing, id: string): Promise<Case> {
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
