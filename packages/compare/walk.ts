import { isWithin } from '../body/decimal.js'
import { parseJson } from '../body/formats/json.js'
import { ExactNumber, type Fields, occurrencesOf, Repeated, SEQUENCE, typeOf, type Value } from '../body/value.js'
import type { Waiver } from '../model/settings/rule.js'
import type { DifferenceKind } from '../model/verdicts/difference.js'
import { alignOrdered, alignUnordered, isReordered, NONE } from './align.js'
import { type ValueContext, waiverTimeOf } from './context.js'
import { atOf, Lines, type Notes, placeOf, type Report, type Trail } from './differences.js'
import { itemClauses } from './fingerprint.js'
import { withLegacyOrigins } from './origins.js'
import { type Clauses, clauseOf, type Ruling, rulingOn, type ShapeClause, scalarText, waiverOf } from './policy.js'
import { suggestRule } from './suggest.js'
import { rulingOnText } from './text-rules.js'
import type { WaiverUse } from './waivers.js'

type Side = Value | undefined

/** One position in the two documents, and what the policy says of it. */
interface Position {
  legacy: Side
  candidate: Side
  clauses: Clauses
  trail: Trail
}

/**
 * Walks two values side by side. Every method tells whether they agree. Without a report, the walk is a probe:
 * it stops at the first difference.
 */
export class Walk {
  /** The differences that waivers accepted. */
  readonly waived: WaiverUse[] = []
  /** The places where a rule or a tolerance could not be tried, because a value is masked. */
  readonly undecided: string[] = []
  private readonly now: number
  /** While a text is walked: where it stands, and the rules that name it whole. */
  private text: { trail: Trail; shapes: ShapeClause[] } | undefined

  constructor(
    readonly context: ValueContext,
    private report: Report | undefined,
  ) {
    this.now = waiverTimeOf(context)
  }

  values(legacy: Side, candidate: Side, clauses: Clauses, trail: Trail): boolean {
    if (Object.is(legacy, candidate)) return true
    const waiver = clauses.here.length > 0 && waiverOf(clauses, 'waived', this.now)
    if (!waiver) return this.unwaived(legacy, candidate, clauses, trail)
    return this.probe(() => this.unwaived(legacy, candidate, clauses, trail)) || this.waive(waiver, trail, legacy)
  }

  /** Two texts with no structure. They are compared whole first, and then line by line. */
  texts(legacy: string, candidate: string, clauses: Clauses, trail: Trail): boolean {
    this.text = { trail, shapes: shapesOf(clauses) }
    if (this.probe(() => this.values(legacy, candidate, clauses, trail))) return true
    if (clauseOf(clauses, 'json', this.now) || suggestRule(legacy, candidate, '$')) {
      return this.values(legacy, candidate, clauses, trail)
    }
    return this.lists(linesOf(legacy), linesOf(candidate), clauses, trail)
  }

  /** Whether two values agree with no waiver and no doubt. It leaves no trace. */
  plainlyAgree(legacy: Value, candidate: Value, clauses: Clauses, trail: Trail): boolean {
    const walk = new Walk(this.context, undefined)
    return walk.values(legacy, candidate, clauses, trail) && walk.waived.length + walk.undecided.length === 0
  }

  /** A difference that no rule explains. */
  outright(kind: DifferenceKind, legacy: Value, candidate: Value, clauses: Clauses, trail: Trail): boolean {
    const waiver = waiverOf(clauses, 'waived', this.now)
    return waiver ? this.waive(waiver, trail, legacy) : this.differ(kind, { legacy, candidate, clauses, trail })
  }

  private unwaived(legacy: Side, candidate: Side, clauses: Clauses, trail: Trail): boolean {
    if (legacy === undefined || candidate === undefined) {
      const isNullMember = (legacy === null || candidate === null) && 'key' in trail && typeof trail.key === 'string'
      const waiver = isNullMember && waiverOf(clauses, 'null-as-absent', this.now)
      if (waiver) return this.waive(waiver, trail, legacy)
      return this.differ(legacy === undefined ? 'extra' : 'missing', { legacy, candidate, clauses, trail })
    }
    if (legacy instanceof Repeated || candidate instanceof Repeated) {
      const list = legacy instanceof Repeated ? legacy : (Repeated.of<Value>(legacy) as Value[])
      return this.lists(list, occurrencesOf(candidate), clauses, trail)
    }
    const { masked } = this.context
    const type = masked?.typeOf(legacy) ?? typeOf(legacy)
    if (type !== (masked?.typeOf(candidate) ?? typeOf(candidate))) {
      return this.differ(legacy === null || candidate === null ? 'null' : 'type', { legacy, candidate, clauses, trail })
    }
    if (type === 'object') return this.fields(legacy as Fields, candidate as Fields, clauses, trail)
    if (type === 'array') return this.lists(legacy as Value[], candidate as Value[], clauses, trail)
    if (type === 'bytes') return this.bytes(legacy as Buffer, candidate as Buffer, clauses, trail)
    if (legacy instanceof ExactNumber && legacy.canonical === (candidate as ExactNumber).canonical) return true
    return this.scalars(legacy, candidate, clauses, trail)
  }

