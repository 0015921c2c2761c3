import { RE2JS } from 're2js'
import { jsonOf, typeOf, type Value } from '../body/value.js'
import { type Cursor, cursorOver } from '../model/paths/cursor.js'
import { durationMs } from '../model/settings/duration.js'
import { expiryOf, type Rule, type Waiver } from '../model/settings/rule.js'
import { areIssuedApart, jwtGist, passwordHashGist } from './credentials.js'
import { isUuid, timeOf } from './shape.js'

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
  fits(value: Value): boolean
  /** Whether two values that fit are close enough, if the candidate answered `lagMs` later. Absent if any two are. */
  agree?(legacy: Value, candidate: Value, lagMs: number): boolean
  /** What must be equal in two values that fit, for a shape of which only a part may vary. */
  gist?(value: Value): string | undefined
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

export function ruleClause(rule: Rule): Clause {
  switch (rule.as) {
    case 'uuid':
      return { is: 'shape', rule, fits: isUuid }
    case 'timestamp': {
      const within = rule.within === undefined ? Number.POSITIVE_INFINITY : durationMs(rule.within)
      const agree = (legacy: Value, candidate: Value, lagMs: number): boolean => {
        const a = timeOf(scalarText(legacy) ?? '')
        const b = timeOf(scalarText(candidate) ?? '')
        if (a === undefined || a.notation !== b?.notation) return false
        return Math.abs(b.ms - a.ms) <= within || Math.abs(b.ms - a.ms - lagMs) <= within
      }
      return { is: 'shape', rule, fits: (value) => timeOf(scalarText(value) ?? '') !== undefined, agree }
    }
    case 'pattern': {
      const pattern = RE2JS.compile(rule.pattern)
      const fits = (value: Value): boolean => {
        const text = scalarText(value)
        return text !== undefined && pattern.testExact(text)
      }
      return { is: 'shape', rule, fits }
    }
    case 'jwt':
      return gistClause(rule, jwtGist, areIssuedApart)
    case 'password-hash':
      return gistClause(rule, passwordHashGist)
    case 'unordered':
      return { is: 'unordered', key: rule.key }
    case 'json':
      return { is: 'json' }
  }
}

function gistClause(
  rule: Rule,
  gist: (value: Value) => string | undefined,
  differAnyway?: (legacy: Value, candidate: Value, lagMs: number) => boolean,
): ShapeClause {
  const fits = (value: Value): boolean => gist(value) !== undefined
  const agree = (legacy: Value, candidate: Value, lagMs: number): boolean =>
    fits(legacy) && gist(legacy) === gist(candidate) && !differAnyway?.(legacy, candidate, lagMs)
  return { is: 'shape', rule, fits, agree, gist }
}

function waiverClauses(waiver: Waiver): [string, Clause][] {
  const { at, tolerance, nullAsAbsent } = waiver
  const until = expiryOf(waiver)
  const clauses: [string, Clause][] = []
  if (tolerance !== undefined) clauses.push([at, { is: 'tolerance', until, tolerance }])
  if (nullAsAbsent) clauses.push([at, { is: 'null-as-absent', until }], [`${at}..*`, { is: 'null-as-absent', until }])
  return clauses.length ? clauses : [[at, { is: 'waived', until }]]
}
