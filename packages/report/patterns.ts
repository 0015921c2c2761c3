import { ExactNumber, numberOf } from '../body/value.js'
import type { Difference } from '../model/verdicts/difference.js'
import type { Traits } from './traits.js'

export type Pair = Pick<Difference, 'legacy' | 'candidate' | 'contrast'>

const NUMBER = /^"?(-?\d+(?:\.(\d+))?)"?$/
const TIME = /^"(\d{4}-\d\d-\d\d(?:[T ][\d:.]+(?:Z|[+-]\d\d:?\d\d)?)?)"$/
const TIME_UNITS = { day: 86_400_000, hour: 3_600_000, minute: 60_000 }
const MAX_QUOTED = 40
/** How unlikely it must be that the examples share a trait by chance. */
const MAX_CHANCE = 0.002

/** How the candidate's value relates to legacy's, if all the pairs agree on that. One pair is no pattern. */
export function valuePattern(pairs: Pair[]): string | undefined {
  if (pairs.length < 2) return undefined
  const contrast = sole(pairs.map((pair) => pair.contrast))
  if (contrast) return contrast
  const both = pairs.flatMap(({ legacy, candidate }): [string, string][] =>
    legacy === undefined || candidate === undefined ? [] : [[legacy, candidate]],
  )
  if (both.length < pairs.length) return undefined
  const alike = (fold: (text: string) => string): boolean => both.every(([a, b]) => fold(a) === fold(b))
  const short = (text: string | undefined): string | undefined => (text && text.length <= MAX_QUOTED ? text : undefined)
  const legacy = short(sole(both.map(([text]) => text)))
  const candidate = short(sole(both.map(([, text]) => text)))

  if (alike((text) => text.replace(/^"(.*)"$/s, '$1'))) {
    return both.every(([a]) => a.startsWith('"'))
      ? 'the same value, but not as a string'
      : 'the same value, as a string'
  }
  if (legacy && candidate) return `always ${candidate} instead of ${legacy}`
  if (candidate) return `always ${candidate}`
  if (alike((text) => text.toLowerCase())) return 'only the letter case differs'
  if (alike((text) => text.replace(/\s|\\[nrt]/g, ''))) return 'only white space differs'
  return numberPattern(both) ?? timePattern(both)
}

function numberPattern(both: [string, string][]): string | undefined {
  const numbers = []
  for (const pair of both) {
    const [a, b] = pair.map((text) => NUMBER.exec(text))
    if (!a?.[1] || !b?.[1]) return undefined
    const exact = [a[1], b[1]].some((text) => numberOf(text) instanceof ExactNumber)
    const places = Math.min(20, Math.max(a[2]?.length ?? 0, b[2]?.length ?? 0))
    numbers.push({ legacy: Number(a[1]), candidate: Number(b[1]), exact, places })
  }
  if (numbers.every(({ legacy, candidate }) => legacy === candidate)) {
    return numbers.some(({ exact }) => exact) ? 'rounded to the nearest double' : 'the same number, written otherwise'
  }
  // Arithmetic in doubles would misstate these.
  if (numbers.some(({ exact }) => exact)) return undefined
  if (numbers.every(({ legacy, candidate }) => legacy === -candidate)) return 'always of the opposite sign'
  const deltas = numbers.map(({ legacy, candidate, places }) => Number((candidate - legacy).toFixed(places)))
  const delta = sole(deltas)
  if (delta) return `always ${Math.abs(delta)} ${delta < 0 ? 'lower' : 'higher'}`
  const power = sole(numbers.map(({ legacy, candidate }) => Number(Math.log10(candidate / legacy).toFixed(9))))
  if (power && Number.isInteger(power))
    return `always ${10 ** Math.abs(power)} times ${power < 0 ? 'smaller' : 'larger'}`
  const most = deltas.reduce((max, each) => Math.max(max, Math.abs(each)), 0)
  const sign = sole(deltas.map(Math.sign))
  if (sign && deltas.length >= 5) return `always ${sign < 0 ? 'lower' : 'higher'}, by up to ${most}`
  return most <= 1 ? `off by at most ${most}` : undefined
}

function timePattern(both: [string, string][]): string | undefined {
  const ms = (text: string): number => {
    const time = TIME.exec(text)?.[1] ?? ''
    return Date.parse(/:[\d.]+$/.test(time) && !/[+-]\d\d:\d\d$/.test(time) ? `${time}Z` : time)
  }
  const shift = sole(both.map(([legacy, candidate]) => ms(candidate) - ms(legacy)))
  if (shift === 0) return 'the same instant, written otherwise'
  const [unit, size] = Object.entries(TIME_UNITS).find(([, each]) => shift && shift % each === 0) ?? []
  if (!shift || !size) return undefined
  const amount = Math.abs(shift) / size
  return `always ${amount} ${unit}${amount === 1 ? '' : 's'} ${shift < 0 ? 'earlier' : 'later'}`
}

/**
 * A trait that every example has, and too few of the matches for that to be chance (Fisher's exact test).
 * The trait `besides` is the differing value itself, which explains nothing.
 */
export function conditionOf(
  examples: Traits[],
  matches: Traits[],
  besides: string,
): { name: string; value: string; matchesWithIt: number } | undefined {
  if (examples.length < 3) return undefined
  let best: ReturnType<typeof conditionOf>
  let bestChance = MAX_CHANCE
  for (const [name, value] of Object.entries(examples[0] ?? {})) {
    if (name.split('.').at(-1) === besides || !examples.every((traits) => traits[name] === value)) continue
    const matchesWithIt = matches.filter((traits) => traits[name] === value).length
    const chance = examples.reduce((p, _, i) => (p * (matchesWithIt + i + 1)) / (matches.length + i + 1), 1)
    if (chance >= bestChance) continue
    bestChance = chance
    best = { name, value, matchesWithIt }
  }
  return best
}

/** The one value that a list holds, however often. */
export function sole<T>(values: T[]): T | undefined {
  return new Set(values).size === 1 ? values[0] : undefined
}
