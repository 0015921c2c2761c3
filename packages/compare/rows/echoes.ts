import { parseJson } from '../../body/formats/json.js'
import { parsePath } from '../../model/paths/path.js'
import type { Difference } from '../../model/verdicts/difference.js'
import { type CompareAt, type Comparison, comparisonOf } from '../comparison.js'
import type { Equivalence } from './equivalence.js'

/** How many of the items that only the candidate has are tried against one that only legacy has. */
const MAX_TRIED = 100

/**
 * An uncapped comparison of two responses, without the differences that only echo paired ids and the times of the
 * two runs.
 */
export function withoutEchoes(comparison: Comparison, same: Equivalence, compare: CompareAt): Comparison {
  if (comparison.verdict !== 'mismatch') return comparison
  const waivers = [...(comparison.waivers ?? [])]

  function isEcho(
    legacyJson: string | undefined,
    candidateJson: string | undefined,
    { at, place }: Difference,
  ): boolean {
    const [legacy, candidate] = [parseJson(legacyJson ?? ''), parseJson(candidateJson ?? '')]
    if (legacy === undefined || candidate === undefined) return false
    const name = parsePath(place).steps.findLast(({ select }) => typeof select === 'string')?.select
    const { verdict, waivers: used = [] } = compare(legacy, same.reconcile(legacy, candidate, String(name)), at)
    if (verdict === 'waived') waivers.push(...used)
    return verdict === 'match' || verdict === 'waived'
  }

  // A new item of a list that is keyed by id looks missing on one side and extra on the other.
  const echoes = new Set<Difference>()
  const extras = new Set(comparison.differences.filter(({ kind, place }) => kind === 'extra' && place.endsWith('[*]')))
  for (const difference of comparison.differences) {
    const { kind, legacy, candidate, place } = difference
    if ((kind === 'value' || kind === 'text') && isEcho(legacy, candidate, difference)) echoes.add(difference)
    let tried = 0
    for (const extra of kind === 'missing' ? extras : []) {
      if (tried++ === MAX_TRIED) break
      if (extra.place !== place || !isEcho(legacy, extra.candidate, difference)) continue
      echoes.add(difference).add(extra)
      extras.delete(extra)
      break
    }
  }
  const standing = comparison.differences.filter((difference) => !echoes.has(difference))
  return comparisonOf(standing, { ...comparison, waivers })
}