  /** Two unequal scalars of one type. */
  private scalars(legacy: Value, given: Value, clauses: Clauses, trail: Trail): boolean {
    const { masked } = this.context
    if (typeof legacy === 'string' && typeof given === 'string' && masked?.areOneValue(legacy, given)) return true
    let ruling = this.underRules(legacy, given, clauses, trail)
    if (ruling?.is === 'agree') return true
    const candidate =
      typeof legacy === 'string' && typeof given === 'string' ? withLegacyOrigins(legacy, given, this.context) : given
    if (Object.is(candidate, legacy)) return true
    if (candidate !== given) ruling = this.underRules(legacy, candidate, clauses, trail)
    if (ruling?.is === 'agree') return true

    const json = typeof legacy === 'string' && clauseOf(clauses, 'json', this.now)
    if (json) {
      const [ours, theirs] = [parseJson(legacy), parseJson(given as string)]
      // What is inside is no longer text, so it gets a trail of its own.
      if (ours !== undefined && theirs !== undefined) return this.values(ours, theirs, clauses, { ...trail })
      ruling = { is: 'shape', rule: json.rule }
    }
    const isMasked = masked?.typeOf(legacy) ?? masked?.typeOf(given)
    if (ruling?.is === 'unknown' || (isMasked && waiverOf(clauses, 'tolerance', this.now))) {
      this.undecided.push(placeOf(trail))
      return true
    }
    const tolerant = waiverOf(clauses, 'tolerance', this.now, ({ tolerance = 0 }) =>
      isWithin(scalarText(legacy) ?? '', scalarText(given) ?? '', tolerance),
    )
    if (tolerant) return this.waive(tolerant, trail, legacy)
    const { is, rule } = ruling ?? {}
    return this.differ(is === 'shape' ? is : 'value', { legacy, candidate: given, clauses, trail }, (at) =>
      rule ? { rule } : { suggestion: suggestRule(legacy, given, at, masked) },
    )
  }

  /** What the shape rules here say, if there are any. */
  private underRules(legacy: Value, candidate: Value, clauses: Clauses, trail: Trail): Ruling | undefined {
    const isLine = 'within' in trail && trail.within instanceof Lines
    const shapes = isLine ? [...(this.text?.shapes ?? []), ...shapesOf(clauses)] : shapesOf(clauses)
    if (shapes.length === 0) return undefined
    const { at, replayedAt = at, masked } = this.context
    return (isLine || trail === this.text?.trail) && typeof legacy === 'string' && typeof candidate === 'string'
      ? rulingOnText(legacy, candidate, shapes, replayedAt - at, masked)
      : rulingOn(legacy, candidate, shapes, replayedAt - at, masked)
  }

  private fields(legacy: Fields, candidate: Fields, clauses: Clauses, up: Trail): boolean {
    let agree = true
    let shared = 0
    for (const key of Object.keys(legacy)) {
      const ours = legacy[key]
      const theirs = Object.hasOwn(candidate, key) ? candidate[key] : undefined
      if (theirs !== undefined) shared++
      if (Object.is(ours, theirs) || this.values(ours, theirs, clauses.child(key), { up, key, within: legacy }))
        continue
      if (!this.report) return false
      agree = false
    }
    const theirKeys = Object.keys(candidate)
    for (const key of theirKeys.length === shared ? [] : theirKeys) {
      if (Object.hasOwn(legacy, key)) continue
      if (!this.values(undefined, candidate[key], clauses.child(key), { up, key, within: candidate })) agree = false
    }
    const ours = legacy[SEQUENCE]
    const theirs = candidate[SEQUENCE]
    if (!ours || !theirs || clauseOf(clauses, 'unordered', this.now)) return agree
    if (ours.length === theirs.length && ours.every((name, i) => name === theirs[i])) return agree
    if (sharedSequence(ours, candidate) === sharedSequence(theirs, legacy)) return agree
    return this.differ('order', { legacy: ours, candidate: theirs, clauses, trail: up }, suggestUnordered)
  }

