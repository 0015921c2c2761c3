import { hash } from 'node:crypto'
import { z } from 'zod'
import { createDirectory, type Directory } from '../../apis/directory.js'
import { apiId, apiNameSchema } from '../../model/settings/api-name.js'
import { durationSchema } from '../../model/settings/duration.js'
import { configSchema } from '../../model/settings/settings.js'
import { snapshotOf } from '../../model/settings/snapshot.js'
import { type Contract, contractSchema } from '../gate/contract.js'
import type { Baseline } from './baseline.js'
import { dataSchema, headersSchema, type Scenario, textSchema } from './scenario.js'

export const SUITE_FILE = 'suite.yaml'

export type Side = 'legacy' | 'candidate'

const variableSchema = z.string().regex(/^[A-Z_][A-Z\d_]*$/, 'must be a variable name in upper case')
const pathsSchema = z
  .preprocess((paths) => (typeof paths === 'string' ? [paths] : paths), z.array(z.string().min(1)))
  .default([])

const systemSchema = z.strictObject({
  start: z.string().trim().min(1),
  ready: z
    .string()
    .regex(/^\/[!-~]*$/, 'must be a path such as /healthz')
    .optional(),
  env: z.record(z.string().regex(/^\w+$/, 'must be a variable name'), textSchema).default({}),
  sources: pathsSchema,
})
export type SystemSettings = z.output<typeof systemSchema>

const answerSchema = z.strictObject({
  on: apiNameSchema,
  status: z.int().min(200).max(599).default(200),
  headers: headersSchema.default({}),
  json: dataSchema.optional(),
  body: z.string().optional(),
})
export type StubAnswer = z.output<typeof answerSchema>

export const suiteSchema = z.strictObject({
  legacy: systemSchema.optional(),
  candidate: systemSchema.optional(),
  database: z.strictObject({ template: z.string().min(1).optional(), setup: pathsSchema }).optional(),
  stubs: z
    .record(z.string().regex(/^[a-z][a-z\d_]*$/, 'must be a name in lower case'), z.array(answerSchema))
    .default({}),
  secrets: z.array(variableSchema).default([]),
  timeout: durationSchema.default('60s'),
  guard: pathsSchema,
  contract: contractSchema.optional(),
  ...configSchema.pick({ build: true, rules: true, waivers: true, masking: true, apis: true }).shape,
})
export type SuiteSettings = z.output<typeof suiteSchema>

/** All of a suite's files, read once, so that nothing which then runs can change what it is judged by. */
export interface Suite {
  folder: string
  settings: SuiteSettings
  scenarios: Scenario[]
  baselines: Map<string, Baseline>
  /** The SQL that makes the template database. */
  setup: { file: string; sql: string }[]
  /** With the operations of its OpenAPI file. */
  contract: Contract | undefined
}

/** The APIs that the settings and the contract declare. */
export function directoryOf({ settings, contract }: Suite): Directory {
  const { build = {}, rules = [], waivers = [], masking = { add: [], exempt: [] }, apis = [] } = settings
  const declared = new Set(apis.map(({ name }) => apiId(name)))
  const contracted = (contract?.apis ?? [])
    .filter(({ name }) => !declared.has(apiId(name)))
    .map(({ name }) => ({ name }))
  return createDirectory(snapshotOf({ build, rules, waivers, masking, apis: [...apis, ...contracted] }, true))
}

/** The same for data that differs only in the order of its keys. */
export function digestOf(data: unknown): string {
  const sorted = (_: string, value: unknown): unknown =>
    value && typeof value === 'object' && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value
  return hash('sha256', JSON.stringify(data ?? null, sorted)).slice(0, 16)
}

/** Whether a scenario is judged by a baseline, and not by its expectations alone. */
export function needsBaseline({ settings, baselines }: Suite, { name }: Scenario): boolean {
  return settings.legacy !== undefined || baselines.has(name)
}
