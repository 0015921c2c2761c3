import { contentOf } from '../body/content.js'
import { TooLarge } from '../body/limits.js'
import { isFields, Repeated, type Value } from '../body/value.js'
import type { Observation } from '../model/traffic/exchange.js'
import type { Context } from './context.js'
import { atOf, type Trail, trailAt } from './differences.js'
import { itemClauses } from './fingerprint.js'
import { headerMap } from './headers.js'
import { type Clauses, clauseOf, compilePolicy, type Policy, shapeUnder } from './policy.js'

export interface Covered {
  at: string
  /** `order` means that only the order of the list there is free, and not its items. */
  by: 'rule' | 'order' | 'waiver'
}

/** The paths in an observation that a rule or a waiver in force at the time `at` speaks for. */
export function coveredPaths(
  policy: Pick<Policy, 'rules' | 'waivers'>,
  observation: Observation,
  context: Pick<Context, 'at' | 'masked'>,
): Covered[] {
  if (policy.rules.length + policy.waivers.length === 0) return []
  const headers = Object.fromEntries(headerMap(observation.headers))
  const value = { status: observation.status, headers, body: bodyOf(observation) }
  return [...cover(value, compilePolicy(policy), trailAt('$'), context)]
}

function bodyOf(observation: Observation): Value {
  try {
    return contentOf(observation).structure() ?? observation.body.toString()
  } catch (error) {
    if (error instanceof TooLarge) return observation.body
    throw error
  }
}

function* cover(
  value: Value,
  clauses: Clauses,
  up: Trail,
  context: Pick<Context, 'at' | 'masked'>,
): Generator<Covered> {
  const now = context.at
  const rule = clauseOf(clauses, 'shape', now)
  const isList = Array.isArray(value)
  const isWaived =
    clauseOf(clauses, 'waived', now) ||
    (value === null && clauseOf(clauses, 'null-as-absent', now)) ||
    (!isList && !isFields(value) && clauseOf(clauses, 'tolerance', now))
  if (isWaived && !(value instanceof Repeated)) yield { at: atOf(up), by: 'waiver' }
  else if (rule && typeof shapeUnder(rule, value, context.masked) === 'object') yield { at: atOf(up), by: 'rule' }
  else if (isList) {
    if (clauseOf(clauses, 'unordered', now)) yield { at: atOf(up), by: 'order' }
    for (const [key, item] of value.entries()) {
      yield* cover(item, itemClauses(value, clauses, key), { up, key, within: value }, context)
    }
  } else if (isFields(value)) {
    for (const [key, field] of Object.entries(value))
      yield* cover(field, clauses.child(key), { up, key, within: value }, context)
  }
}
