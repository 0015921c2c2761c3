import type { Value } from '../body/value.js'

export const UUID_SOURCE = '[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}'
/** A time as it stands inside a text. */
export const TIME_SOURCE = String.raw`\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d(?::?\d\d)?)?`
const UUID = new RegExp(`^${UUID_SOURCE}$`)
const NIL_UUID = /^[0-]+$/
const ISO_TIME =
  /^(\d{4})([-/.]?)(\d\d)\2(\d\d)[T ]?([01]\d|2[0-3]):?([0-5]\d)(?::?([0-5]\d|60)(?:[.,](\d{1,9}))?)? ?(Z|([+-])([01]\d):?([0-5]\d)?)?$/i
export const HTTP_DATE_SOURCE = String.raw`[A-Z][a-z]{2}, \d\d [A-Z][a-z]{2} \d{4} \d\d:\d\d:\d\d GMT`
const HTTP_DATE = new RegExp(`^${HTTP_DATE_SOURCE}$`)
/** Seconds, milliseconds, microseconds or nanoseconds, from September 2001 to the year 2096. */
const EPOCH = /^([1-3]\d{9})((?:\d{3}){0,3})(\.\d+)?$/

/** The nil UUID is what an unset field looks like, so it does not count. */
export function isUuid(value: Value): boolean {
  return typeof value === 'string' && UUID.test(value) && !NIL_UUID.test(value)
}

export interface Time {
  ms: number
  /** Times in different notations would need different parsers, so they are never equal. */
  notation: string
}

/** A real date and time of day. One without a zone is read as UTC. */
export function timeOf(text: string): Time | undefined {
  const iso = ISO_TIME.exec(text)
  if (iso) {
    const [, year, separator, month, day, hour, minute, second = 0, fraction = 0, zone, sign, hours = 0, minutes = 0] =
      iso
    const date = Date.UTC(Number(year), Number(month) - 1, Number(day))
    // The zero times of Unix, Go and .NET stand for a value that was never set.
    if (new Date(date).getUTCMonth() !== Number(month) - 1 || Number(year) <= 1970) return undefined
    const offset = (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes))
    const seconds = (Number(hour) * 60 + Number(minute) - offset) * 60 + Number(`${second}.${fraction}`)
    return { ms: date + Math.round(seconds * 1000), notation: `${zone ? 'zoned' : 'local'}${separator}` }
  }
  const [, seconds, finer, fraction = ''] = EPOCH.exec(text) ?? []
  if (finer !== undefined) {
    return {
      ms: Math.round(Number(`${seconds}.${finer}${fraction.slice(1)}`) * 1000),
      notation: `epoch${finer.length}`,
    }
  }
  const ms = HTTP_DATE.test(text) ? Date.parse(text) : Number.NaN
  return ms > 0 ? { ms, notation: 'http' } : undefined
}

/** Whether a key is data, such as an account number or an address, and not the name of a field. */
export function isIdLike(key: string): boolean {
  return /^[\d[]|\d{4}|[^@]@|^[\da-f]{8}-|^[\da-f]{16,}$/i.test(key) && !key.startsWith('@')
}

/** What a rule needs to know of a value that fits it. */
export interface Shape {
  /** The part that may not vary. */
  gist?: string
  /** Of a time. Its `ms` are missing if it is masked. */
  notation?: string
  ms?: number
  /** Of a JWT: its first time, and its signed text if one key always gives that text one signature. */
  issuedMs?: number
  signed?: string
}
