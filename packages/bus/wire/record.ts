import { promisify } from 'node:util'
import { brotliCompress, brotliDecompress, constants } from 'node:zlib'
import { UnreadableError } from '../../runtime/unreadable.js'
import type { Keys } from '../../secret/keys.js'
import { seal, unseal } from '../../secret/seal.js'
import { type Batch, readBatch } from './batch.js'

const MAGIC = 0x55
const VERSION = 1
const PURPOSE = `batch ${VERSION}`
const compress = promisify(brotliCompress)
const decompress = promisify(brotliDecompress)

/** A record is the byte `U`, the format version, then a batch, compressed and sealed. */
export async function sealBatch(keys: Keys, batch: Buffer): Promise<Buffer> {
  // Brotli's lowest quality is about three times as fast as deflate's, and Node 20 has no zstd.
  const packed = await compress(batch, {
    chunkSize: Math.max(1024, batch.length >> 2),
    params: { [constants.BROTLI_PARAM_QUALITY]: 0, [constants.BROTLI_PARAM_SIZE_HINT]: batch.length },
  })
  return Buffer.concat([Buffer.of(MAGIC, VERSION), seal(keys, PURPOSE, packed)])
}

/** Opens what `sealBatch` made. Throws an `UnreadableError` if it cannot. */
export async function openRecord(keys: Keys, record: Buffer): Promise<Batch> {
  if (record[0] !== MAGIC) throw new UnreadableError('not written by an Understudy gateway')
  if (record[1] !== VERSION) throw new UnreadableError('written in an unknown format version; upgrade the verifiers')
  const packed = unseal(keys, PURPOSE, record.subarray(2))
  if (!packed) throw new UnreadableError('damaged, or sealed with another UNDERSTUDY_SECRET')
  return readBatch(await decompress(packed, { chunkSize: 512 * 1024 }))
}
