import { parseJson } from '../body/formats/json.js'
import type { Value } from '../body/value.js'
import type { Rule } from '../model/settings/rule.js'
import type { MaskedValues } from './context.js'
import { fingerprint } from './fingerprint.js'
import { COMMON_SHAPES, compilePolicy, scalarText, shapesAgree, shapeUnder } from './policy.js'

const NO_CLAUSES = compilePolicy({ rules: [], waivers: [] })
/** An amount or an id can look like an epoch time, so digits alone count only under a name that speaks of time. */
const TIME_NAME = /(?:[a-z]At|_at|[tT]ime(?:stamp)?|[dD]ate|[aA]s_?[oO]f|\bts|\bnow|[eE]poch|Ms|_ms|[eE]xp(?:ires)?)$/

/** A rule for the path `at` under which two unequal scalars would be equal. */
export function suggestRule(legacy: Value, candidate: Value, at: string, masked?: MaskedValues): Rule | undefined {
  const ours = scalarText(legacy) ?? ''
  const theirs = scalarText(candidate) ?? ''
  for (const clause of COMMON_SHAPES) {
    const [a, b] = [shapeUnder(clause, legacy, masked), shapeUnder(clause, candidate, masked)]
    if (typeof a !== 'object' || typeof b !== 'object' || !shapesAgree(clause, a, b, 0)) continue
    if (!a.notation || Number.isNaN(Number(ours)) || TIME_NAME.test(at)) return { ...clause.rule, at }
  }
  const print = (text: string): string | undefined => {
    const value = /^\s*[[{]/.test(text) ? parseJson(text) : undefined
    return value === undefined ? undefined : fingerprint(value, NO_CLAUSES, 0)
  }
  const printed = print(ours)
  return printed !== undefined && printed === print(theirs) ? { at, as: 'json' } : undefined
}
