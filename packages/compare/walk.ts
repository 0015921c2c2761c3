import { isWithin } from '../body/decimal.js'
import { parseJson } from '../body/formats/json.js'
import { ExactNumber, type Fields, occurrencesOf, Repeated, SEQUENCE, typeOf, type Value } from '../body/value.js'
import type { Rule } from '../model/settings/rule.js'
import type { DifferenceKind } from '../model/verdicts/difference.js'
import { alignOrdered, alignUnordered, isReordered, NONE } from './align.js'
import type { MaskedValues } from './context.js'
import { atOf, Lines, placeOf, type Report, type Trail } from './differences.js'
import { itemClauses } from './fingerprint.js'
import { type Clauses, clauseOf, scalarText, shapesAgree, shapeUnder } from './policy.js'
import { suggestRule } from './suggest.js'

type Side = Value | undefined

/**
 * Walks two values side by side. Every method tells whether they agree. Without a report, the walk is a probe:
 * it stops at the first difference.
 */
export class Walk {
  /** Whether some difference was accepted by a waiver. */
  waived = false
  /** The places where a rule or a tolerance could not be tried, because a value is masked. */
  undecided: string[] = []

  /** `now` is when waivers expire against, and `lagMs` how much later than legacy the candidate answered. */
  constructor(
    private readonly now: number,
    private report: Report | undefined,
    private readonly lagMs: number,
    private readonly masked: MaskedValues | undefined,
  ) {}

  values(legacy: Side, candidate: Side, clauses: Clauses, trail: Trail): boolean {
    if (Object.is(legacy, candidate)) return true
    if (clauses.here.length === 0 || !clauseOf(clauses, 'waived', this.now)) {
      return this.unwaived(legacy, candidate, clauses, trail)
    }
    return this.probe(() => this.unwaived(legacy, candidate, clauses, trail)) || this.waive()
  }

  /** Two texts with no structure: rules may take them whole, and otherwise they are compared line by line. */
  texts(legacy: string, candidate: string, clauses: Clauses, trail: Trail): boolean {
    if (this.probe(() => this.values(legacy, candidate, clauses, trail))) return true
    if (clauseOf(clauses, 'json', this.now) || suggestRule(legacy, candidate, '$')) {
      return this.values(legacy, candidate, clauses, trail)
    }
    return this.lists(linesOf(legacy), linesOf(candidate), clauses, trail)
  }

  /** A difference that only a waiver of the whole value accepts. */
  outright(kind: DifferenceKind, legacy: Value, candidate: Value, clauses: Clauses, trail: Trail): boolean {
    return clauseOf(clauses, 'waived', this.now) ? this.waive() : this.differ(kind, trail, legacy, candidate)
  }

  private unwaived(legacy: Side, candidate: Side, clauses: Clauses, trail: Trail): boolean {
    if (legacy === undefined || candidate === undefined) {
      const isNull = legacy === null || candidate === null
      const isMember = 'key' in trail && typeof trail.key === 'string'
      if (isNull && isMember && clauseOf(clauses, 'null-as-absent', this.now)) return this.waive()
      return this.differ(legacy === undefined ? 'extra' : 'missing', trail, legacy, candidate)
    }
    if (legacy instanceof Repeated || candidate instanceof Repeated) {
      const list = legacy instanceof Repeated ? legacy : (Repeated.of<Value>(legacy) as Value[])
      return this.lists(list, occurrencesOf(candidate), clauses, trail)
    }
    const type = this.masked?.typeOf(legacy) ?? typeOf(legacy)
    if (type !== (this.masked?.typeOf(candidate) ?? typeOf(candidate))) {
      return this.differ(legacy === null || candidate === null ? 'null' : 'type', trail, legacy, candidate)
    }
    if (type === 'object') return this.fields(legacy as Fields, candidate as Fields, clauses, trail)
    if (type === 'array') return this.lists(legacy as Value[], candidate as Value[], clauses, trail)
    if (type === 'bytes') return this.bytes(legacy as Buffer, candidate as Buffer, trail)
    if (legacy instanceof ExactNumber && legacy.canonical === (candidate as ExactNumber).canonical) return true
    return this.scalars(legacy, candidate, clauses, trail)
  }

