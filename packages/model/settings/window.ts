import { z } from 'zod'
import { entryOf } from '../../runtime/maps.js'
import { unlessThrown } from '../../runtime/unless-thrown.js'

const DAY_NAMES = ['monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday', 'sunday']
const DAYS = ['mon', 'tue', 'wed', 'thu', 'fri', 'sat', 'sun'] as const
const TIME_HINT = 'must be a time of day on the 24-hour clock, such as "09:00"'

const DAYS_HINT = 'must be days such as [mon, wed] or Mon-Fri'
const WINDOW_HINT = 'must be written as { from: "09:00", to: "18:00", zone: Europe/London, days: Mon-Fri }'

/** Node reads some abbreviations as zones that few would mean (BST as Dhaka), and others without daylight saving. */
const ZONES_BY_ABBREVIATION: [abbreviations: RegExp, meant: string][] = [
  [/^BST$/i, 'Europe/London'],
  [/^IST$/i, 'Asia/Kolkata, Europe/Dublin or Asia/Jerusalem'],
  [/^E[SD]?T$/i, 'America/New_York'],
  [/^C[SD]?T$/i, 'America/Chicago or Asia/Shanghai'],
  [/^M[SD]?T$/i, 'America/Denver or America/Phoenix'],
  [/^P[SD]?T$/i, 'America/Los_Angeles'],
  [/^A[SD]T$/i, 'America/Halifax or Asia/Riyadh'],
  [/^AE[SD]T$/i, 'Australia/Sydney'],
  [/^CEST$/i, 'Europe/Berlin'],
  [/^KST$/i, 'Asia/Seoul'],
  [/^ACT$/i, 'Australia/Sydney or America/Rio_Branco'],
  [/^ART$/i, 'America/Buenos_Aires'],
  [/^ECT$/i, 'Europe/Paris or America/Guayaquil'],
  [/^NST$/i, 'America/St_Johns'],
  [/^SST$/i, 'Asia/Singapore or Pacific/Pago_Pago'],
]

const timeSchema = z.string(TIME_HINT).regex(/^(([01]?\d|2[0-3]):[0-5]\d|24:00)$/, TIME_HINT)

const daysSchema = z.preprocess(
  (typed) => [typed].flat().flatMap((each) => (typeof each === 'string' ? each.split(',').flatMap(daysIn) : [each])),
  z.array(z.enum(DAYS, DAYS_HINT)).min(1),
)

export const zoneSchema = z.string().superRefine((zone, context) => {
  const meant = ZONES_BY_ABBREVIATION.find(([abbreviations]) => abbreviations.test(zone))?.[1]
  const message = meant
    ? `must be an IANA time zone, such as ${meant}: the abbreviation ${zone} does not say which clock to follow`
    : 'must be an IANA time zone, such as Asia/Seoul or UTC'
  if (meant || !isZone(zone)) context.addIssue({ code: 'custom', message })
})

export const windowSchema = z
  .strictObject(
    { from: timeSchema, to: timeSchema, zone: zoneSchema, days: daysSchema.optional() },
    { error: ({ code }) => (code === 'invalid_type' ? WINDOW_HINT : undefined) },
  )
  .refine(({ from, to }) => minuteOfDay(from) !== minuteOfDay(to), {
    path: ['to'],
    message: 'must differ from "from"; a whole day is "00:00" to "24:00"',
  })
export type Window = z.infer<typeof windowSchema>

/**
 * Tells whether an instant is inside the window, by the wall clock of its zone: from `from` up to but
 * not including `to`. A window that crosses midnight belongs to the day on which it opens.
 */
export function windowTest(window: Window): (at: number) => boolean {
  const from = minuteOfDay(window.from)
  const to = minuteOfDay(window.to)
  const days = new Set((window.days ?? DAYS).map((day) => DAYS.indexOf(day)))
  let knownMinute = Number.NaN
  let open = false
  return (at) => {
    const epochMinute = Math.floor(at / 60_000)
    if (epochMinute === knownMinute) return open
    const { day, minute } = wallClock(window.zone, at)
    knownMinute = epochMinute
    if (from < to) open = days.has(day) && minute >= from && minute < to
    else open = (days.has(day) && minute >= from) || (days.has((day + 6) % 7) && minute < to)
    return open
  }
}

const clocks = new Map<string, Intl.DateTimeFormat>()

function clockOf(timeZone: string): Intl.DateTimeFormat {
  const options = { timeZone, weekday: 'long', hour: 'numeric', minute: 'numeric', hourCycle: 'h23' } as const
  return entryOf(clocks, timeZone, () => new Intl.DateTimeFormat('en-US', options))
}

function wallClock(zone: string, at: number): { day: number; minute: number } {
  const parts = clockOf(zone).formatToParts(at)
  const part = (name: string): string => parts.find(({ type }) => type === name)?.value ?? ''
  return { day: DAY_NAMES.indexOf(part('weekday').toLowerCase()), minute: +part('hour') * 60 + +part('minute') }
}

/** The days that `Monday` or `Fri-Mon` stands for. Any other text is given back, to be refused. */
function daysIn(typed: string): string[] {
  const ends = typed.toLowerCase().split(/[-–]| to /)
  const [first = -1, last = first] = ends.map((end) =>
    DAY_NAMES.findIndex((name) => end.trim().length >= 3 && name.startsWith(end.trim())),
  )
  if (first < 0 || last < 0 || ends.length > 2) return [typed]
  return [...DAYS, ...DAYS].slice(first, (last < first ? last + 7 : last) + 1)
}

function minuteOfDay(time: string): number {
  const [hours, minutes] = time.split(':')
  return Number(hours) * 60 + Number(minutes)
}

function isZone(zone: string): boolean {
  return unlessThrown(() => clockOf(zone)) !== undefined
}
