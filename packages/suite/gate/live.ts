import { isDeepStrictEqual } from 'node:util'
import { z } from 'zod'
import { apiId } from '../../model/settings/api-name.js'
import { exactRuleSchema, waiverSchema } from '../../model/settings/rule.js'
import { successSchema } from '../../model/settings/success.js'
import type { Origin } from '../../model/traffic/origin.js'
import { createClient } from '../../replay/client.js'
import {
  type Criteria,
  criteriaSchema,
  DEFAULT_CRITERIA,
  readinessSchema,
  standingSchema,
} from '../../report/readiness.js'
import { unlessThrown } from '../../runtime/unless-thrown.js'
import { UsageError } from '../../runtime/usage-error.js'
import { digestOf, type Suite } from '../scenarios/suite.js'
import { requirementsOf } from './contract.js'
import {
  type Condition,
  coverageConditions,
  type GateOptions,
  integrityConditions,
  unmeasured,
  weakeningsSince,
} from './gate.js'
import { policyWeakenings, suiteStateOf, type Weakening, weakening } from './weakening.js'

const TIMEOUT_MS = 30_000
const MAX_AGE_MS = 86_400_000

const policySchema = z.object({ rules: z.array(exactRuleSchema), waivers: z.array(waiverSchema) })
const apisSchema = z.object({
  apis: z.array(
    z.object({
      id: z.string(),
      name: z.string(),
      settings: policySchema.extend({ success: successSchema.nullable() }),
      criteria: criteriaSchema,
      standing: standingSchema,
      readiness: readinessSchema,
    }),
  ),
})
const settingsSchema = policySchema.extend({ paused: z.boolean(), halted: z.object({}).nullable() })
const pipelineSchema = z.object({ lastComparedAt: z.iso.datetime().nullable() })

export interface LiveOptions extends GateOptions {
  admin: Origin
  token: string
  /** The candidate build that is to ship. */
  build: string | undefined
}

async function readAdmin({ admin, token }: LiveOptions) {
  const client = createClient(admin, TIMEOUT_MS)
  async function get<T>(path: string, schema: z.ZodType<T>): Promise<T> {
    const answer = await client.ask({
      method: 'GET',
      path,
      headers: ['authorization', `Bearer ${token}`],
      body: Buffer.alloc(0),
    })
    if (typeof answer === 'string') throw new UsageError(`GET ${path} of --admin got no answer (${answer})`)
    if (answer.status !== 200)
      throw new UsageError(`GET ${path} was answered with ${answer.status}. Check --admin and UNDERSTUDY_ADMIN_TOKEN`)
    const parsed = unlessThrown(() => schema.parse(JSON.parse(answer.body.toString())))
    if (!parsed) throw new UsageError(`The answer to GET ${path} is not that of an admin API of this version`)
    return parsed
  }
  try {
    return {
      ...(await get('/api/apis', apisSchema)),
      settings: await get('/api/settings', settingsSchema),
      ...(await get('/api/pipeline', pipelineSchema)),
    }
  } finally {
    await client.close()
  }
}

function isLooser({ maxMismatchRate, confidence, maxRepeats, acceptPartial }: Criteria): boolean {
  const usual = DEFAULT_CRITERIA
  return (
    maxMismatchRate > usual.maxMismatchRate ||
    confidence < usual.confidence ||
    maxRepeats > usual.maxRepeats ||
    acceptPartial
  )
}

/**
 * Every API of the contract must be ready, and no other may be failing. Settings can change on the server with no
 * commit, so each rule, waiver and `success` in force there must also be in the suite, where a change to it needs approval.
 */
export async function gateLive(suite: Suite, options: LiveOptions): Promise<Condition[]> {
  const { apis, settings, lastComparedAt } = await readAdmin(options)
  const contracted = new Set(suite.contract?.apis.map(({ name }) => apiId(name)))
  const conditions = apis.flatMap(
    ({ id, name, standing, readiness: { state, statement, covers } }): Condition | Condition[] => {
      if (!contracted.has(id) && state !== 'failing') return []
      if (options.build !== undefined && standing.build !== options.build) {
        return unmeasured(
          'behaviour',
          name,
          `its verdicts are of ${standing.build ? `build ${standing.build}` : 'an unnamed build'}`,
        )
      }
      return {
        topic: 'behaviour',
        subject: name,
        state: state === 'ready' ? 'passed' : state === 'failing' ? 'failed' : 'unmeasured',
        detail: state === 'ready' ? `ready: ${statement} ${covers}` : `${state}: ${statement}`,
      }
    },
  )
  if (settings.paused || settings.halted)
    conditions.push(unmeasured('behaviour', 'verification', settings.paused ? 'it is paused' : 'rehearsals are halted'))
  if (!lastComparedAt || Date.now() - Date.parse(lastComparedAt) > MAX_AGE_MS)
    conditions.push(unmeasured('behaviour', 'verification', 'nothing was compared in the last day'))

  const distinct = new Map(apis.map(({ id, standing }) => [`api ${id}`, standing.distinct]))
  const covered = requirementsOf(suite.contract).map((requirement) => ({
    ...requirement,
    seen: requirement.kind === 'api' ? (distinct.get(requirement.key) ?? 0) : undefined,
  }))

  const inForce = {
    ...suite.settings,
    rules: settings.rules,
    waivers: settings.waivers,
    apis: apis.map(({ name, settings: own }) => ({ name, ...own })),
  }
  const loose = new Map(
    apis
      .filter(({ id, criteria }) => contracted.has(id) && isLooser(criteria))
      .map(({ criteria }) => [digestOf(criteria), criteria]),
  )
  const declared = new Map(suite.settings.apis?.map(({ name, success }) => [apiId(name), success]))
  const redefined = apis.filter(
    ({ id, settings: { success } }) => contracted.has(id) && success && !isDeepStrictEqual(success, declared.get(id)),
  )
  const onServer: Weakening[] = [
    ...redefined.map(({ name, settings: { success } }) =>
      weakening('success-changed', `${name}, on the server`, success),
    ),
    ...policyWeakenings(suite.settings, inForce).map((each) => ({
      ...each,
      subject: `${each.subject}, on the server`,
    })),
    ...Array.from(loose, ([digest, criteria]) => ({
      id: `criteria-loosened-${digest}`,
      kind: 'criteria-loosened',
      subject: JSON.stringify(criteria),
    })),
  ]
  const inGit = weakeningsSince(suiteStateOf(suite), options)
  return [
    ...conditions,
    ...coverageConditions(covered),
    ...integrityConditions(Array.isArray(inGit) ? [...inGit, ...onServer] : inGit, options),
  ]
}
