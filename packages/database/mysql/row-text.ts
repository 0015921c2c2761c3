import type { ColumnFacts, Row, RowChange, TableFacts } from '../../model/writes/row-change.js'
import { netChanges } from '../net-changes.js'

const BYTES = /binary$|blob$|^(geom|point|linestring|polygon|multi|vector)/
const NUMBER = /int$|^(decimal|float|double|year|bit)$/

/** When the running statement began, in microseconds since the epoch. */
export const CLOCK = "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))"

/** The settings under which rows are selected by the text of their keys. */
export const PIN_SESSION = `SET time_zone = '+00:00', sql_mode = '', sql_select_limit = DEFAULT, timestamp = DEFAULT,
  character_set_results = utf8mb4`

export function micros(ms: number): number {
  return Math.round(ms * 1000)
}

export function quoteName(name: string): string {
  return `\`${name.replaceAll('`', '``')}\``
}

/** In hexadecimal, which means the same in any SQL mode and character set. */
export function quoteText(text: string): string {
  return `_utf8mb4 X'${Buffer.from(text).toString('hex')}'`
}

/** Gives a value as exact text, whatever the session's settings. */
export function textOf({ type }: ColumnFacts, value: string): string {
  let exact = value
  if (BYTES.test(type)) exact = `CONCAT('0x', HEX(${value}))`
  else if (type === 'timestamp')
    exact = `CONCAT(TIMESTAMP'1970-01-01 00:00:00' + INTERVAL UNIX_TIMESTAMP(${value}) SECOND, '+00')`
  else if (type === 'bit') exact = `${value} + 0`
  // A FLOAT prints only six digits.
  else if (type === 'float') exact = `${value} + 0e0`
  return `CONVERT(${exact} USING utf8mb4)`
}

/** Gives a value as text that `literalOf` turns back, for use in the same session. */
export function localTextOf(column: ColumnFacts, value: string): string {
  if (BYTES.test(column.type)) return textOf(column, `CAST(${value} AS BINARY)`)
  return textOf({ ...column, type: column.type.replace('timestamp', 'datetime') }, value)
}

/** The literal for what `textOf` gave. That of a timestamp needs a session in UTC. */
export function literalOf({ type }: ColumnFacts, text: string | null): string {
  if (text === null) return 'NULL'
  if (BYTES.test(type)) return `X'${text.slice(2)}'`
  // A number in quotes would be compared as a double.
  if (NUMBER.test(type) && /^-?\d+(\.\d+)?(e-?\d+)?$/.test(text)) return text
  return quoteText(type === 'timestamp' ? text.replace('+00', '') : text)
}

/** The CONCAT keeps MariaDB from nesting the text of a JSON column, and so from losing its spelling. */
export function arrayOf(texts: string[]): string {
  return `JSON_ARRAY(${texts.map((text) => `CONCAT(${text}, '')`).join(', ')})`
}

/** Gives columns of the row `alias` as a JSON array of text. `assigned` has expressions that stand in for some. */
export function imageOf(columns: ColumnFacts[], alias: string, assigned?: Map<string, string>): string {
  return arrayOf(columns.map((each) => textOf(each, assigned?.get(each.name) ?? `${alias}.${quoteName(each.name)}`)))
}

/** Reads what `imageOf` gave. Undefined if it does not have these columns. */
export function parseRow(image: string, columns: ColumnFacts[]): Row | undefined {
  const values: (string | null)[] = JSON.parse(image)
  if (values.length !== columns.length) return undefined
  return Object.fromEntries(columns.map(({ name }, i) => [name, values[i] ?? null]))
}

/** The net changes between two results of a SELECT of whole rows. */
export function changesBetween(table: TableFacts, before: string[], after: string[]): RowChange[] {
  const parse = (rows: string[]): Row[] => rows.map((image) => parseRow(image, table.columns) as Row)
  return netChanges({ table, removed: parse(before), added: parse(after) })
}
