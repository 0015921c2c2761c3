import { promisify } from 'node:util'
import { brotliDecompress } from 'node:zlib'
import { compress, compressSync, uncompress } from 'snappy'
import { UnreadableError } from '../../runtime/unreadable.js'
import type { Keys } from '../../secret/keys.js'
import { sealInBackground, unseal } from '../../secret/seal.js'
import { type Batch, readBatch } from './batch.js'

const MAGIC = 0x55
const SAMPLES = 4
const SAMPLE_BYTES = 4096

/** A record's second byte says how its batch was packed before it was sealed. Brotli is only read. */
const FORMAT = { brotli: 1, snappy: 2, plain: 3 }
const UNPACK: Record<number, (packed: Buffer) => Promise<Buffer>> = {
  [FORMAT.brotli]: (packed) => promisify(brotliDecompress)(packed, { chunkSize: 512 * 1024 }),
  [FORMAT.snappy]: (packed) => uncompress(packed) as Promise<Buffer>,
  [FORMAT.plain]: async (packed) => packed,
}

/** A record is the byte `U`, its format, then a batch, packed and sealed. Both are done off the calling thread. */
export async function sealBatch(keys: Keys, batch: Buffer): Promise<Buffer> {
  const format = isCompressible(batch) ? FORMAT.snappy : FORMAT.plain
  const packed = format === FORMAT.snappy ? await compress(batch) : batch
  return Buffer.concat([Buffer.of(MAGIC, format), ...(await sealInBackground(keys, `batch ${format}`, packed))])
}

/** Opens what `sealBatch` made. Throws an `UnreadableError` if it cannot. */
export async function openRecord(keys: Keys, record: Buffer): Promise<Batch> {
  const [magic, format = 0] = record
  const unpack = UNPACK[format]
  if (magic !== MAGIC) throw new UnreadableError('not written by an Understudy gateway')
  if (!unpack) throw new UnreadableError('written in an unknown format version; upgrade the verifiers')
  const packed = unseal(keys, `batch ${format}`, record.subarray(2))
  if (!packed) throw new UnreadableError('damaged, or sealed with another UNDERSTUDY_SECRET')
  return readBatch(await unpack(packed))
}

/** Samples tell gzipped bodies, images and archives alike, whatever their headers say. */
function isCompressible(batch: Buffer): boolean {
  if (batch.length < 4 * SAMPLES * SAMPLE_BYTES) return true
  const starts = Array.from({ length: SAMPLES }, (_, i) => Math.floor(((i + 0.5) * batch.length) / SAMPLES))
  const sample = Buffer.concat(starts.map((start) => batch.subarray(start, start + SAMPLE_BYTES)))
  return compressSync(sample).length < 0.85 * sample.length
}
