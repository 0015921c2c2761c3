import type { PageElement } from '../body/html/page.js'
import { isFields, type Value } from '../body/value.js'
import { parsePath, type Step } from '../model/paths/path.js'
import { isSelector } from '../model/paths/selector.js'
import type { Waiver } from '../model/settings/rule.js'
import { entryOf } from '../runtime/maps.js'
import type { UsedWaiver } from './comparison.js'
import type { Trail } from './differences.js'

/** One difference that a waiver accepted. */
export interface WaiverUse {
  waiver: Waiver
  trail: Trail
  legacy: Value | undefined
}

/**
 * Names the waivers that were used. One is broad if it leaves a whole part uncompared: the status, the headers, the
 * body, a table or a row. So is one that covers most of the body by naming a wrapper such as `$.body.data`.
 */
export function usedWaivers(uses: WaiverUse[]): UsedWaiver[] {
  const byWaiver = new Map<Waiver, WaiverUse[]>()
  for (const use of uses) entryOf(byWaiver, use.waiver, () => []).push(use)
  return [...byWaiver].map(([waiver, own]) => ({ at: waiver.at, broad: isBroad(waiver, own) }))
}

function isBroad({ at, kind, statuses, tolerance, nullAsAbsent }: Waiver, uses: WaiverUse[]): boolean {
  if (statuses || tolerance || nullAsAbsent || kind === 'order') return false
  if (isSelector(at)) return coversMostOfPage(uses, kind !== 'value' && kind !== 'shape')
  const { steps } = parsePath(at)
  // These say nothing of the values that both sides have.
  if (kind === 'missing' || kind === 'extra') return coversMostOfBody(uses, 0, steps.at(-1)?.select === null)
  // `$.body.data.*` covers what `$.body.data` does.
  const named = steps.slice(0, steps.findLastIndex(({ select }) => select !== null) + 1)
  if (!named.some(({ deep }) => deep) && isWholePart(named)) return true
  if (uses.some(({ trail }) => 'at' in trail && isWholePart(parsePath(trail.at).steps))) return true
  return coversMostOfBody(uses, steps.length - named.length, false)
}

function isWholePart(steps: Step[]): boolean {
  const [part, , item] = steps.map(({ select }) => select)
  return steps.length <= (part === 'rows' || part === 'calls' ? (typeof item === 'number' ? 3 : 2) : 1)
}

/** Takes what stands `levels` above each use. A single value counts only if it is `unnamed`, since a name is a decision. */
function coversMostOfBody(uses: WaiverUse[], levels: number, unnamed: boolean): boolean {
  const containers = new Set<Value>()
  let singles = 0
  let body: Value | undefined
  for (const { trail, legacy } of uses) {
    const above: Value[] = []
    let root = trail
    for (; 'up' in root; root = root.up) above.push(root.within)
    const covered = levels > 0 ? above[levels - 1] : legacy
    if (root.at !== '$.body' || covered === undefined) continue
    body = above.at(-1)
    if (Array.isArray(covered) || isFields(covered)) containers.add(covered)
    else if (unnamed) singles++
  }
  const covered = singles + leavesOf([...containers])
  return body !== undefined && covered > 0 && 2 * covered > leavesOf(body)
}

function leavesOf(value: Value): number {
  const children = Array.isArray(value) ? value : isFields(value) ? Object.values(value) : undefined
  return children ? children.reduce<number>((sum, child) => sum + leavesOf(child), 0) : 1
}

/** Counts the texts of the elements that were waived: their own, and with `deep` those of their children too. */
function coversMostOfPage(uses: WaiverUse[], deep: boolean): boolean {
  const elements = new Set(
    uses.flatMap(({ trail, legacy }) => ('at' in trail && trail.element && legacy !== undefined ? trail.element : [])),
  )
  const textsIn = ({ texts, elements }: PageElement, below: boolean): number =>
    (below ? elements : []).reduce(
      (sum, child) => sum + textsIn(child, true),
      texts.filter((text) => text.trim()).length,
    )
  let [root] = elements
  while (root?.parent) root = root.parent
  return (
    root !== undefined && 2 * [...elements].reduce((sum, each) => sum + textsIn(each, deep), 0) > textsIn(root, true)
  )
}
