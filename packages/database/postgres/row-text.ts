import type { ColumnFacts, Row } from '../../model/writes/row-change.js'

/** The settings that decide how values are printed. Both sides' rows are read under the same ones. */
export const PRINT_SETTINGS = [
  "TimeZone = 'UTC'",
  "DateStyle = 'ISO, YMD'",
  "IntervalStyle = 'postgres'",
  'extra_float_digits = 1',
  "bytea_output = 'hex'",
  "lc_monetary = 'C'",
]
export const PIN_PRINT_SETTINGS = PRINT_SETTINGS.map((setting) => `SET LOCAL ${setting}`).join('; ')

/** The database's clock, in milliseconds since the epoch. */
export const CLOCK = "(pg_catalog.date_part('epoch', pg_catalog.clock_timestamp()) * 1000)"

export function quoteName(name: string): string {
  return `"${name.replaceAll('"', '""')}"`
}

/** Reads a row as `record_out` prints it: `(1,"a ""b""",)`. Undefined if it does not have these columns. */
export function parseRow(text: string, columns: ColumnFacts[]): Row | undefined {
  const entries: [string, string | null][] = []
  let at = 1
  for (const { name } of columns) {
    if (at >= text.length) return undefined
    let end: number
    if (text[at] === '"') {
      end = text.indexOf('"', at + 1)
      while (text[end + 1] === '"') end = text.indexOf('"', end + 2)
      entries.push([name, text.slice(at + 1, end++).replace(/(["\\])\1/g, '$1')])
    } else {
      end = text.indexOf(',', at)
      if (end < 0) end = text.length - 1
      entries.push([name, end === at ? null : text.slice(at, end)])
    }
    at = end + 1
  }
  return at === text.length || text === '()' ? Object.fromEntries(entries) : undefined
}