  private lists(legacy: Value[], candidate: Value[], clauses: Clauses, up: Trail): boolean {
    const item = (key: number, ours: Side, theirs: Side): boolean =>
      this.values(ours, theirs, itemClauses(legacy, clauses, key), { up, key, within: legacy })
    const unordered = clauseOf(clauses, 'unordered', this.now)
    if (legacy.length === 1 && candidate.length === 1 && !unordered) return item(0, legacy[0], candidate[0])

    const waivedBefore = this.waived.length
    // In an unordered list, another pairing may do without the waiver that this one needed.
    const inStep = (): boolean =>
      legacy.every((ours, i) => item(i, ours, candidate[i])) && !(unordered && this.waived.length > waivedBefore)
    if (legacy.length === candidate.length && this.probe(inStep)) return true
    if (!unordered && !this.report) return false

    const lists = { legacy, candidate, clauses: itemClauses(legacy, clauses, NONE), now: this.now }
    const alignment = unordered ? alignUnordered(lists, unordered.key) : alignOrdered(lists)
    let agree = true
    if (!unordered && isReordered(alignment)) {
      agree = this.differ('order', { legacy, candidate, clauses, trail: up }, suggestUnordered)
    }
    for (let i = 0; i < legacy.length && (agree || this.report); i++) {
      const partner = alignment.partners[i] as number
      if (!item(i, legacy[i], partner === NONE ? undefined : candidate[partner])) agree = false
    }
    for (let i = 0; i < candidate.length && (agree || this.report); i++) {
      if (alignment.taken[i] === NONE && !item(i, undefined, candidate[i])) agree = false
    }
    return agree
  }

  private bytes(legacy: Buffer, candidate: Buffer, clauses: Clauses, trail: Trail): boolean {
    if (legacy.equals(candidate)) return true
    let offset = 0
    while (legacy[offset] === candidate[offset]) offset++
    return this.differ('bytes', { legacy, candidate, clauses, trail }, () => ({ at: `${atOf(trail)} byte ${offset}` }))
  }

  /** Runs `agrees` without reporting. If it fails, it leaves no trace. */
  probe(agrees: () => boolean): boolean {
    const { report, waived, undecided } = this
    const [waivedBefore, undecidedBefore] = [waived.length, undecided.length]
    this.report = undefined
    try {
      if (agrees()) return true
      waived.length = waivedBefore
      undecided.length = undecidedBefore
      return false
    } finally {
      this.report = report
    }
  }

  private waive(waiver: Waiver, trail: Trail, legacy: Side): true {
    this.waived.push({ waiver, trail, legacy })
    return true
  }

  /** Reports a difference, unless a waiver of its kind accepts it. */
  differ(found: DifferenceKind, { legacy, candidate, clauses, trail }: Position, notes?: Notes): boolean {
    const kind = 'within' in trail && trail.within instanceof Lines ? 'text' : found
    const waiver = waiverOf(clauses, 'one-kind', this.now, ({ kind: waived, statuses }) =>
      statuses ? statuses.legacy === legacy && statuses.candidate === candidate : waived === kind,
    )
    if (waiver) return this.waive(waiver, trail, legacy)
    this.report?.add(kind, trail, legacy, candidate, notes)
    return false
  }
}

export const suggestUnordered: Notes = (at) => ({ suggestion: { at, as: 'unordered' } })

export function shapesOf({ here }: Clauses): ShapeClause[] {
  return here.filter((clause) => clause.is === 'shape')
}

/** Splitting loses nothing: a carriage return stays on its line, and a last line feed leaves an empty line. */
function linesOf(text: string): Value[] {
  const lines = new Lines()
  for (const line of text.split('\n')) lines.push(line)
  return lines
}

/** The order of an element's children, without those that the other element lacks and that are reported as such. */
function sharedSequence(names: string[], other: Fields): string {
  const seen = new Map<string, number>()
  return names
    .filter((name) => {
      const count = (seen.get(name) ?? 0) + 1
      seen.set(name, count)
      return count <= occurrencesOf(other[name]).length
    })
    .join(' ')
}
