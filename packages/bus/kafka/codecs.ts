import { decompress } from '../../body/decompress.js'
import { checkSize } from '../../body/limits.js'

// Java clients and brokers cut snappy data into blocks, each after its length, behind this 16-byte header.
const XERIAL_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1')
const XERIAL_HEADER_BYTES = 16
const LZ4_MAGIC = 0x184d2204

/**
 * By the name that kafkajs gives them. Each throws `TooLarge` rather than inflate to more than a body may. Native code
 * loads when a topic first needs it.
 */
export const DECOMPRESSORS = {
  GZIP: async (data: Buffer): Promise<Buffer> => undo(data, 'gzip'),
  ZSTD: async (data: Buffer): Promise<Buffer> => undo(data, 'zstd'),
  async Snappy(data: Buffer): Promise<Buffer> {
    const { uncompress } = await import('snappy')
    const blocks = snappyBlocks(data)
    checkSize(blocks.reduce((sum, block) => sum + snappyLength(block), 0))
    return Buffer.concat((await Promise.all(blocks.map((block) => uncompress(block)))) as Buffer[])
  },
  /** Goes through a frame block by block, since the library sets no limit on a whole one. Kafka's are independent. */
  async LZ4(data: Buffer): Promise<Buffer> {
    const { uncompress } = await import('lz4-napi')
    if (data.readUInt32LE(0) !== LZ4_MAGIC) throw new Error('not a frame')
    const flags = data.readUInt8(4)
    const capacity = Buffer.alloc(4)
    capacity.writeUInt32LE(2 ** (8 + 2 * ((data.readUInt8(5) >> 4) & 7)))
    const blocks: Buffer[] = []
    let size = 0
    for (let at = 7 + (flags & 8); data.readUInt32LE(at) !== 0; ) {
      const stored = data.subarray(at + 4, at + 4 + (data.readUInt32LE(at) & 0x7fffffff))
      const block = data.readInt32LE(at) < 0 ? stored : await uncompress(Buffer.concat([capacity, stored]))
      size += block.length
      checkSize(size)
      blocks.push(block)
      at += 4 + stored.length + (flags & 16 ? 4 : 0)
    }
    return Buffer.concat(blocks)
  },
}

function undo(data: Buffer, encoding: string): Buffer {
  const bytes = decompress(data, encoding)
  if (!bytes) throw new Error('damaged')
  return bytes
}

function snappyBlocks(data: Buffer): Buffer[] {
  if (!data.subarray(0, XERIAL_MAGIC.length).equals(XERIAL_MAGIC)) return [data]
  const blocks: Buffer[] = []
  for (let at = XERIAL_HEADER_BYTES; at < data.length; ) {
    const end = at + 4 + data.readUInt32BE(at)
    blocks.push(data.subarray(at + 4, end))
    at = end
  }
  return blocks
}

/** A block begins with its plain length, seven bits to a byte. */
function snappyLength(block: Buffer): number {
  const end = block.findIndex((byte) => byte < 0x80) + 1
  return block.subarray(0, end).reduceRight((length, byte) => length * 128 + (byte & 0x7f), 0)
}
