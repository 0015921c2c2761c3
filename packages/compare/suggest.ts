import { parseJson } from '../body/formats/json.js'
import type { Value } from '../body/value.js'
import type { Rule } from '../model/settings/rule.js'
import { fingerprint } from './fingerprint.js'
import { compilePolicy, ruleClause, type ShapeClause, scalarText } from './policy.js'
import { isUuid, timeOf } from './shape.js'

const NO_CLAUSES = compilePolicy({ rules: [], waivers: [] })
/** An amount or an id can look like an epoch time, so digits alone count only under a name that speaks of time. */
const TIME_NAME = /(?:[a-z]At|_at|[tT]ime(?:stamp)?|[dD]ate|[aA]s_?[oO]f|\bts|\bnow|[eE]poch|Ms|_ms|[eE]xp(?:ires)?)$/

/** A rule for the path `at` under which two unequal scalars would be equal. */
export function suggestRule(legacy: Value, candidate: Value, at: string): Rule | undefined {
  if (isUuid(legacy) && isUuid(candidate)) return { at, as: 'uuid' }
  for (const as of ['jwt', 'password-hash'] as const) {
    if ((ruleClause({ at, as }) as ShapeClause).agree?.(legacy, candidate, 0)) return { at, as }
  }
  const ours = scalarText(legacy) ?? ''
  const theirs = scalarText(candidate) ?? ''
  const notation = timeOf(ours)?.notation
  if (notation && notation === timeOf(theirs)?.notation && (Number.isNaN(Number(ours)) || TIME_NAME.test(at))) {
    return { at, as: 'timestamp' }
  }
  const print = (text: string): string | undefined => {
    const value = /^\s*[[{]/.test(text) ? parseJson(text) : undefined
    return value === undefined ? undefined : fingerprint(value, NO_CLAUSES, 0)
  }
  const printed = print(ours)
  return printed !== undefined && printed === print(theirs) ? { at, as: 'json' } : undefined
}
