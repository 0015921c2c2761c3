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
  ShapeClause | { is: 'unordered'; key: string | undefined } | { is: 'json'; rule: Rule } | WaiverClause

/** `waived` accepts anything at its place or below, and `one-kind` only the waiver's kind or pair of statuses. */
export interface WaiverClause {
  is: 'waived' | 'one-kind' | 'null-as-absent' | 'tolerance'
  until: number
  waiver: Waiver
}

export type Clauses = Cursor<Clause>

export function compilePolicy({ rules, waivers }: Pick<Policy, 'rules' | 'waivers'>): Clauses {
  return cursorOver([
    ...rules.map((rule) => [rule.at, ruleClause(rule)] as const),
    ...waivers.flatMap((waiver) => waiverClauses(waiver)),
  ])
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

/** The first waiver of a sort that names this place, has not expired and passes `test`. */
export function waiverOf(
  clauses: Clauses,
  is: WaiverClause['is'],
  now: number,
  test: (waiver: Waiver) => boolean = () => true,
): Waiver | undefined {
  for (const clause of clauses.here) {
    if (clause.is === is && 'waiver' in clause && now < clause.until && test(clause.waiver)) return clause.waiver
  }
  return undefined
}

/** A string as it is, and a number as it is written. */
export function scalarText(value: Value): string | undefined {
  return typeof value === 'string' ? value : typeOf(value) === 'number' ? jsonOf(value) : undefined
}

export function ruleClause(rule: Rule): Clause {
  if (rule.as === 'unordered') return { is: 'unordered', key: rule.key }
  return rule.as === 'json' ? { is: 'json', rule } : shapeClause(rule)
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
export function shapesAgree(
  { withinMs }: Pick<ShapeClause, 'withinMs'>,
  ours: Shape,
  theirs: Shape,
  lagMs: number,
): boolean | undefined {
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

/** What rules say of two unequal values. They differ in `shape` if one does not fit, and in `value` if both do. */
export type Ruling = { is: 'agree' | 'unknown'; rule?: undefined } | { is: 'shape' | 'value'; rule: Rule }

/** Judges two unequal values whole. Where rules overlap, as a global one and an API's may, all must hold. */
export function rulingOn(
  legacy: Value,
  candidate: Value,
  clauses: ShapeClause[],
  lagMs: number,
  masked?: MaskedValues,
): Ruling {
  let is: 'agree' | 'unknown' = 'agree'
  for (const clause of clauses) {
    const ours = shapeUnder(clause, legacy, masked)
    const theirs = shapeUnder(clause, candidate, masked)
    if (!ours || !theirs) return { is: 'shape', rule: clause.rule }
    const agree = ours === 'unknown' || theirs === 'unknown' ? undefined : shapesAgree(clause, ours, theirs, lagMs)
    if (agree === false) return { is: 'value', rule: clause.rule }
    if (!agree) is = 'unknown'
  }
  return { is }
}

export function waiverClauses(waiver: Waiver, at = waiver.at): [string, Clause][] {
  const { kind, statuses, tolerance, nullAsAbsent } = waiver
  const clause = (is: WaiverClause['is'], path = at): [string, Clause] => [
    path,
    { is, until: expiryOf(waiver), waiver },
  ]
  // A line has no place of its own, so a waiver names the text that holds it.
  if (kind || statuses) return [clause('one-kind'), ...(kind === 'text' ? [clause('one-kind', `${at}[*]`)] : [])]
  const clauses = tolerance === undefined ? [] : [clause('tolerance')]
  if (nullAsAbsent) clauses.push(clause('null-as-absent'), clause('null-as-absent', `${at}..*`))
  return clauses.length ? clauses : [clause('waived')]
}
