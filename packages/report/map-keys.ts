import { contentOf } from '../body/content.js'
import { fieldOf, isFields, occurrencesOf, Repeated, typeOf, type Value } from '../body/value.js'
import { observationOf } from '../judge/masked.js'
import { parsePath, type Step, stepText } from '../model/paths/path.js'
import type { Evidence } from '../model/verdicts/example.js'
import type { Sighting } from '../model/verdicts/outcome.js'

// One answer cannot show that `$.body.balances.alice` names a user and not a field. Many answers can: each brings
// another name at that step. Their findings are then one, at `$.body.balances.*`.

/** How many exchanges must each have brought a new name. */
const ENOUGH_EXCHANGES = 12

export interface KnownFinding extends Pick<Sighting, 'kind' | 'place' | 'noise'> {
  /** Tells apart the exchanges that first showed findings. Undefined if a person has decided on this one. */
  origin: unknown
}

/**
 * The place, with `.*` for a map's key, under which to count a sighting that has no finding yet. `replaces` lists the
 * findings that turn out to belong there too. Undefined if the sighting is a finding of its own.
 */
export function mapPlaceOf<F extends KnownFinding>(
  { kind, place, noise }: Sighting,
  known: Iterable<F>,
  evidence: () => Evidence | undefined,
): { place: string; replaces: F[] } | undefined {
  const { steps } = parsePath(place)
  if (steps[0]?.select !== 'body') return undefined
  const alike = [...known].filter((finding) => finding.kind === kind && finding.noise === noise)
  for (const [depth, { select }] of steps.entries()) {
    if (depth === 0 || typeof select !== 'string') continue
    const [before, after] = [`$${textOf(steps.slice(0, depth))}`, textOf(steps.slice(depth + 1))]
    const siblings = alike.filter(
      (finding) =>
        finding.place.startsWith(before) &&
        finding.place.endsWith(after) &&
        /^(?:\.[^.[]+|\['(?:[^'\\]|\\.)*'\])$/.test(
          finding.place.slice(before.length, finding.place.length - after.length),
        ),
    )
    const wide = `${before}.*${after}`
    if (siblings.some((finding) => finding.place === wide)) return { place: wide, replaces: [] }
    const replaces = siblings.filter(({ origin }) => origin !== undefined)
    if (
      new Set(replaces.map(({ origin }) => origin)).size >= ENOUGH_EXCHANGES &&
      holdsOneType(evidence(), steps.slice(1, depth))
    )
      return { place: wide, replaces }
  }
  return undefined
}

/** About how many exchanges showed any of these findings. Those that one exchange brought are counted together. */
export function exchangesIn(findings: (KnownFinding & { count: number })[]): number {
  const most = new Map<unknown, number>()
  for (const { origin, count } of findings) most.set(origin, Math.max(count, most.get(origin) ?? 0))
  return [...most.values()].reduce((sum, count) => sum + count, 0)
}

/** A sighting at another place, with the rule that it suggests. */
export function movedTo(sighting: Sighting, place: string): Sighting {
  return { ...sighting, place, suggestion: sighting.suggestion && { ...sighting.suggestion, at: place } }
}

/** The evidence, with its differences at the places that `placeOf` gives. */
export function withPlaces<E extends Evidence>(evidence: E, placeOf: (kind: string, place: string) => string): E {
  return {
    ...evidence,
    differences: evidence.differences.map((each) => ({ ...each, place: placeOf(each.kind, each.place) })),
  }
}

function textOf(steps: Step[]): string {
  return steps.map(({ select, index }) => (select === null ? (index ? '[*]' : '.*') : stepText(select))).join('')
}

/** A record mixes types, and a map does not. A body that was too large to keep is given the benefit of the doubt. */
function holdsOneType(evidence: Evidence | undefined, steps: Step[]): boolean {
  if (!evidence) return false
  const body = contentOf(observationOf(evidence.legacy)).structure()
  const childrenOf = (value: Value): Value[] =>
    (isFields(value) ? Object.values(value) : Array.isArray(value) ? value : []).flatMap((child) =>
      child instanceof Repeated ? [...child] : [child],
    )
  const objects = steps.reduce(
    (values, { select }) =>
      values.flatMap((value) =>
        typeof select === 'string' ? occurrencesOf(fieldOf(value, select)) : childrenOf(value),
      ),
    occurrencesOf(body),
  )
  const types = new Set(objects.flatMap(childrenOf).map(typeOf))
  types.delete('null')
  return types.size <= 1
}
