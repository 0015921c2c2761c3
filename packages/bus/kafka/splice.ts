import { randomUUID } from 'node:crypto'
import type { Socket } from 'node:net'
import { crc32c } from '@node-rs/crc32'
import type { OutgoingRecord } from '../bus.js'

// kafkajs copies a record a dozen times as it encodes a request, and sums it in JavaScript, which together cost more than
// all the rest of capturing. So it is given a short placeholder, and the value takes its place on the way to the socket.

/** A produce request ends with its record batch. These are offsets from the start of that batch. */
const SET_LENGTH = -4
const BATCH_LENGTH = 8
const MAGIC = 16
const CHECKSUM = 17
const ATTRIBUTES = 21
const RECORDS = 61

const NO_HEADERS = Buffer.of(0)
const MARK = randomUUID()
const PLACEHOLDER_BYTES = 2 * MARK.length
const waiting = new Map<string, OutgoingRecord>()

/** `send` must produce its message alone and uncompressed, over a socket that `spliceInto` has been given. */
export async function sendSpliced(
  record: OutgoingRecord,
  send: (message: OutgoingRecord) => Promise<unknown>,
): Promise<void> {
  const placeholder = MARK + randomUUID()
  waiting.set(placeholder, record)
  await send({ key: record.key, value: Buffer.from(placeholder) }).finally(() => waiting.delete(placeholder))
}

/** Has a socket to a broker put values in the place of their placeholders. kafkajs writes a whole request at a time. */
export function spliceInto(socket: Socket): void {
  const write = socket.write.bind(socket)
  socket.write = (request: Buffer): boolean => {
    const pieces = request.includes(MARK) ? spliced(request) : [request]
    if (!pieces) return !socket.destroy(new Error('A record could not be encoded. Kafka 0.11 or newer is needed'))
    socket.cork()
    for (const piece of pieces) write(piece)
    socket.uncork()
    return true
  }
}

/** Undefined if the request does not end with a batch of just that record. */
function spliced(request: Buffer): Buffer[] | undefined {
  const valueAt = request.length - NO_HEADERS.length - PLACEHOLDER_BYTES
  const record = waiting.get(request.toString('latin1', valueAt, valueAt + PLACEHOLDER_BYTES))
  if (!record) return undefined
  const { key, value } = record
  const given = recordStart(key, PLACEHOLDER_BYTES)
  const recordAt = valueAt - given.length
  const batch = recordAt - RECORDS
  if (request[batch + MAGIC] !== 2 || !given.equals(request.subarray(recordAt, valueAt))) return undefined

  const start = Buffer.concat([request.subarray(0, recordAt), recordStart(key, value.length)])
  const growth = start.length + value.length + NO_HEADERS.length - request.length
  for (const at of [0, batch + SET_LENGTH, batch + BATCH_LENGTH]) start.writeInt32BE(start.readInt32BE(at) + growth, at)
  const checksum = crc32c(NO_HEADERS, crc32c(value, crc32c(start.subarray(batch + ATTRIBUTES))))
  start.writeUInt32BE(checksum, batch + CHECKSUM)
  return [start, value, NO_HEADERS]
}

/** A batch's first record up to its value: its length, three fields that are zero, its key, and the value's length. */
function recordStart(key: string, valueBytes: number): Buffer {
  const keyBytes = Buffer.from(key)
  const fields = [0, 0, 0, ...varint(keyBytes.length), ...keyBytes, ...varint(valueBytes)]
  return Buffer.from([...varint(fields.length + valueBytes + NO_HEADERS.length), ...fields])
}

/** A number that is not negative, in zigzag form: doubled, then seven bits to a byte from the lowest. */
function varint(number: number): number[] {
  const bytes: number[] = []
  let rest = 2 * number
  for (; rest >= 0x80; rest >>>= 7) bytes.push((rest & 0x7f) | 0x80)
  return [...bytes, rest]
}
