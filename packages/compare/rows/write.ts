import type { Observation } from '../../model/traffic/exchange.js'
import type { Comparator, Comparison, ValueComparator } from '../comparator.js'
import type { Context } from '../headers.js'
import { withoutEchoes } from './echoes.js'
import { compareRows, type RowComparison, type RowsToCompare } from './rows.js'

export interface WriteToCompare extends Omit<RowsToCompare, 'request'> {
  responses: { legacy: Observation; candidate: Observation }
  context: Context
}

export interface WriteComparison extends Comparison, Pick<RowComparison, 'rows' | 'beforeImagesDiffer'> {
  /** Whether the responses alone would be a mismatch. */
  responsesDiffer: boolean
}

/** Compares the two sides' row changes, and then their responses with the ids and times that the rows paired. */
export function compareWrite(
  write: WriteToCompare,
  compare: Comparator,
  compareValues: ValueComparator,
): WriteComparison {
  const { responses, context } = write
  const { same, ...rows } = compareRows({ ...write, request: context.request }, compareValues, context.at)
  const answers = withoutEchoes(
    compare(responses.legacy, responses.candidate, context, true),
    same,
    compareValues,
    context.at,
  )
  const order = ['mismatch', 'skipped', 'waived', 'match']
  const { verdict, reason } = order.indexOf(answers.verdict) <= order.indexOf(rows.verdict) ? answers : rows
  return {
    ...rows,
    verdict,
    reason,
    differences: [...answers.differences, ...rows.differences],
    truncated: answers.truncated || rows.truncated,
    responsesDiffer: answers.verdict === 'mismatch',
  }
}
