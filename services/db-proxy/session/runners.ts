import { frame } from '../../../packages/database/postgres/frames.js'
import type { StatementRunner } from '../../../packages/rehearsal/dialect.js'
import { type Binding, bindFrame, EXECUTE, parseFrame, SYNC } from '../wire/backend.js'
import { formatAt, type Result, resultOf, tagged, textOf, withoutLastColumn } from '../wire/results.js'
import type { Channel } from './route.js'

const DESCRIBE_PORTAL = frame('D', 'P')
/** Unspecified, int8, int2, int4, text, varchar and uuid. */
const KEY_TYPES = [0, 20, 21, 23, 25, 1043, 2950]

/**
 * Runs a client's statement. It is always the server's unnamed one, so the names that clients give theirs cannot
 * collide, and in the extended protocol, so the server itself refuses a second statement in the text.
 */
export function statementRunner(channel: Channel, binding: Binding): StatementRunner<Result> {
  const execute = async (sql: string, bound: Binding): Promise<Result> =>
    resultOf(await channel.ask(parseFrame(sql, bound.types), bindFrame(bound), DESCRIBE_PORTAL, EXECUTE, SYNC))
  const { types, formats, values, resultFormats } = binding
  return {
    async send(sql, hidden) {
      // The hidden column is text, which reads the same in either format.
      const widened =
        hidden && resultFormats.length > 1 ? { ...binding, resultFormats: [...resultFormats, 0] } : binding
      const result = await execute(sql, widened)
      const { columns, rows, tag = '' } = result
      const rowCount = tag.startsWith('SELECT') ? 0 : Number(/ (\d+)$/.exec(tag)?.[1] ?? 0)
      if (!hidden) return { result, rowCount, hidden: [] }
      const shown =
        hidden === 'last'
          ? { columns: columns && withoutLastColumn(columns), rows: rows.map(withoutLastColumn) }
          : { columns: undefined, rows: [] }
      return { result: { ...result, ...shown }, rowCount, hidden: rows.map((row) => textOf(row).at(-1) as string) }
    },
    async probe(sql, positions) {
      const { rows } = await execute(sql, {
        types: positions.map((position) => types[position] ?? 0),
        formats: positions.map((position) => formatAt(formats, position)),
        values: positions.map((position) => values[position] ?? null),
        resultFormats: [],
      })
      return rows.map(textOf)
    },
    parameter(position) {
      const value = values[position]
      if (!value) return undefined
      return formatAt(formats, position) === 0 ? [value.toString()] : readingsOf(value, types[position] ?? 0)
    },
    answer: tagged,
  }
}

/** A client need not say what type a binary parameter has, so it is read as text, as a UUID and as an integer. */
function readingsOf(value: Buffer, type: number): string[] | undefined {
  if (!KEY_TYPES.includes(type) || value.length === 0) return undefined
  const hex = value.toString('hex')
  const integer = value.length <= 8 ? [String(BigInt.asIntN(8 * value.length, BigInt(`0x${hex}`)))] : []
  return [value.toString(), ...(value.length === 16 ? [hex] : integer)]
}

/** A runner that does `work` in place of sending a statement, so that the work is queued like a read. */
export function customRunner(work: () => Promise<Result>): StatementRunner<Result> {
  return {
    send: async () => ({ result: await work(), rowCount: 0, hidden: [] }),
    probe: async () => [],
    parameter: () => undefined,
    answer: tagged,
  }
}
