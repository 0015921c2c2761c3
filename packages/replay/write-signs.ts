import { hash } from 'node:crypto'
import { LRUCache } from 'lru-cache'
import { contentOf } from '../body/content.js'
import { FULL_LIMITS } from '../body/limits.js'
import type { Exchange, Observation } from '../model/traffic/exchange.js'
import { headerValue } from '../model/traffic/headers.js'
import { replayNoteIn } from '../model/traffic/replay-note.js'
import type { WriteSign } from '../model/verdicts/write-signs.js'
import { rateLimiter } from '../runtime/rate.js'
import { unlessThrown } from '../runtime/unless-thrown.js'

/** How PostgreSQL, the database proxy, MySQL, SQLite and Redis refuse a write to a client that may only read. */
const REFUSAL =
  /in a read[- ]only transaction|(?:INSERT|UPDATE|DELETE) command denied|running with the --(?:super-)?read-only|write a readonly database|READONLY You can.{1,6}t write/i
/** A whole number that stands alone. Ten digits would also take in clocks, which move on by themselves. */
const NUMBER = /(?<![\w.-]|\d:)\d{1,9}(?![\w:-]|\.\d)/g
const LIMITS = { ...FULL_LIMITS, bytes: 256 * 1024 }
const MAX_COUNTERS = 8
const MIN_PAIRS = 3
const MAX_PAIRS = 32
const PAIRS_PER_SECOND = 100

type Pair = [legacy: number, candidate: number]

/** Gives a function that looks in the candidate's answer to a replay for a sign that the replay wrote, or tried to. */
export function writeSigns(): (exchange: Exchange, answer: Observation, differs: boolean) => WriteSign | undefined {
  const series = new LRUCache<string, Pair[]>({ max: 5000 })
  const underRate = rateLimiter()

  function counts(key: string, pair: Pair): boolean {
    const pairs = [...(series.get(key) ?? []), pair].slice(-MAX_PAIRS)
    series.set(key, pairs)
    return pairs.some((_, start) => isSharedCounter(pairs.slice(start)))
  }

  return ({ request, response }, answer, differs) => {
    if (replayNoteIn(answer.headers) === 'write') return 'refused'
    if (!differs || !underRate(Date.now(), PAIRS_PER_SECOND)) return undefined
    const [legacy, candidate] = [textOf(response), textOf(answer)]
    if (answer.status >= 400 && REFUSAL.test(candidate) && !REFUSAL.test(legacy)) return 'refused'
    const moved = answer.status === response.status ? movedNumbers(legacy, candidate) : []
    if (moved.length === 0 || moved.length > MAX_COUNTERS) return undefined
    // A counter belongs to a page, or to one client's visits of it.
    const page = `${request.method} ${request.url} ${hash('sha1', request.body)}`
    const client = `${headerValue(request.headers, 'cookie')} ${headerValue(request.headers, 'authorization')}`
    const isSeen = moved.some(([place, pair]) =>
      [page, page + client].some((owner) => counts(hash('sha1', owner + place), pair)),
    )
    return isSeen ? 'counter' : undefined
  }
}

function textOf(observation: Observation): string {
  return unlessThrown(() => contentOf(observation, LIMITS).bytes.toString('latin1')) ?? ''
}

/** The numbers that stand at the same place in both texts, and differ. */
function movedNumbers(legacy: string, candidate: string): [place: string, pair: Pair][] {
  const theirs = numbersIn(candidate)
  return [...numbersIn(legacy)].flatMap(([place, value]): [string, Pair][] => {
    const other = theirs.get(place) ?? value
    return other === value ? [] : [[place, [value, other]]]
  })
}

/** A number's place is the last letters before it, and how often those came before. */
function numbersIn(text: string): Map<string, number> {
  const numbers = new Map<string, number>()
  const seen = new Map<string, number>()
  for (const { 0: digits, index } of text.matchAll(NUMBER)) {
    const label = text
      .slice(Math.max(0, index - 16), index)
      .replace(/[^a-z]/gi, '')
      .slice(-4)
    const count = seen.get(label) ?? 0
    seen.set(label, count + 1)
    numbers.set(`${label} ${count}`, Number(digits))
  }
  return numbers
}

/**
 * Whether both sides drew from one counter, as in 1, 3, 5 and 2, 4, 6. Together their values go in even steps with no
 * repeat, each replay comes after its original, and legacy has stepped over a value that the candidate took.
 */
function isSharedCounter(pairs: Pair[]): boolean {
  const [first] = pairs
  if (!first || pairs.length < MIN_PAIRS) return false
  const direction = Math.sign(first[1] - first[0])
  const rising = pairs.map(([legacy, candidate]): Pair => [legacy * direction, candidate * direction])
  if (rising.some(([legacy, candidate]) => candidate <= legacy)) return false
  if (Math.min(...rising.map(([, candidate]) => candidate)) > Math.max(...rising.map(([legacy]) => legacy)))
    return false
  const values = rising.flat().sort((a, b) => a - b)
  const steps = new Set(values.slice(1).map((value, i) => value - (values[i] as number)))
  return steps.size === 1 && !steps.has(0)
}
