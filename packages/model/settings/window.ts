import { z } from 'zod'
import { entryOf } from '../../runtime/maps.js'
import { unlessThrown } from '../../runtime/unless-thrown.js'

const DAY_NAMES = ['monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday', 'sunday']
const DAYS = ['mon', 'tue', 'wed', 'thu', 'fri', 'sat', 'sun'] as const
const TIME_HINT = 'must be a time of day on the 24-hour clock, such as "09:00"'

const timeSchema = z.string(TIME_HINT).regex(/^(([01]?\d|2[0-3]):[0-5]\d|24:00)$/, TIME_HINT)

const daySchema = z
  .string()
  .overwrite((day) => {
    const typed = day.toLowerCase()
    return typed.length >= 3 && DAY_NAMES.some((name) => name.startsWith(typed)) ? typed.slice(0, 3) : day
  })
  .pipe(z.enum(DAYS))

export const zoneSchema = z.string().refine(isZone, 'must be an IANA time zone, such as Asia/Seoul or UTC')

export const windowSchema = z
  .strictObject({ from: timeSchema, to: timeSchema, zone: zoneSchema, days: z.array(daySchema).min(1).optional() })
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

function minuteOfDay(time: string): number {
  const [hours, minutes] = time.split(':')
  return Number(hours) * 60 + Number(minutes)
}

function isZone(zone: string): boolean {
  return unlessThrown(() => clockOf(zone)) !== undefined
}
