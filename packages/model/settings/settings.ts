import { z } from 'zod'
import { headerNameSchema } from '../traffic/headers.js'
import { apiId, apiNameSchema, parseApiName } from './api-name.js'
import { cutoverSchema } from './cutover.js'
import { isOperationLabel } from './operation-label.js'
import { maskingSchema, ruleSchema, waiverSchema } from './rule.js'
import { sampleBySchema } from './sample-by.js'
import { shareSchema } from './share.js'
import { successSchema } from './success.js'
import { windowSchema } from './window.js'

const MAX_APIS = 10_000
const MAX_PERSISTED_QUERIES = 10_000
export const MAX_RULES = 1000

const prefixSchema = z.string().regex(/^(\/[!-"$-.0->@-~]+)*\/?$/, 'must be a path such as /v2')
const CREDENTIAL = /auth|cookie|token|secret|passw|key|session/

const modeSchema = z
  .string()
  .toLowerCase()
  .pipe(z.enum(['off', 'read', 'write']))
export type Mode = z.infer<typeof modeSchema>

const retrySchema = z.strictObject({
  attempts: z.int().min(0).max(5).default(1),
  delayMs: z.int().min(0).max(60_000).default(200),
})
export type Retry = z.infer<typeof retrySchema>

/** Only `CANDIDATE_*` variables can be named, so that a setting cannot send the process's other secrets away. */
const headerSettingSchema = z.union(
  [
    z.string().regex(/^[\t -~]*$/, 'must be printable ASCII'),
    z.strictObject({ env: z.string().regex(/^CANDIDATE_\w+$/, 'must name a variable that starts with CANDIDATE_') }),
    z.null(),
  ],
  'must be a text, { env: CANDIDATE_NAME }, or null to leave the header out',
)

const candidateSchema = z.strictObject({
  stripPrefix: prefixSchema.optional(),
  addPrefix: prefixSchema.optional(),
  keepHost: z.boolean().optional(),
  headers: z
    .record(headerNameSchema, headerSettingSchema)
    .superRefine((headers, context) => {
      for (const [name, value] of Object.entries(headers)) {
        if (typeof value !== 'string' || !CREDENTIAL.test(name)) continue
        const message = 'looks like a credential, and settings are stored; write { env: CANDIDATE_NAME } instead'
        context.addIssue({ code: 'custom', path: [name], message })
      }
    })
    .optional(),
})
export type CandidateSettings = z.infer<typeof candidateSchema>

/** Such a candidate is sent a service's credentials, with which it must not serve clients. */
export function hasOwnCredentials({ headers = {} }: CandidateSettings): boolean {
  return Object.values(headers).some((value) => value !== null && typeof value === 'object')
}

const equals = z.union([z.string(), z.number()], 'must be a text or a number')
export const whenSchema = z.union(
  [
    z.strictObject({ header: headerNameSchema, equals }),
    z.strictObject({ query: z.string().min(1), equals }),
    z.strictObject({ body: z.string().min(1), equals }),
  ],
  'must be { header | query | body: NAME, equals: VALUE }',
)
export type When = z.infer<typeof whenSchema>

/** What `defaults` can set for every API. */
const controlsSchema = z.strictObject({
  verify: z.boolean('must be true or false').describe('The switch. An API whose mode is off is never verified'),
  ratio: shareSchema(),
  sampleBy: sampleBySchema.nullable(),
  maxPerSecond: z.number().positive().max(1_000_000),
  window: windowSchema.nullable(),
  retry: retrySchema,
  candidate: candidateSchema,
  settleMs: z.int().min(0).max(10_000),
  success: successSchema.nullable(),
})

const policyShape = {
  rules: z.array(ruleSchema).max(MAX_RULES),
  waivers: z.array(waiverSchema).max(MAX_RULES),
  masking: maskingSchema,
}

export const apiSettingsSchema = z.strictObject({
  mode: modeSchema,
  cutover: cutoverSchema,
  persistedQueries: z
    .array(z.string().trim().min(1).max(200))
    .max(MAX_PERSISTED_QUERIES)
    .optional()
    .describe('The hashes or ids of persisted GraphQL documents that only read'),
  ...controlsSchema.shape,
  ...policyShape,
})
export type ApiSettings = z.infer<typeof apiSettingsSchema>

/** Set by a verifier when the candidate has committed a rehearsal. Null lets rehearsals go on. */
const haltSchema = z.strictObject({ at: z.iso.datetime(), apiId: z.string() })

export const globalSettingsSchema = z.strictObject({
  paused: z.boolean(),
  halted: haltSchema.nullable(),
  legacyWriter: z.strictObject({ role: z.string().min(1).optional(), application: z.string().min(1).optional() }),
  defaults: controlsSchema.partial(),
  build: z.strictObject({ header: headerNameSchema.optional(), name: z.string().min(1).max(100).optional() }),
  ...policyShape,
})
export type GlobalSettings = z.infer<typeof globalSettingsSchema>

export const declarationSchema = z
  .strictObject({ name: apiNameSchema, when: whenSchema.optional(), ...apiSettingsSchema.partial().shape })
  .superRefine(({ name, when }, context) => {
    const { method, label } = parseApiName(name)
    const refuse = (message: string): void => context.addIssue({ code: 'custom', path: ['name'], message })
    if (when && label === undefined) refuse('needs a label after the path, since it has a "when": "POST /rpc balance"')
    if (!when && label !== undefined && !isOperationLabel(method, label))
      refuse('needs a "when", unless its label is an operation: "POST /rpc getBalance", "POST /graphql query Orders"')
  })
export type Declaration = z.infer<typeof declarationSchema>

export const configSchema = z.strictObject({
  ...globalSettingsSchema.omit({ halted: true }).partial().shape,
  apis: z
    .array(declarationSchema)
    .max(MAX_APIS)
    .superRefine((apis, context) => {
      const seen = new Map<string, string>()
      apis.forEach(({ name }, index) => {
        const id = apiId(name)
        const message = `is the same API as "${seen.get(id)}"; merge the two`
        if (seen.has(id)) context.addIssue({ code: 'custom', path: [index, 'name'], message })
        seen.set(id, name)
      })
    })
    .optional(),
})
export type Config = z.infer<typeof configSchema>