  /** Two unequal scalars of one type. */
  private scalars(legacy: Value, candidate: Value, clauses: Clauses, trail: Trail): boolean {
    const ruling = this.underRules(legacy, candidate, clauses)
    if (ruling === 'agree') return true
    let kind: DifferenceKind = ruling === 'shape' ? 'shape' : 'value'
    if (typeof legacy === 'string' && clauseOf(clauses, 'json', this.now)) {
      const ours = parseJson(legacy)
      const theirs = parseJson(candidate as string)
      if (ours !== undefined && theirs !== undefined) return this.values(ours, theirs, clauses, trail)
      kind = 'shape'
    }
    const isMasked = this.masked?.typeOf(legacy) ?? this.masked?.typeOf(candidate)
    if (ruling === 'unknown' || (isMasked && clauseOf(clauses, 'tolerance', this.now))) {
      this.undecided.push(placeOf(trail))
      return true
    }
    for (const clause of clauses.here) {
      if (clause.is !== 'tolerance' || this.now >= clause.until) continue
      if (isWithin(scalarText(legacy) ?? '', scalarText(candidate) ?? '', clause.tolerance)) return this.waive()
    }
    return this.differ(kind, trail, legacy, candidate, (at) =>
      ruling ? undefined : suggestRule(legacy, candidate, at, this.masked),
    )
  }

  /** What the shape rules here say, if there are any. Where they overlap, as a global one and an API's may, all must hold. */
  private underRules(
    legacy: Value,
    candidate: Value,
    clauses: Clauses,
  ): 'agree' | 'unknown' | 'shape' | 'value' | undefined {
    let ruling: 'agree' | 'unknown' | undefined
    for (const clause of clauses.here) {
      if (clause.is !== 'shape') continue
      const ours = shapeUnder(clause, legacy, this.masked)
      const theirs = shapeUnder(clause, candidate, this.masked)
      if (!ours || !theirs) return 'shape'
      const agree =
        ours === 'unknown' || theirs === 'unknown' ? undefined : shapesAgree(clause, ours, theirs, this.lagMs)
      if (agree === false) return 'value'
      ruling = agree ? (ruling ?? 'agree') : 'unknown'
    }
    return ruling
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
    return this.differ('order', up, ours, theirs, (at) => ({ at, as: 'unordered' }))
  }

  private lists(legacy: Value[], candidate: Value[], clauses: Clauses, up: Trail): boolean {
    const item = (key: number, ours: Side, theirs: Side): boolean =>
      this.values(ours, theirs, itemClauses(legacy, clauses, key), { up, key, within: legacy })
    const unordered = clauseOf(clauses, 'unordered', this.now)
    if (legacy.length === 1 && candidate.length === 1 && !unordered) return item(0, legacy[0], candidate[0])

    const { waived } = this
    const undecided = this.undecided.length
    const inStep =
      legacy.length === candidate.length && this.probe(() => legacy.every((ours, i) => item(i, ours, candidate[i])))
    // In an unordered list, another pairing may do without the waiver that this one needed.
    if (inStep && (!unordered || waived === this.waived)) return true
    this.waived = waived
    this.undecided.length = undecided
    if (!unordered && !this.report) return false

    const lists = { legacy, candidate, clauses: itemClauses(legacy, clauses, NONE), now: this.now }
    const alignment = unordered ? alignUnordered(lists, unordered.key) : alignOrdered(lists)
    let agree = true
    if (!unordered && isReordered(alignment)) {
      agree = this.differ('order', up, legacy, candidate, (at) => ({ at, as: 'unordered' }))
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

  private bytes(legacy: Buffer, candidate: Buffer, trail: Trail): boolean {
    if (legacy.equals(candidate)) return true
    let offset = 0
    while (legacy[offset] === candidate[offset]) offset++
    return this.differ('bytes', { at: `${atOf(trail)} byte ${offset}`, place: placeOf(trail) }, legacy, candidate)
  }

  private probe(agrees: () => boolean): boolean {
    const { report } = this
    this.report = undefined
    try {
      return agrees()
    } finally {
      this.report = report
    }
  }

  private waive(): true {
    this.waived = true
    return true
  }

  private differ(kind: DifferenceKind, trail: Trail, legacy: Side, candidate: Side, suggest?: Suggest): false {
    if ('within' in trail && trail.within instanceof Lines) this.report?.add('text', trail, legacy, candidate)
    else this.report?.add(kind, trail, legacy, candidate, suggest)
    return false
  }
}

type Suggest = (at: string) => Rule | undefined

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
