import { RE2JS } from 're2js'
import { z } from 'zod'
import { parsePath } from '../paths/path.js'
import { faultOfSelector, isSelector } from '../paths/selector.js'
import { durationSchema } from './duration.js'

const MAX_LENGTH = 1000
const PATH_HINT = 'must be a JSONPath, such as $.body.requestId'
const PLACE_HINT = `${PATH_HINT}, or for a page a CSS selector, such as td.total`
const EXPIRY_HINT = 'must be a date such as 2027-03-31, or a time with its zone such as 2027-03-31T18:00:00+09:00'

/** A text that is refused with whatever `faultOf` says about it. */
function checked(text: z.ZodString, faultOf: (text: string) => string | undefined): z.ZodString {
  return text.superRefine((value, context) => {
    const message = faultOf(value)
    if (message) context.addIssue({ code: 'custom', message })
  })
}

/** With `orSelector`, a text that does not start with `$` names a place in a page. */
export function pathUnder(roots: string[], orSelector = false): z.ZodString {
  return checked(z.string(PATH_HINT).trim().max(MAX_LENGTH), (path) => {
    if (isSelector(path)) return orSelector ? faultOfSelector(path, PLACE_HINT) : PATH_HINT
    const { steps, rest } = parsePath(path)
    if (rest) {
      return `cannot be read from "${rest}" on; a path is made of .name, ['name'], [0], [*] and ..name, with no filters or slices`
    }
    const [first, second] = steps
    if (first?.select === 'status' && second) return 'can never match: $.status has nothing inside it'
    if (first && (first.deep || first.select === null || roots.includes(String(first.select)))) return undefined
    const root = String(first?.select).toLowerCase()
    const meant = roots.includes(root) ? path.replace(String(first?.select), root) : `$.body${path.slice(1)}`
    return `can never match: a path starts with one of ${roots.map((each) => `$.${each}`).join(', ')}; try ${meant}`
  })
}

const pathSchema = pathUnder(['body', 'headers', 'status', 'rows', 'calls'], true)
const maskedPathSchema = pathUnder(['body', 'headers', 'query', 'path', 'rows'], true)

const patternSchema = checked(z.string().min(1).max(MAX_LENGTH), (pattern) => {
  try {
    RE2JS.compile(pattern)
    return undefined
  } catch (error) {
    return `must be a regular expression in RE2 syntax, which has no lookaround or backreferences (${(error as Error).message})`
  }
})

export const exactRuleSchema = z.discriminatedUnion('as', [
  z.strictObject({ at: pathSchema, as: z.literal('uuid') }),
  z.strictObject({ at: pathSchema, as: z.literal('timestamp'), within: durationSchema.optional() }),
  z.strictObject({ at: pathSchema, as: z.literal('pattern'), pattern: patternSchema }),
  z.strictObject({ at: pathSchema, as: z.literal('unordered'), key: z.string().min(1).optional() }),
  z.strictObject({ at: pathSchema, as: z.literal('json') }),
  z.strictObject({ at: pathSchema, as: z.literal('jwt') }),
  z.strictObject({ at: pathSchema, as: z.literal('password-hash') }),
])
export type Rule = z.infer<typeof exactRuleSchema>

/** Takes `as` in any letter case. A codec, unlike a transform, can also encode, which a response schema needs. */
export const ruleSchema = z.codec(
  z.looseObject({}).meta({ oneOf: z.toJSONSchema(exactRuleSchema).oneOf }),
  exactRuleSchema,
  {
    decode: (rule) => ({ ...rule, as: typeof rule.as === 'string' ? rule.as.trim().toLowerCase() : rule.as }) as Rule,
    encode: (rule) => rule,
  },
)

const expirySchema = z
  .string(EXPIRY_HINT)
  .trim()
  .overwrite((typed) =>
    typed
      .toUpperCase()
      .replace(/^(\d{4})[-/.] ?(\d\d?)[-/.] ?(\d\d?)\.?/, (_, year, month, day) =>
        [year, month.padStart(2, '0'), day.padStart(2, '0')].join('-'),
      )
      .replace(/[ T](\d\d:\d\d)(:[\d.]+)? ?/, (_, time, seconds = ':00') => `T${time}${seconds}`),
  )
  .refine((text) => z.union([z.iso.date(), z.iso.datetime({ offset: true })]).safeParse(text).success, EXPIRY_HINT)

/** The kinds of difference that a waiver can be limited to. One of a status names the two statuses instead. */
export const WAIVER_KINDS = ['value', 'type', 'null', 'missing', 'extra', 'order', 'shape', 'text', 'bytes'] as const
const STATUS_HINT = 'must be a status, such as 200'
const statusSchema = z.int(STATUS_HINT).min(100, STATUS_HINT).max(999, STATUS_HINT)

export const waiverSchema = z
  .strictObject({
    at: pathSchema,
    reason: z.string().trim().min(1).max(MAX_LENGTH),
    by: z.string().trim().min(1).max(MAX_LENGTH),
    expires: expirySchema.optional().describe('A date holds to the end of that day in UTC'),
    tolerance: z.number().positive().optional().describe('Accept only numbers this far apart, or closer'),
    nullAsAbsent: z.boolean().optional().describe('Accept only null on one side for nothing on the other'),
    kind: z
      .string()
      .trim()
      .toLowerCase()
      .pipe(z.enum(WAIVER_KINDS))
      .optional()
      .describe('Accept only this kind of difference, at exactly this path'),
    statuses: z
      .strictObject({ legacy: statusSchema, candidate: statusSchema })
      .optional()
      .describe('At $.status, accept only this pair'),
  })
  .refine(({ at, statuses }) => !statuses || isStatusPath(at), { path: ['statuses'], message: 'needs `at: $.status`' })
  .refine(({ at, kind }) => !kind || !isStatusPath(at), {
    path: ['kind'],
    message: 'does not apply to a status; write `statuses: { legacy: 200, candidate: 201 }`',
  })
  .refine(({ kind, statuses, tolerance, nullAsAbsent }) => !((kind || statuses) && (tolerance || nullAsAbsent)), {
    message: 'must not join `kind` or `statuses` with `tolerance` or `nullAsAbsent`; write two waivers',
  })
  .refine(({ nullAsAbsent, tolerance }) => nullAsAbsent !== false || tolerance !== undefined, {
    path: ['nullAsAbsent'],
    message: 'must be true; leave it out to waive the whole value, or remove the waiver',
  })
export type Waiver = z.infer<typeof waiverSchema>

function isStatusPath(path: string): boolean {
  return parsePath(path).steps[0]?.select === 'status'
}

/** The first instant at which a waiver no longer holds, in milliseconds since the epoch. */
export function expiryOf({ expires }: Waiver): number {
  if (expires === undefined) return Number.POSITIVE_INFINITY
  return Date.parse(expires.includes('T') ? expires : `${expires}T24:00:00Z`)
}

/** Says what a waiver accepts. Renewing a waiver, or rewording its reason, leaves its key as it was. */
export function waiverKey({ by: _by, reason: _reason, expires: _expires, ...terms }: Waiver): string {
  return JSON.stringify(Object.fromEntries(Object.entries(terms).sort()))
}

export const maskingSchema = z.strictObject({
  add: z.array(maskedPathSchema).max(MAX_LENGTH).default([]),
  exempt: z.array(maskedPathSchema).max(MAX_LENGTH).default([]),
})
export type Masking = z.infer<typeof maskingSchema>
