import { unescape as percentDecoded } from 'node:querystring'
import { contentOf } from '../../body/content.js'
import type { Limits } from '../../body/limits.js'
import type { CapturedRequest } from '../../model/traffic/exchange.js'
import type { Span } from '../../model/writes/prediction.js'
import { entryOf } from '../../runtime/maps.js'
import { HTTP_DATE_SOURCE, TIME_SOURCE, timeOf } from '../shape.js'

const SLACK_MS = 5
const ZONE_STEP_MS = 15 * 60_000
const FURTHEST_ZONE_MS = 14 * 3_600_000
const DAY_MS = 86_400_000
/** How far the database's clock may be from the one that timed the runs. */
const CLOCK_ERROR_MS = 5000
const GIVEN_TIME = new RegExp(
  String.raw`${TIME_SOURCE}|${HTTP_DATE_SOURCE}|\b\d{10,19}\b|\d{4}[-/.]\d\d[-/.]\d\d(?:[T +]\d\d:\d\d(?::\d\d)?)?`,
  'g',
)

/** How much later than a stored time the real one may have been, at least and at most. */
type Precision = [leastMs: number, mostMs: number]
const EXACT: Precision = [0, 0]
const CUT: Precision = [0, 1000]
const ROUNDED: Precision = [-500, 500]
const ABOUT_A_SECOND: Precision = [-1000, 1000]

/** When each side had the request. */
export interface Runs {
  legacy: Span
  candidate: Span
}

/**
 * Whether two times each lie within their own side's run. With `shifted`, they may lie one distance from it, as the
 * default `now() + interval '30 days'` does.
 */
export type RunTimeTest = (legacy: string, candidate: string, shifted?: boolean) => boolean

/** A time that the request holds may be the client's and not the clock's. It gets no shift, and no second's leeway. */
export function runTimeTest(runs: Runs, request: CapturedRequest, limits: Limits): RunTimeTest {
  let given: Map<number, number[]> | undefined

  /** In any zone, and with or without its fraction of a second. */
  function isGiven(ms: number): boolean {
    given ??= timesIn(request, limits)
    const near = [-1000, 0, 1000].flatMap((step) => given?.get(secondInZoneStep(ms + step)) ?? [])
    return near.some((time) => {
      const zone = Math.round((ms - time) / ZONE_STEP_MS) * ZONE_STEP_MS
      return Math.abs(zone) <= FURTHEST_ZONE_MS && Math.abs(ms - time - zone) < (ms % 1000 === 0 ? 1000 : 1)
    })
  }

  return (legacyText, candidateText, shifted = false) => {
    const isTimeOfDay = shifted && /^\d\d:/.test(legacyText)
    const [legacy, candidate] = [legacyText, candidateText].map((text) =>
      timeOf(isTimeOfDay ? `2000-01-01 ${text}` : text),
    )
    if (!legacy || legacy.notation !== candidate?.notation) return false
    const inSeconds = legacy.ms % 1000 === 0 && candidate.ms % 1000 === 0
    const fromClient = isGiven(legacy.ms)
    return (inSeconds ? (fromClient ? [CUT, ROUNDED] : [ABOUT_A_SECOND]) : [EXACT]).some(([early, late]) => {
      // The shifts that would put both times within their runs.
      const least = Math.max(legacy.ms - runs.legacy.to, candidate.ms - runs.candidate.to) + early - SLACK_MS
      const most = Math.min(legacy.ms - runs.legacy.from, candidate.ms - runs.candidate.from) + late + SLACK_MS
      if (least > most) return false
      // An interval of a day or more is a round one. Any other time that far off was not read from a clock.
      if (shifted && !fromClient)
        return isTimeOfDay || Math.abs(least) < DAY_MS || zoneStepFrom(least - CLOCK_ERROR_MS) <= most + CLOCK_ERROR_MS
      // A time without a zone may be by any zone's wall clock, as long as it is the same on both sides.
      const shift = legacy.notation.startsWith('local') ? zoneStepFrom(least) : 0
      return least <= shift && shift <= most && Math.abs(shift) <= FURTHEST_ZONE_MS
    })
  }
}

function zoneStepFrom(ms: number): number {
  return Math.ceil(ms / ZONE_STEP_MS) * ZONE_STEP_MS
}

/** What a change of zone leaves as it is. */
function secondInZoneStep(ms: number): number {
  return Math.floor((ms % ZONE_STEP_MS) / 1000)
}

/** The times that a request holds, by `secondInZoneStep`. */
function timesIn(request: CapturedRequest, limits: Limits): Map<number, number[]> {
  const times = new Map<number, number[]>()
  const text = percentDecoded(`${request.url} ${request.headers.join(' ')} ${contentOf(request, limits).bytes}`)
  for (const written of new Set(text.match(GIVEN_TIME))) {
    const ms = (timeOf(written) ?? timeOf(written.replace('+', ' ')) ?? timeOf(`${written} 00:00`))?.ms
    if (ms !== undefined) entryOf(times, secondInZoneStep(ms), () => []).push(ms)
  }
  return times
}
