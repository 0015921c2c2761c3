import { contentOf } from '../body/content.js'
import { type Limits, TooLarge } from '../body/limits.js'
import type { Value } from '../body/value.js'
import { createComparator, createValueComparator } from '../compare/comparator.js'
import { type CompareAt, type Comparison, combined, comparisonOf } from '../compare/comparison.js'
import type { Context } from '../compare/context.js'
import { withoutEchoes } from '../compare/rows/echoes.js'
import { type ComparedRow, compareRows, type RowsToCompare } from '../compare/rows/rows.js'
import { wrongIds } from '../compare/rows/wrong-ids.js'
import { stepText } from '../model/paths/path.js'
import type { Observation } from '../model/traffic/exchange.js'
import { headerValue } from '../model/traffic/headers.js'
import type { ApiPolicy } from './policy.js'

/** What legacy and the candidate did with one request: a response each and, where they can be seen, their effects. */
export interface Pair<Response = Observation> {
  legacy: Response
  candidate: Response
  context: Context
  rows?: RowsToCompare
  /** Each side's outbound calls, by the stub that received them. */
  calls?: Record<'legacy' | 'candidate', Record<string, Value[]>>
}

export interface Judgement extends Comparison {
  /** Present if the pair has rows. */
  write?: {
    rows: ComparedRow[]
    /** The two sides did not start from the same rows, so their results cannot be expected to agree. */
    beforeImagesDiffer: boolean
  }
}

/** Gives the function that compares a pair. With `uncapped` it lists every difference of two responses. */
export function pairComparator(policy: ApiPolicy, limits: Limits): (pair: Pair, uncapped?: boolean) => Judgement {
  const compareResponses = createComparator({ ...policy, ignoreHeaders: [policy.buildHeader] }, limits)
  const compareValues = createValueComparator(policy)
  const compareWithoutRules = createValueComparator({ rules: [], waivers: policy.waivers })

  function withEffects({ legacy, candidate, context, rows: changes, calls }: Pair): Judgement {
    const compareAt: CompareAt = (ours, theirs, at) => compareValues(ours, theirs, at, context)
    const messages = [
      compareResponses(legacy, candidate, context, true),
      ...Object.keys({ ...calls?.legacy, ...calls?.candidate }).map((stub) =>
        compareAt(calls?.legacy[stub] ?? [], calls?.candidate[stub] ?? [], `$.calls${stepText(stub)}`),
      ),
    ]
    if (!changes) return combined(messages)

    // The rows come first, since the ids and times that they pair are equal in the messages too.
    const { request } = context
    const { comparison, rows, same, beforeImagesDiffer } = compareRows(changes, request, compareAt, limits)
    const answers = messages.map((message) => withoutEchoes(message, same, compareAt))
    const listed = new Set([...answers, comparison].flatMap(({ differences }) => differences.map(({ place }) => place)))
    const responses = (): [Value, Value] => [idsIn(legacy, limits), idsIn(candidate, limits)]
    const ids = wrongIds({ request, rows, responses, separateDatabases: changes.separateDatabases === true })
      .filter(({ place }) => !listed.has(place))
      // No rule makes a wrong id right, but a waiver may accept it.
      .map((wrong) => {
        const waived = compareWithoutRules('one id', 'another id', wrong.at, context)
        return waived.verdict === 'waived' ? waived : comparisonOf([wrong])
      })
    return { ...combined([...answers, comparison, ...ids]), write: { rows, beforeImagesDiffer } }
  }

  return (pair, uncapped) => {
    if (!pair.rows && !pair.calls) return compareResponses(pair.legacy, pair.candidate, pair.context, uncapped)
    try {
      return withEffects(pair)
    } catch (error) {
      if (error instanceof TooLarge) return comparisonOf([], { truncated: true })
      throw error
    }
  }
}

/** The parts of a response in which a system gives the id of a new row. */
function idsIn(response: Observation, limits: Limits): Value {
  const location = headerValue(response.headers, 'location') ?? null
  return { headers: { location }, body: contentOf(response, limits).structure() ?? null }
}
