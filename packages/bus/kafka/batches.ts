import { randomUUID } from 'node:crypto'
import { createRequire } from 'node:module'
import { MAX_DECODED_BYTES, TooLarge } from '../../body/limits.js'
import { DECOMPRESSORS } from './codecs.js'

/** The header that says why a record is only a stand-in. No producer can guess its name. */
export const UNREADABLE_HEADER = randomUUID()

// A record batch's header, which lies just before its compressed records.
const HEADER_BYTES = 61
const MAGIC = 16
const LAST_OFFSET_DELTA = 23
const COUNT = 57
const MAX_STAND_INS = 100_000

/** How much each fetch has inflated to so far, by the memory that holds the broker's answer. */
const inflated = new WeakMap<ArrayBufferLike, number>()

/**
 * Decompresses a batch for kafkajs. If that throws, kafkajs fetches the same batch for ever, so one that cannot be read
 * becomes an empty stand-in for each of its records.
 */
export async function openBatch(codec: keyof typeof DECOMPRESSORS, data: Buffer): Promise<Buffer> {
  const before = inflated.get(data.buffer) ?? 0
  // kafkajs takes this for the cut-off end of a fetch, and asks for the rest later.
  if (before >= MAX_DECODED_BYTES) throw Object.assign(new Error('enough'), { name: 'KafkaJSPartialMessageError' })
  try {
    const records = await DECOMPRESSORS[codec](data)
    inflated.set(data.buffer, before + records.length)
    return records
  } catch (error) {
    // A decompressor that is not installed is no fault of the batch's.
    if (/MODULE_NOT_FOUND|DLOPEN/.test((error as NodeJS.ErrnoException).code ?? '') || (error as Error).cause)
      throw error
    inflated.set(data.buffer, MAX_DECODED_BYTES)
    const fault = error instanceof TooLarge ? `inflates to over ${MAX_DECODED_BYTES / 2 ** 20} MiB` : 'is damaged'
    return standIns(data, `in a ${codec.toLowerCase()} batch that ${fault}`)
  }
}

function standIns(data: Buffer, cause: string): Buffer {
  const header = Buffer.from(data.buffer, data.byteOffset - HEADER_BYTES, HEADER_BYTES)
  const count = header.readInt32BE(COUNT)
  if (header[MAGIC] !== 2 || count > MAX_STAND_INS) throw new Error(`Records are ${cause}`)
  const encode = createRequire(import.meta.url)('kafkajs/src/protocol/recordBatch/record/v0/index.js')
  const first = header.readInt32BE(LAST_OFFSET_DELTA) - count + 1
  const headers = { [UNREADABLE_HEADER]: cause }
  return Buffer.concat(
    Array.from({ length: count }, (_, i) => encode({ offsetDelta: first + i, key: null, value: null, headers }).buffer),
  )
}
