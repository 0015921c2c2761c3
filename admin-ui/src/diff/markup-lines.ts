import { MAX_PER_PLACE, MAX_PLACES } from '../../../packages/compare/differences.js'
import { isSelector } from '../../../packages/model/paths/selector.js'
import { headerValue } from '../../../packages/model/traffic/headers.js'
import type { Difference } from '../../../packages/model/verdicts/difference.js'
import { entryOf } from '../../../packages/runtime/maps.js'
import type { Line, Sides } from './line.js'
import { type Outline, pageOutline, xmlOutline } from './outline.js'
import { pairInOrder, type Two } from './pairs.js'

/** The part of a position that names an attribute, in a page or in XML. */
const ATTRIBUTE = / @.*|\.(?:@|#namespace).*|\['@.*/s
const OWN_TOKEN = /\[(?:csrf|session):[a-z]+\]/g

/** Two pages or XML documents in one spelling, marked where a difference was found. Undefined for other bodies. */
export function markupLines({ legacy, candidate, differences }: Sides): Line[] | undefined {
  const types = [legacy, candidate].map(({ headers }) => headerValue(headers, 'content-type') ?? '')
  const inBody = differences.filter(({ at }) => isSelector(at) || at.startsWith('$.body'))
  const arePages = types.every((type, i) => /^text\/html/i.test(type) && /<[a-z]/i.test((i ? candidate : legacy).body))
  const read = arePages ? pageOutline : types.every((type) => /[/+]xml\b/i.test(type)) ? xmlOutline : undefined
  if (!read || inBody.some(({ kind }) => kind === 'text' || kind === 'bytes')) return undefined
  const [ours, theirs] = [read(legacy.body), read(candidate.body)]
  if (!ours || !theirs) return undefined

  const found = reportedIn(inBody)
  // Bodies are not compared if the statuses differ.
  const allCount = legacy.status !== candidate.status || new Set(inBody.map(({ place }) => place)).size >= MAX_PLACES
  const hasOrder = inBody.some(({ kind }) => kind === 'order')
  const lines: Line[] = []
  const prints = new Map<Outline, string>()
  const printOf = (node: Outline): string =>
    entryOf(prints, node, () => (node.open + node.close).replace(OWN_TOKEN, '') + node.children.map(printOf).join(''))

  /** `inherited` is set where the content of the parent differs as a whole. */
  function layOut(left: Outline[], right: Outline[], depth: number, inherited: boolean): void {
    for (const [i, j] of pairInOrder(left.map(printOf), right.map(printOf))) {
      const nodes: Two<Outline | undefined> = [left[i ?? -1], right[j ?? -1]]
      const isAlone = nodes.includes(undefined)
      const isReported = (test: (at: string) => boolean): boolean => nodes.some((node) => node && test(node.at))
      const isOwn = isReported(isAlone ? found.near : found.at)
      const write = (part: 'open' | 'close'): void => {
        const [a, b] = nodes.map((node) => node?.[part] || undefined)
        const counts = isOwn || (inherited && a?.replace(OWN_TOKEN, '') !== b?.replace(OWN_TOKEN, ''))
        if (a || b) lines.push({ texts: [a, b], depth, tone: a === b ? 'same' : counts ? 'changed' : 'excused' })
      }
      write('open')
      const isWhole = isReported(found.whole) || (isAlone && isOwn) || (inherited && (isAlone || hasOrder))
      layOut(nodes[0]?.children ?? [], nodes[1]?.children ?? [], depth + 1, allCount || isWhole)
      write('close')
    }
  }
  layOut(ours, theirs, 0, allCount)
  return lines
}

/** Tests for the position of a line: whether a difference is in it, in its content, or in a line like it. */
function reportedIn(differences: Difference[]): Record<'at' | 'whole' | 'near', (at: string) => boolean> {
  const folded = (at: string): string => at.replace(/\[\d+\]|:nth-of-type\(\d+\)/g, '')
  const counts = new Map<string, number>()
  for (const { kind, place } of differences) counts.set(kind + place, (counts.get(kind + place) ?? 0) + 1)
  const test = (listed: Difference[], isExact: boolean): ((at: string) => boolean) => {
    const positions = new Set(
      listed.map(({ at, kind, place }) => {
        const line = at.replace(ATTRIBUTE, '').replace(/\.#text.*/s, '')
        return isExact && (counts.get(kind + place) ?? 0) < MAX_PER_PLACE ? line : `~${folded(line)}`
      }),
    )
    return (at) => positions.has(at) || positions.has(`~${folded(at)}`)
  }
  const ofContent = differences.filter(({ at }) => !ATTRIBUTE.test(at))
  return {
    at: test(differences, true),
    whole: test(ofContent, true),
    near: test(ofContent, false),
  }
}
