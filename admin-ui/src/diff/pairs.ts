import { diffArrays } from 'diff'

/** Past this, items are paired by position. */
const ALIGN_TIMEOUT_MS = 1000

export type Two<T> = [legacy: T, candidate: T]

/** Equal items side by side, and what lies between them paired by position. */
export function pairInOrder(left: string[], right: string[]): Two<number | undefined>[] {
  const pairs: Two<number | undefined>[] = []
  let [i, j] = [0, 0]
  let [iEnd, jEnd] = [0, 0]
  function catchUp(): void {
    while (i < iEnd || j < jEnd) pairs.push([i < iEnd ? i++ : undefined, j < jEnd ? j++ : undefined])
  }
  for (const { added, removed, count } of diffArrays(left, right, { timeout: ALIGN_TIMEOUT_MS }) ?? []) {
    if (!added && !removed) catchUp()
    if (!added) iEnd += count
    if (!removed) jEnd += count
    if (!added && !removed) catchUp()
  }
  ;[iEnd, jEnd] = [left.length, right.length]
  catchUp()
  return pairs
}

export function pairInAnyOrder(left: string[], right: string[]): Two<number | undefined>[] {
  const waiting = new Map<string, number[]>()
  for (const [j, item] of right.entries()) waiting.get(item)?.push(j) ?? waiting.set(item, [j])
  const equal = left.map((item) => waiting.get(item)?.pop())
  const rest = [...waiting.values()].flat().sort((a, b) => b - a)
  const pairs = equal.map((j, i): Two<number | undefined> => [i, j ?? rest.pop()])
  return pairs.concat(rest.reverse().map((j) => [undefined, j]))
}
