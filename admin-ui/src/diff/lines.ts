import { parseJson } from '../../../packages/body/formats/json.js'
import { isFields, jsonOf, type Value } from '../../../packages/body/value.js'
import { stepText } from '../../../packages/model/paths/path.js'
import type { KeptObservation } from '../../../packages/model/verdicts/example.js'
import { entryOf } from '../../../packages/runtime/maps.js'
import { unlessThrown } from '../../../packages/runtime/unless-thrown.js'
import type { Line, Sides } from './line.js'
import { markupLines } from './markup-lines.js'
import { pairInAnyOrder, pairInOrder, type Two } from './pairs.js'

const SIDES = [0, 1] as const

/** Lays out both responses with like beside like. It only draws: which differences count is the comparator's word. */
export function linesOf(sides: Sides): { head: Line[]; body: Line[] } {
  const { legacy, candidate, differences } = sides
  const covered = [sides.covered.legacy, sides.covered.candidate].map(
    (paths) => new Map(paths.map(({ at, by }) => [at, by])),
  )
  // Looking a path up means joining and hashing it, which its length can spare most of them.
  const excusedLengths = new Set(covered.flatMap((paths) => [...paths.keys()].map(({ length }) => length)))
  const reported = new Set(differences.map(({ at }) => at))
  const differsUnder = (prefix: string): boolean =>
    differences.some(({ at }) => at.startsWith(prefix) && !/^[\w-]/.test(at.slice(prefix.length)))
  const isExcused = (side: 0 | 1, path: string): boolean =>
    excusedLengths.has(path.length) && (covered[side]?.get(path) ?? 'order') !== 'order' && !reported.has(path)
  const toneOf = ([a, b]: Line['texts'], counts: boolean): Line['tone'] =>
    a === b ? 'same' : counts ? 'changed' : 'excused'

  const statuses: Line['texts'] = [`HTTP ${legacy.status}`, `HTTP ${candidate.status}`]
  const head: Line[] = [{ texts: statuses, depth: 0, tone: toneOf(statuses, differsUnder('$.status')) }]
  const [ours, theirs] = [headerLines(legacy), headerLines(candidate)]
  for (const name of new Set([...ours.keys(), ...theirs.keys()])) {
    const texts: Line['texts'] = [ours.get(name), theirs.get(name)]
    head.push({ texts, depth: 0, tone: toneOf(texts, differsUnder(`$.headers${stepText(name)}`)) })
  }

  // The status stays first, and the headers that differ follow it.
  head.push(...head.splice(1).sort((a, b) => Number(b.tone === 'changed') - Number(a.tone === 'changed')))

  const markup = unlessThrown(() => markupLines(sides))
  if (markup) return { head, body: markup }

  const body: Line[] = []
  const bodyDiffers = differences.some(({ at }) => /^(?:\$\.body|[^$])/.test(at)) || legacy.status !== candidate.status

  // A write's response can echo a generated id, which was paired and is no difference.
  const counts = (path: string): boolean =>
    bodyDiffers && (!sides.write || differences.some(({ at }) => path.startsWith(at)))

  const steps = new Map<string | number, string>()
  const step = (key: string | number): string => entryOf(steps, key, () => stepText(key))

  function fingerprint(value: Value | undefined, side: 0 | 1, path: string): string {
    if (value === undefined || isExcused(side, path)) return ''
    if (Array.isArray(value)) return `[${value.map((item, index) => fingerprint(item, side, `${path}[${index}]`))}]`
    if (!isFields(value)) return jsonOf(value)
    return `{${Object.keys(value)
      .sort()
      .map((name) => `${name}:${fingerprint(value[name], side, path + step(name))}`)}}`
  }

  function walk(
    values: Two<Value | undefined>,
    paths: Two<string>,
    label: string,
    depth: number,
    inExcused: boolean,
  ): void {
    const excused = inExcused || SIDES.some((side) => values[side] !== undefined && isExcused(side, paths[side]))
    const [a, b] = values.map((value) => (Array.isArray(value) ? '[]' : isFields(value) ? '{}' : undefined))
    const write = (text: (value: Value) => string): void => {
      const texts = values.map((value) => (value === undefined ? undefined : text(value))) as Line['texts']
      body.push({
        texts,
        depth,
        tone: excused ? 'excused' : toneOf(texts, texts.includes(undefined) ? bodyDiffers : counts(paths[0])),
      })
    }
    const brackets = a ?? b
    if (!brackets) {
      write((value) => label + jsonOf(value))
    } else if (a !== b && !values.includes(undefined)) {
      walk([values[0], undefined], paths, label, depth, excused)
      walk([undefined, values[1]], paths, label, depth, excused)
    } else {
      write(() => label + brackets[0])
      const members = values.map(
        (value) =>
          new Map<string | number, Value>(Array.isArray(value) ? value.entries() : Object.entries(value ?? {})),
      )
      for (const keys of brackets === '[]' ? itemPairs(values, paths) : namePairs(members)) {
        const below = SIDES.map((side) => paths[side] + step(keys[side] ?? -1)) as Two<string>
        const children = SIDES.map((side) => members[side]?.get(keys[side] ?? -1)) as Two<Value | undefined>
        walk(children, below, brackets === '[]' ? '' : `${JSON.stringify(keys[0])}: `, depth + 1, excused)
      }
      write(() => brackets[1] as string)
    }
  }

  function itemPairs(lists: Two<Value | undefined>, paths: Two<string>): Two<number | undefined>[] {
    const [left = [], right = []] = SIDES.map((side) =>
      ((lists[side] ?? []) as Value[]).map((item, i) => fingerprint(item, side, `${paths[side]}[${i}]`)),
    )
    return covered[0]?.get(paths[0]) === 'order' ? pairInAnyOrder(left, right) : pairInOrder(left, right)
  }

  // What is nested too deeply for the comparator is shown as text.
  const trees = [legacy.body, candidate.body].map((text) => unlessThrown(() => parseJson(text))) as Two<
    Value | undefined
  >
  if (trees.includes(undefined)) {
    const [left = [], right = []] = [legacy.body, candidate.body].map(textLines)
    for (const [i, j] of pairInOrder(left, right)) {
      const texts: Line['texts'] = [left[i ?? -1], right[j ?? -1]]
      body.push({ texts, depth: 0, tone: toneOf(texts, bodyDiffers) })
    }
  } else walk(trees, ['$.body', '$.body'], '', 0, false)
  return { head, body }
}

function headerLines({ headers }: KeptObservation): Map<string, string> {
  const lines = new Map<string, string>()
  for (let i = 0; i < headers.length; i += 2) {
    const name = (headers[i] as string).toLowerCase()
    lines.set(name, `${lines.has(name) ? `${lines.get(name)},` : `${name}:`} ${headers[i + 1]}`)
  }
  return lines
}

/** XML gets a line for each tag, however it was indented. */
function textLines(text: string): string[] {
  if (text === '') return []
  return /^\s*</.test(text) ? text.trim().split(/(?<=>)\s*(?=<)|\n/) : text.split('\n')
}

function namePairs(members: Map<string | number, Value>[]): Two<string | number>[] {
  return [...new Set(members.flatMap((each) => [...each.keys()]))].map((name) => [name, name])
}
