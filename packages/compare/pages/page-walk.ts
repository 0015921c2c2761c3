import { contentMarkupOf, markupOf } from '../../body/html/markup.js'
import { collapsed, type PageElement } from '../../body/html/page.js'
import { placeOfElement } from '../../body/html/places.js'
import { jsonInScript } from '../../body/html/script.js'
import type { Limits } from '../../body/limits.js'
import { type Alignment, isReordered, NONE } from '../align.js'
import { waiverTimeOf } from '../context.js'
import type { Trail } from '../differences.js'
import { withLegacyOrigins } from '../origins.js'
import { type Clauses, COMMON_SHAPES, clauseOf, type Ruling, type ShapeClause } from '../policy.js'
import { suggestRule } from '../suggest.js'
import { rulingOnText } from '../text-rules.js'
import { shapesOf, suggestUnordered, type Walk } from '../walk.js'
import type { PagePolicy } from './page-policy.js'
import { firstTexts, inStep, Pairing } from './pairing.js'
import type { Blanked } from './skim.js'

type PageTrail = Extract<Trail, { at: string }>
/** The children of an element from one position up to another, with the texts around them. */
type Run = [element: PageElement, from: number, to: number]

/**
 * Walks the elements of two pages side by side, and hands what differs to `walk`, which applies waivers and reports.
 * Every method tells whether the two sides agree.
 */
export class PageWalk {
  private readonly pairing: Pairing
  private readonly now: number
  /** Set while children are tried in step. Such a trial starts no other, which keeps the time in check. */
  private isTrying = false

  constructor(
    private readonly walk: Walk,
    private readonly policy: PagePolicy,
    private readonly blanked: Blanked,
    private readonly limits: Limits,
  ) {
    this.pairing = new Pairing(blanked)
    this.now = waiverTimeOf(walk.context)
  }

  elements(legacy: PageElement, candidate: PageElement): boolean {
    if (this.pairing.printOf(legacy) === this.pairing.printOf(candidate)) return true
    const { walk } = this
    const clauses = this.policy.clausesAt(legacy)
    const compare = (): boolean => {
      const isSameTag =
        legacy.tag === candidate.tag || walk.outright('type', legacy.tag, candidate.tag, clauses, trailOf(legacy))
      return [isSameTag, this.attributes(legacy, candidate), this.content(legacy, candidate, clauses)].every(Boolean)
    }
    if (!clauseOf(clauses, 'waived', this.now)) return compare()
    if (walk.probe(compare)) return true
    walk.outright('value', legacy.tag, candidate.tag, clauses, trailOf(legacy))
    // What the candidate has in its stead may be something that the waiver does not name.
    return (
      clauseOf(this.policy.clausesAt(candidate), 'waived', this.now) !== undefined || this.alone(candidate, 'extra')
    )
  }

  private attributes(legacy: PageElement, candidate: PageElement): boolean {
    let agree = true
    for (const name of new Set([...legacy.attributes.keys(), ...candidate.attributes.keys()])) {
      const [ours, theirs] = [legacy.attributes.get(name), candidate.attributes.get(name)]
      if (ours === theirs) continue
      const [clauses, trail] = [this.policy.clausesAt(legacy, name), trailOf(legacy, name)]
      if (ours === undefined || theirs === undefined) {
        if (!this.walk.values(ours, theirs, clauses, trail)) agree = false
        continue
      }
      const [a = '', b = ''] = [legacy, candidate].map(({ tag, attributes }) => this.blanked(tag, attributes, name))
      if (!this.texts(ours, theirs, clauses, trail, [a, b])) agree = false
    }
    return agree
  }

  private content(legacy: PageElement, candidate: PageElement, clauses: Clauses): boolean {
    const [ours, theirs] = [jsonInScript(legacy, this.limits), jsonInScript(candidate, this.limits)]
    if (ours && ours.code === theirs?.code)
      return this.walk.values(ours.value, theirs.value, clauses, asJson(trailOf(legacy)))

    const unordered = clauseOf(clauses, 'unordered', this.now)
    const { elements } = legacy
    const areAlike =
      elements.length === candidate.elements.length &&
      elements.every(({ tag }, i) => tag === candidate.elements[i]?.tag)
    const stepwise = (): boolean => this.children(legacy, candidate, inStep(legacy), clauses)
    if (areAlike && (elements.length <= 1 || (this.isTrying && !unordered))) return stepwise()
    const alignment = this.pairing.align(legacy, candidate, unordered)
    // Under rules, children may agree where they stand although they look as if they had moved.
    const hasMoved = alignment.partners.some((partner, i) => partner !== i)
    if (areAlike && hasMoved && !unordered && !this.policy.isEmpty && this.tried(stepwise)) return true

    const labels = ({ elements }: PageElement): string[] => elements.map((each) => firstTexts(each, 1)[0] ?? each.tag)
    const isInOrder =
      Boolean(unordered) ||
      !isReordered(alignment) ||
      this.walk.differ(
        'order',
        { legacy: labels(legacy), candidate: labels(candidate), clauses, trail: trailOf(legacy) },
        suggestUnordered,
      )
    return this.children(legacy, candidate, alignment, clauses) && isInOrder
  }

