import { Fields, type Frame, frame, HEADER_BYTES, int16, typeOf } from '../../../packages/database/postgres/frames.js'

/** The server's answer to one statement. */
export interface Result {
  /** Only in the answer to a description. */
  parameters?: Frame
  /** Absent if the statement returns no rows. */
  columns?: Frame
  rows: Frame[]
  notices: Frame[]
  /** The command tag. Absent for an empty statement. */
  tag?: string
}

/** What follows a column's name in a RowDescription. Its last two bytes are the format. */
const COLUMN_FACT_BYTES = 18

/** A result with no rows. */
export function tagged(tag?: string): Result {
  return { rows: [], notices: [], tag }
}

export function resultOf(frames: Frame[]): Result {
  const result = tagged()
  for (const each of frames) {
    const type = typeOf(each)
    if (type === 'D') result.rows.push(each)
    else if (type === 'T') result.columns = each
    else if (type === 't') result.parameters = each
    else if (type === 'N') result.notices.push(each)
    else if (type === 'C') result.tag = each.toString('latin1', HEADER_BYTES, each.length - 1)
  }
  return result
}

export function textOf(row: Frame): (string | null)[] {
  const fields = new Fields(row)
  return fields.list(() => fields.value()?.toString() ?? null)
}

/** The protocol gives no format (all text), one for all, or one for each. */
export function formatAt(formats: number[], position: number): number {
  return formats[formats.length > 1 ? position : 0] ?? 0
}

/** A copy of a RowDescription, with the formats that the client asked for. */
export function withFormats(columns: Frame, formats: number[]): Frame {
  const copy = Buffer.from(columns)
  const fields = new Fields(copy)
  let position = 0
  fields.list(() => {
    fields.string()
    fields.bytes(COLUMN_FACT_BYTES).writeUInt16BE(formatAt(formats, position++), COLUMN_FACT_BYTES - 2)
  })
  return copy
}

/** Takes the last column out of a RowDescription or a DataRow. */
export function withoutLastColumn(message: Frame): Frame {
  const type = typeOf(message)
  const fields = new Fields(message)
  const kept = fields.int16() - 1
  for (let i = 0; i < kept; i++) {
    if (type === 'D') fields.value()
    else {
      fields.string()
      fields.bytes(COLUMN_FACT_BYTES)
    }
  }
  return frame(type, int16(kept), message.subarray(HEADER_BYTES + 2, fields.at))
}
