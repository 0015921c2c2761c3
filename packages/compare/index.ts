export {
  type Comparator,
  type Comparison,
  createComparator,
  createValueComparator,
  type ValueComparator,
} from './comparator.js'
export { type Covered, coveredPaths } from './coverage.js'
export type { Context } from './headers.js'
export { parseJson } from './json.js'
export type { Policy } from './policy.js'
export { judgeRetry, type Pair, type RetryJudgement } from './retry.js'
export { jsonOf, numberOf, type Value } from './value.js'
