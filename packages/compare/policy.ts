import { RE2JS } from 're2js'
import { jsonOf, typeOf, type Value } from '../body/value.js'
import { type Cursor, cursorOver } from '../model/paths/cursor.js'
import { durationMs } from '../model/settings/duration.js'
import { expiryOf, type Rule, type Waiver } from '../model/settings/rule.js'
import type { MaskedValues } from './context.js'
import { jwtShape, passwordHashShape } from './credentials.js'
import { isUuid, type Shape, timeOf } from './shape.js'

const FITS: Shape = {}
const MAX_ISSUED_APART_MS = 60_000

export interface Policy {
  rules: Rule[]
  waivers: Waiver[]
  /** Lower-case names of headers to leave out, besides those that always are. */
  ignoreHeaders: string[]
}

/** A rule that asserts the shape of a value. */
export interface ShapeClause {
  is: 'shape'
  rule: Rule
  /** Undefined unless the value fits. */
  read(value: Value): Shape | undefined
  /** How far apart two times may be. */
  withinMs?: number
}

/** What a rule or a waiver says about the place it names. */
export type Clause =
  | ShapeClause
  | { is: 'unordered'; key: string | undefined }
  | { is: 'json' }
  | { is: 'waived' | 'null-as-absent'; until: number }
  | { is: 'tolerance'; until: number; tolerance: number }

export type Clauses = Cursor<Clause>

export function compilePolicy({ rules, waivers }: Pick<Policy, 'rules' | 'waivers'>): Clauses {
  return cursorOver([...rules.map((rule) => [rule.at, ruleClause(rule)] as const), ...waivers.flatMap(waiverClauses)])
}

/** The first clause of a kind that names this place and has not expired. */
export function clauseOf<K extends Clause['is']>(
  clauses: Clauses,
  is: K,
  now: number,
): (Clause & { is: K }) | undefined {
  for (const clause of clauses.here) {
    if (clause.is === is && (!('until' in clause) || now < clause.until)) return clause as Clause & { is: K }
  }
  return undefined
}

/** A string as it is, and a number as it is written. */
export function scalarText(value: Value): string | undefined {
  return typeof value === 'string' ? value : typeOf(value) === 'number' ? jsonOf(value) : undefined
}

function ruleClause(rule: Rule): Clause {
  if (rule.as === 'unordered') return { is: 'unordered', key: rule.key }
  return rule.as === 'json' ? { is: 'json' } : shapeClause(rule)
}

function shapeClause(rule: Exclude<Rule, { as: 'unordered' | 'json' }>): ShapeClause {
  switch (rule.as) {
    case 'uuid':
      return { is: 'shape', rule, read: (value) => (isUuid(value) ? FITS : undefined) }
    case 'timestamp': {
      const withinMs = rule.within === undefined ? undefined : durationMs(rule.within)
      return { is: 'shape', rule, read: (value) => timeOf(scalarText(value) ?? ''), withinMs }
    }
    case 'pattern': {
      const pattern = RE2JS.compile(rule.pattern)
      const read = (value: Value): Shape | undefined => {
        const text = scalarText(value)
        return text !== undefined && pattern.testExact(text) ? FITS : undefined
      }
      return { is: 'shape', rule, read }
    }
    case 'jwt':
      return { is: 'shape', rule, read: jwtShape }
    case 'password-hash':
      return { is: 'shape', rule, read: passwordHashShape }
  }
}

/** The rules that need no setting, so that they can be tried on any value. */
export const COMMON_SHAPES: ShapeClause[] = (['uuid', 'jwt', 'password-hash', 'timestamp'] as const).map((as) =>
  shapeClause({ at: '$', as }),
)

/** The shape of a value that may be masked. */
export function shapeUnder(clause: ShapeClause, value: Value, masked?: MaskedValues): Shape | undefined | 'unknown' {
  return masked?.typeOf(value) ? masked.shapeOf(value, clause.rule) : clause.read(value)
}

/**
 * Whether two unequal values that fit a rule agree under it, if the candidate answered `lagMs` after legacy.
 * Undefined if that depends on a time that is masked.
 */
export function shapesAgree({ withinMs }: ShapeClause, ours: Shape, theirs: Shape, lagMs: number): boolean | undefined {
  const isNear = (laterMs: number, limit: number): boolean =>
    Math.min(Math.abs(laterMs), Math.abs(laterMs - lagMs)) <= limit
  if (ours.gist !== theirs.gist) return false
  if (ours.notation && theirs.notation && ours.notation !== theirs.notation) return false
  // One text has two signatures, so the keys differ.
  if (ours.signed && ours.signed === theirs.signed) return false
  if (ours.issuedMs !== undefined && theirs.issuedMs !== undefined)
    return isNear(theirs.issuedMs - ours.issuedMs, MAX_ISSUED_APART_MS)
  if (withinMs === undefined) return true
  return ours.ms === undefined || theirs.ms === undefined ? undefined : isNear(theirs.ms - ours.ms, withinMs)
}

function waiverClauses(waiver: Waiver): [string, Clause][] {
  const { at, tolerance, nullAsAbsent } = waiver
  const until = expiryOf(waiver)
  const clauses: [string, Clause][] = []
  if (tolerance !== undefined) clauses.push([at, { is: 'tolerance', until, tolerance }])
  if (nullAsAbsent) clauses.push([at, { is: 'null-as-absent', until }], [`${at}..*`, { is: 'null-as-absent', until }])
  return clauses.length ? clauses : [[at, { is: 'waived', until }]]
}
