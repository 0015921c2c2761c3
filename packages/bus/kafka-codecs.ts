// Java clients and brokers cut snappy data into blocks, each after its length, behind this 16-byte header.
const XERIAL_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1')
const XERIAL_HEADER_BYTES = 16

/** The codecs that kafkajs lacks, by the name it gives them. Each loads when a topic first needs it. */
export const DECOMPRESSORS = {
  async Snappy(data: Buffer): Promise<Buffer> {
    const { uncompress } = await import('snappy')
    return Buffer.concat((await Promise.all(snappyBlocks(data).map((block) => uncompress(block)))) as Buffer[])
  },
  async LZ4(data: Buffer): Promise<Buffer> {
    return (await import('lz4-napi')).decompressFrame(data)
  },
  async ZSTD(data: Buffer): Promise<Buffer> {
    return Buffer.from((await import('fzstd')).decompress(data))
  },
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
