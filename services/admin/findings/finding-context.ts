import { z } from 'zod'
import { createJudge, type Judge } from '../../../packages/judge/judge.js'
import { type ApiPolicy, policyOf } from '../../../packages/judge/policy.js'
import type { GlobalSettings } from '../../../packages/model/settings/settings.js'
import type { Example } from '../../../packages/model/verdicts/example.js'
import { readGlobal } from '../../../packages/store/settings/settings.js'
import type { Sql } from '../../../packages/store/sql.js'
import type { Store } from '../../../packages/store/store.js'
import { type ApiView, readApis } from '../../../packages/store/verdicts/read-apis.js'
import { type Finding, isExampleOf, readExample, readFindings } from '../../../packages/store/verdicts/read-findings.js'
import { found, idParams, type RouteContext } from '../routes.js'

export const exampleParams = idParams.extend({ example: z.guid('must be the id of an example') })

export type Clauses = Pick<ApiPolicy, 'rules' | 'waivers'>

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

/** The judge of an API under the settings in force, and under `added` too. */
export function judgeFor(
  { keys }: RouteContext,
  { global, api }: Pick<Case, 'global' | 'api'>,
  added?: Clauses,
): Judge {
  return createJudge(policyOf(global, { ...api.settings, ...joined(api.settings, added) }), keys.mask)
}

export function joined(one: Clauses, other: Clauses = { rules: [], waivers: [] }): Clauses {
  return { rules: [...one.rules, ...other.rules], waivers: [...one.waivers, ...other.waivers] }
}
