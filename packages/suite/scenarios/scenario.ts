import { METHODS } from 'node:http'
import { z } from 'zod'
import { timeOf } from '../../compare/shape.js'
import { parsePath } from '../../model/paths/path.js'
import { durationSchema } from '../../model/settings/duration.js'
import { TOKEN } from '../../model/traffic/headers.js'
import { explain } from '../../runtime/usage-error.js'

const TIME_HINT = 'must be a date such as 2028-02-29, or a time with its zone such as 2028-02-29T18:00:00+09:00'
const LONG_NUMBER = 'has a number of more than 15 digits, which YAML rounds. Quote it, or send it in "body"'

/** Milliseconds since the epoch, and the zone's offset, by which days and months are counted. A date is in UTC. */
const momentSchema = z.string(TIME_HINT).transform((typed, context) => {
  const text = typed
    .trim()
    .replace(/^(\d{4})[-/.](\d\d?)[-/.](\d\d?)/, (_, y, m, d) => `${y}-${m.padStart(2, '0')}-${d.padStart(2, '0')}`)
    .replace(/^\d{4}-\d\d-\d\d$/, '$&T00:00Z')
  const time = timeOf(text)
  const wall = timeOf(text.replace(/ ?(?:Z|[+-]\d\d(?::?\d\d)?)$/i, ''))
  if (time?.notation.startsWith('zoned') && wall) return { ms: time.ms, offsetMs: wall.ms - time.ms }
  context.addIssue({ code: 'custom', message: TIME_HINT })
  return z.NEVER
})
export type Moment = z.output<typeof momentSchema>

function isExact(value: unknown): boolean {
  if (typeof value === 'number')
    return Number.isFinite(value) && Number(value.toPrecision(15)) === value && Math.abs(value) < 2 ** 53
  return typeof value !== 'object' || value === null || Object.values(value).every(isExact)
}

export const dataSchema = z.json().refine(isExact, LONG_NUMBER)
export const textSchema = z
  .union([z.string(), z.number(), z.boolean()], 'must be a text')
  .refine(isExact, LONG_NUMBER)
  .transform(String)
export const headersSchema = z.record(z.string().toLowerCase().regex(TOKEN, 'must be a header name'), textSchema)

const placeSchema = z.string().refine((path) => {
  const { steps, rest } = parsePath(path)
  return path.startsWith('$') && !rest && steps.every(({ select, deep }) => select !== null && !deep)
}, 'must be the path of one value, such as $.body.id')

const nameSchema = z
  .string()
  .regex(/^(?!(?:now|today)$)[a-z]\w*$/, 'must start with a lower-case letter, and not be now or today')
const commandSchema = z.string().trim().min(1)

const WHEN_HINT = 'must be a date, a day of the month, or last'
const common = {
  name: z.string().trim().min(1).max(200).optional(),
  when: z
    .union([z.int().min(1).max(31), z.string().toLowerCase().pipe(z.literal('last')), momentSchema], WHEN_HINT)
    .optional(),
  keep: z.record(nameSchema, placeSchema).optional(),
  wait: durationSchema.optional(),
}
const expectSchema = z.record(placeSchema, dataSchema).optional()

const requestSchema = z
  .strictObject({
    request: z
      .string()
      .trim()
      .overwrite((line) => line.replace(/^(\S+)\s+/, (_, method) => `${method.toUpperCase()} `))
      .refine(
        (line) => /^\S+ (?:\/|\$\{)/.test(line) && METHODS.includes(line.split(' ')[0] as string),
        'must be a method and a path, such as "GET /accounts/7"',
      ),
    headers: headersSchema.optional(),
    json: dataSchema.optional(),
    form: z.record(z.string(), textSchema).optional(),
    body: z.string().optional(),
    expect: expectSchema,
    ...common,
  })
  .refine(
    ({ json, form, body }) => [json, form, body].filter((each) => each !== undefined).length < 2,
    'may have only one of json, form and body',
  )

const runSchema = z.strictObject({
  run: z.union(
    [commandSchema, z.strictObject({ legacy: commandSchema, candidate: commandSchema })],
    'must be a command, or { legacy: COMMAND, candidate: COMMAND }',
  ),
  output: z.boolean().optional(),
  expect: expectSchema,
  ...common,
})

const sqlSchema = z.strictObject({
  sql: commandSchema,
  expect: z.array(z.record(z.string(), dataSchema)).optional(),
  ...common,
})

const clockSchema = z.strictObject({ clock: momentSchema })

/** Picks the schema by the key that names a step's kind, so that a mistake is reported against that kind alone. */
function oneOf<S extends Record<string, z.ZodType>>(kinds: S): z.ZodType<z.output<S[keyof S]>> {
  return z.unknown().transform((step, context) => {
    const kind = Object.keys(kinds).find((key) => typeof step === 'object' && step !== null && key in step)
    const result = kind === undefined ? undefined : kinds[kind]?.safeParse(step, { error: explain })
    if (result?.success) return result.data as z.output<S[keyof S]>
    const message = `must have one of ${Object.keys(kinds).join(', ')}`
    for (const issue of result?.error.issues ?? [{ code: 'custom' as const, message }]) context.addIssue({ ...issue })
    return z.NEVER
  })
}

const actions = { request: requestSchema, run: runSchema, sql: sqlSchema }

const repeatSchema = z.strictObject({
  every: z
    .string()
    .toLowerCase()
    .pipe(z.enum(['day', 'month'])),
  from: momentSchema,
  to: momentSchema,
  steps: z.array(oneOf(actions)).min(1),
})

export const scenarioSchema = z.strictObject({
  description: z.string().optional(),
  skip: z.string('must be the reason for skipping it').min(1).optional(),
  steps: z.array(oneOf({ ...actions, clock: clockSchema, every: repeatSchema })).min(1),
})

export type RequestStep = z.output<typeof requestSchema>
export type RunStep = z.output<typeof runSchema>
export type SqlStep = z.output<typeof sqlSchema>
export type Action = RequestStep | RunStep | SqlStep
export type Repeat = z.output<typeof repeatSchema>

export interface Scenario extends z.output<typeof scenarioSchema> {
  /** Its file below `scenarios/`, without the extension. */
  name: string
}
