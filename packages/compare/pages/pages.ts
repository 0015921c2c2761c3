import type { Content } from '../../body/format.js'
import { pageBytesOf } from '../../body/formats/html.js'
import { readPage } from '../../body/html/page.js'
import { TooLarge } from '../../body/limits.js'
import type { HeaderList } from '../../model/traffic/headers.js'
import { unlessThrown } from '../../runtime/unless-thrown.js'
import { trailAt } from '../differences.js'
import type { Clauses, Policy, ShapeClause } from '../policy.js'
import { withLegacySpans } from '../text-rules.js'
import { shapesOf, type Walk } from '../walk.js'
import { compilePagePolicy } from './page-policy.js'
import { PageWalk } from './page-walk.js'
import { type Blanked, differOnlyInTokens } from './skim.js'
import { replaceTokens, shapeInPlace } from './tokens.js'

const BODY = trailAt('$.body')

/**
 * Tells whether two bodies agree as pages. Undefined if either is no page or is past the limits, so that they are left
 * to be compared as text. `clauses` are those at `$.body`.
 */
export type PageComparator = (
  walk: Walk,
  bodies: [legacy: Content, candidate: Content],
  headers: HeaderList[],
  clauses: Clauses,
) => boolean | undefined

export function createPageComparator(policy: Pick<Policy, 'rules' | 'waivers'>): PageComparator {
  const pagePolicy = compilePagePolicy(policy)
  const namesLines = [...policy.rules, ...policy.waivers].some(({ at }) => /\[ *\d+ *\]$/.test(at))

  return (walk, [legacy, candidate], headers, clauses) => {
    const [ourBytes, theirBytes] = [pageBytesOf(legacy), pageBytesOf(candidate)]
    if (!ourBytes || !theirBytes) return undefined
    const { at, replayedAt = at, masked } = walk.context
    const shapeOf = shapeInPlace(headers, masked)
    const blanked: Blanked = (tag, attributes, name) => replaceTokens(tag, attributes, name, shapeOf)
    // A pattern can run out of stack, and then the parser decides.
    if (unlessThrown(() => differOnlyInTokens(ourBytes, theirBytes, blanked))) return true

    try {
      const { limits } = legacy
      const [ours = '', theirs = ''] = [legacy.text(), candidate.text()]
      const pageWalk = new PageWalk(walk, pagePolicy, blanked, limits)
      const [ourPage, theirPage] = [readPage(ours, limits), readPage(theirs, limits)]
      const asWritten = (): boolean => pageWalk.elements(ourPage, theirPage)
      if (!namesLines && clauses.here.length + clauses.child(-1).here.length === 0) return asWritten()

      // Rules and waivers at `$.body` and its lines speak of the page's source.
      if (walk.probe(asWritten)) return true
      const shapesAt = (line: number): ShapeClause[] => [...shapesOf(clauses), ...shapesOf(clauses.child(line))]
      const freed = withLegacySpans(ours, theirs, shapesAt, replayedAt - at, masked)
      const freedPage = freed === theirs ? theirPage : readPage(freed, limits)
      const asFreed = (): boolean => pageWalk.elements(ourPage, freedPage)
      return walk.probe(asFreed) || walk.probe(() => walk.texts(ours, theirs, clauses, BODY)) || asFreed()
    } catch (error) {
      if (error instanceof TooLarge) return undefined
      throw error
    }
  }
}
