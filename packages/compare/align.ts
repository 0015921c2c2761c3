import { hash } from 'node:crypto'
import { fieldOf, isFields, jsonOf, type Value } from '../body/value.js'
import { fingerprint } from './fingerprint.js'
import type { Clauses } from './policy.js'

/** Which item of one list goes with which of the other. Pairing decides how differences read, never whether. */
export interface Alignment {
  /** For each of legacy's items, the index of the candidate's, or `NONE`. */
  partners: Int32Array
  /** The same from the candidate's side. */
  taken: Int32Array
}

export interface Lists {
  legacy: Value[]
  candidate: Value[]
  /** What applies to every item. */
  clauses: Clauses
  now: number
}

export const NONE = -1
/** How many of an item's first fields are tried as its identity. */
const IDENTITY_FIELDS = 12

type Group = [legacy: number[], candidate: number[]]

export function alignUnordered(lists: Lists, key: string | undefined): Alignment {
  const { clauses, now } = lists
  const alignment = unaligned(lists)
  const byKey = (item: Value): string | undefined => (key === undefined ? undefined : keyOf(item, key))
  const strictly = (item: Value): string => fingerprint(item, clauses, now)
  const loosely = (item: Value): string => fingerprint(item, clauses, now, [])
  const pairAll = (groups: Group[]): void => {
    for (const group of groups) pair(alignment, group)
  }
  pairAll(groupsBy(lists, alignment, byKey).filter(isUnique))
  for (const [legacy, candidate] of groupsBy(lists, alignment, loosely)) {
    if (legacy.length !== candidate.length) continue
    pair(alignment, [byMeasure(legacy, lists.legacy, lists), byMeasure(candidate, lists.candidate, lists)])
  }
  for (const label of [strictly, loosely, byKey]) pairAll(groupsBy(lists, alignment, label))
  if (key !== undefined) return alignment
  pairAll(groupsByIdentity(lists, alignment))
  pairAll(groupsBy(lists, alignment, () => ''))
  return alignment
}

/** Anchors on items that occur once on each side, as a patience diff does, and pairs what lies between by position. */
export function alignOrdered(lists: Lists): Alignment {
  const print = (item: Value): string => fingerprint(item, lists.clauses, lists.now)
  const legacy = lists.legacy.map(print)
  const candidate = lists.candidate.map(print)
  const alignment = unaligned(lists)
  const { partners, taken } = alignment
  const groups = groupsBy({ legacy, candidate }, alignment, String)
  const isPermutation = groups.every(([ours, theirs]) => ours.length === theirs.length)
  for (const group of groups) if (isPermutation || isUnique(group)) pair(alignment, group)
  if (isPermutation) return alignment
  for (const group of groupsByIdentity(lists, alignment)) pair(alignment, group)

  const anchors = longestRising(partners)
  // Equal scalars far apart are more likely chance than a move.
  const inPlace = legacy.length === candidate.length ? legacy.filter((item, i) => item === candidate[i]).length : NONE
  if (!isFields(lists.legacy[0])) {
    if (inPlace >= anchors.length) anchors.length = 0
    const kept = anchors.map((i): Group => [[i], [partners[i] as number]])
    partners.fill(NONE)
    taken.fill(NONE)
    for (const group of kept) pair(alignment, group)
  }

  let from = 0
  let theirFrom = 0
  for (const anchor of [...anchors, legacy.length]) {
    const theirAnchor = partners[anchor] ?? candidate.length
    const ours = unpaired(partners, from, anchor)
    const theirs = unpaired(taken, theirFrom, theirAnchor)
    while (ours.length && theirs.length && legacy[ours.at(-1) as number] === candidate[theirs.at(-1) as number]) {
      pair(alignment, [ours.splice(-1), theirs.splice(-1)])
    }
    pair(alignment, [ours, theirs])
    from = anchor + 1
    theirFrom = theirAnchor + 1
  }
  return alignment
}

export function isReordered({ partners }: Alignment): boolean {
  return partners.filter((partner) => partner !== NONE).some((partner, i, all) => partner < (all[i - 1] ?? NONE))
}