  private tried(compare: () => boolean): boolean {
    const was = this.isTrying
    this.isTrying = true
    const agree = this.walk.probe(compare)
    this.isTrying = was
    return agree
  }

  /** Compares each pair of children, and what stands between one pair and the next. */
  private children(
    legacy: PageElement,
    candidate: PageElement,
    { partners, taken }: Alignment,
    clauses: Clauses,
  ): boolean {
    let agree = true
    for (let from = 0, theirFrom = 0; from <= partners.length; ) {
      let [to, theirTo] = [from, theirFrom]
      while (partners[to] === NONE) to++
      while (taken[theirTo] === NONE) theirTo++
      if (!this.between([legacy, from, to], [candidate, theirFrom, theirTo], clauses)) agree = false
      const [ours, theirs] = [legacy.elements[to], candidate.elements[partners[to] ?? NONE]]
      if (ours && theirs && !this.elements(ours, theirs)) agree = false
      from = to + 1
      theirFrom = theirTo + 1
    }
    return agree
  }

  /** Two runs of text, with the elements in them that the other side lacks. */
  private between(ours: Run, theirs: Run, clauses: Clauses): boolean {
    const { walk } = this
    const [legacy] = ours
    const [missing = [], extra = []] = [ours, theirs].map(([{ elements }, from, to]) => elements.slice(from, to))
    const [a = '', b = ''] = [ours, theirs].map(([{ texts }, from, to]) => texts.slice(from, to + 1).join(''))
    if (missing.length + extra.length === 0) return a === b || this.texts(a, b, clauses, trailOf(legacy))

    // Where the words differ too, as when text is not escaped, all of it is one difference.
    const words = (): boolean => this.texts(collapsed(a), collapsed(b), clauses, trailOf(legacy))
    if (collapsed(a) !== collapsed(b) && !walk.probe(words))
      return walk.outright('value', contentMarkupOf(...ours), contentMarkupOf(...theirs), clauses, trailOf(legacy))
    const lacking = [
      ...missing.map((each) => this.alone(each, 'missing')),
      ...extra.map((each) => this.alone(each, 'extra')),
    ]
    return lacking.every(Boolean)
  }

  private alone(element: PageElement, kind: 'missing' | 'extra'): boolean {
    const [legacy, candidate] = kind === 'missing' ? [markupOf(element)] : [undefined, markupOf(element)]
    return this.walk.values(legacy, candidate, this.policy.clausesAt(element), trailOf(element))
  }

  /** Two texts or values of attributes. A rule may describe the whole of them, or spans within them. */
  private texts(
    legacy: string,
    candidate: string,
    clauses: Clauses,
    trail: PageTrail,
    blanked = [legacy, candidate],
  ): boolean {
    const { walk } = this
    const { at, replayedAt = at, masked } = walk.context
    const [ours = '', given = ''] = blanked
    const theirs = withLegacyOrigins(ours, given, walk.context)
    if (ours === theirs) return true
    const bySpans = (shapes: ShapeClause[]): Ruling | undefined =>
      shapes.length > 0 ? rulingOnText(...withoutSharedEdges(ours, theirs), shapes, replayedAt - at, masked) : undefined
    const ruling = bySpans(shapesOf(clauses))
    if (ruling?.is === 'agree') return true
    if (clauseOf(clauses, 'json', this.now)) return walk.values(legacy, candidate, clauses, asJson(trail))
    if (walk.probe(() => walk.values(...withoutSharedEdges(legacy, candidate), clauses, trail))) return true
    if (ruling?.is === 'unknown') return walk.undecided.push(trail.place) > 0

    const kind = ruling?.is === 'shape' || /^\0[^\0]*\0$/.test(ours) ? 'shape' : 'value'
    return walk.differ(kind, { legacy, candidate, clauses, trail }, (place) => {
      if (ruling?.rule) return { rule: ruling.rule }
      const whole = suggestRule(legacy, candidate, place, masked)
      // A number alone is an amount or an id sooner than a time.
      const inText =
        whole || !Number.isNaN(Number(ours)) ? undefined : COMMON_SHAPES.find((each) => bySpans([each])?.is === 'agree')
      return { suggestion: whole ?? (inText && { ...inText.rule, at: place }) }
    })
  }
}

function trailOf(element: PageElement, attribute?: string): PageTrail {
  const { at, place } = placeOfElement(element)
  return attribute === undefined
    ? { at, place, element }
    : { at: `${at} @${attribute}`, place: `${place} @${attribute}` }
}

/** The trail of JSON that stands at a place, to which paths are added. */
function asJson({ at, place, element }: PageTrail): PageTrail {
  return { at: `${at} $`, place: `${place} $`, element }
}

/** A space that both texts have at an end parts them from an element, and is no part of the value. */
function withoutSharedEdges(ours: string, theirs: string): [string, string] {
  const from = ours[0] === ' ' && theirs[0] === ' ' ? 1 : 0
  const to = ours.at(-1) === ' ' && theirs.at(-1) === ' ' ? -1 : undefined
  return [ours.slice(from, to), theirs.slice(from, to)]
}