function unaligned({ legacy, candidate }: Lists): Alignment {
  return { partners: new Int32Array(legacy.length).fill(NONE), taken: new Int32Array(candidate.length).fill(NONE) }
}

function pair({ partners, taken }: Alignment, [legacy, candidate]: Group): void {
  for (let i = 0; i < legacy.length && i < candidate.length; i++) {
    partners[legacy[i] as number] = candidate[i] as number
    taken[candidate[i] as number] = legacy[i] as number
  }
}

function unpaired(side: Int32Array, from: number, to: number): number[] {
  const indexes: number[] = []
  for (let i = from; i < to; i++) if (side[i] === NONE) indexes.push(i)
  return indexes
}

function isUnique([legacy, candidate]: Group): boolean {
  return legacy.length === 1 && candidate.length === 1
}

function keyOf(item: Value | undefined, name: string): string | undefined {
  const key = fieldOf(item, name)
  return key === undefined ? undefined : jsonOf(key)
}

/** Groups the items that are still unpaired. */
function groupsBy(
  lists: Pick<Lists, 'legacy' | 'candidate'>,
  { partners, taken }: Alignment,
  labelOf: (item: Value) => string | undefined,
): Group[] {
  const groups = new Map<string, Group>()
  const add = (items: Value[], paired: Int32Array, side: 0 | 1): void => {
    for (let i = 0; i < items.length; i++) {
      const label = paired[i] === NONE ? shortened(labelOf(items[i] as Value)) : undefined
      if (label === undefined) continue
      const group = groups.get(label) ?? [[], []]
      groups.set(label, group)
      group[side].push(i)
    }
  }
  add(lists.legacy, partners, 0)
  add(lists.candidate, taken, 1)
  return [...groups.values()]
}

/** V8 hashes a string of 16,384 characters or more by its length alone, which would make a Map of them quadratic. */
function shortened(label: string | undefined): string | undefined {
  return label !== undefined && label.length > 16_000 ? hash('sha1', label) : label
}

/** The pairs given by whichever field tells the most items apart and recurs on the other side. */
function groupsByIdentity(lists: Lists, alignment: Alignment): Group[] {
  const sample = lists.legacy[alignment.partners.indexOf(NONE)]
  if (!isFields(sample)) return []
  const possible = Math.min(
    ...[alignment.partners, alignment.taken].map((side) => unpaired(side, 0, side.length).length),
  )
  let best: Group[] = []
  for (const name of Object.keys(sample).slice(0, IDENTITY_FIELDS)) {
    if (best.length === possible) break
    const groups = groupsBy(lists, alignment, (item) => keyOf(item, name)).filter(isUnique)
    if (groups.length > best.length) best = groups
  }
  return best.length * 2 >= possible ? best : []
}

/** Items that differ only in values that need to be close pair best in the order of those values. */
function byMeasure(indexes: number[], items: Value[], { clauses, now }: Lists): number[] {
  if (indexes.length === 1) return indexes
  return indexes
    .map((index) => {
      const measures: number[] = []
      fingerprint(items[index] as Value, clauses, now, measures)
      return { index, measures, print: fingerprint(items[index] as Value, clauses, now) }
    })
    .sort((a, b) => {
      const gap = a.measures.reduce((found, measure, i) => found || measure - (b.measures[i] ?? 0), 0)
      return gap || Number(a.print > b.print) - Number(a.print < b.print)
    })
    .map(({ index }) => index)
}

/** The indexes of the longest run of partners that keeps its order. */
function longestRising(partners: Int32Array): number[] {
  const tails: number[] = []
  const before = new Int32Array(partners.length)
  partners.forEach((partner, index) => {
    if (partner === NONE) return
    let low = 0
    for (let high = tails.length; low < high; ) {
      const middle = (low + high) >> 1
      if ((partners[tails[middle] as number] as number) < partner) low = middle + 1
      else high = middle
    }
    before[index] = tails[low - 1] ?? NONE
    tails[low] = index
  })
  const run: number[] = []
  for (let index = tails.at(-1) ?? NONE; index !== NONE; index = before[index] as number) run.push(index)
  return run.reverse()
}
