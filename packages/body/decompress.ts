import { brotliDecompressSync, gunzipSync, inflateRawSync, inflateSync, type Zlib } from 'node:zlib'
import { Decompress } from 'fzstd'
import { checkSize, FULL_LIMITS, type Limits, MAX_DECODED_BYTES, TooLarge } from './limits.js'

const ZSTD_MAGIC = 0xfd2fb528

/** Undoes a `Content-Encoding`. Undefined if it is unknown, or the bytes are damaged or have anything left over. */
export function decompress(body: Buffer, encodings: string, limits: Limits = FULL_LIMITS): Buffer | undefined {
  checkSize(body.length, limits)
  try {
    return body.length === 0 || encodings === ''
      ? body
      : encodings
          .toLowerCase()
          .split(',')
          .reduceRight((bytes, name) => undo(bytes, name, limits.bytes), body)
  } catch (error) {
    if (error instanceof TooLarge || (error as { code?: string }).code === 'ERR_BUFFER_TOO_LARGE')
      throw new limits.error()
    return undefined
  }
}

function undo(bytes: Buffer, encoding: string, maxBytes: number): Buffer {
  switch (encoding.trim()) {
    case '':
    case 'identity':
      return bytes
    case 'gzip':
    case 'x-gzip':
      return whole(gunzipSync, bytes, maxBytes)
    case 'deflate':
      // Some servers leave out the zlib wrapper (RFC 9110 §8.4.1.2).
      return whole(((bytes[0] as number) & 0x0f) === 8 ? inflateSync : inflateRawSync, bytes, maxBytes)
    case 'br':
      return whole(brotliDecompressSync, bytes, maxBytes)
    case 'zstd':
      return unzstd(bytes, maxBytes)
    default:
      throw new Error('unknown encoding')
  }
}

/** zlib stops without complaint at the end of a stream, so what it consumed is checked. */
function whole(inflate: (bytes: Buffer, options: object) => unknown, bytes: Buffer, maxBytes: number): Buffer {
  const options = { info: true, maxOutputLength: maxBytes }
  const { buffer, engine } = inflate(bytes, options) as { buffer: Buffer; engine: Zlib }
  if (engine.bytesWritten !== bytes.length) throw new Error('bytes after the end')
  return buffer
}

function unzstd(bytes: Buffer, maxBytes: number): Buffer {
  const chunks: Uint8Array[] = []
  let size = 0
  for (let start = 0; start < bytes.length; ) {
    const end = zstdFrameEnd(bytes, start)
    new Decompress((chunk) => {
      size += chunk.length
      if (size > maxBytes) throw new TooLarge()
      chunks.push(chunk)
    }).push(bytes.subarray(start, end), true)
    start = end
  }
  return Buffer.concat(chunks)
}

/** Walks a frame (RFC 8878 §3.1.1), because the decoder allocates whatever window its header asks for. */
function zstdFrameEnd(bytes: Buffer, start: number): number {
  if (bytes.readUInt32LE(start) !== ZSTD_MAGIC) throw new Error('not a frame')
  const flags = bytes.readUInt8(start + 4)
  const singleSegment = (flags >> 5) & 1
  const sizeAt = start + 6 - singleSegment + ((1 << (flags & 3)) >> 1)
  const sizeBytes = flags >> 6 ? 1 << (flags >> 6) : singleSegment
  const declared = bytes.subarray(sizeAt, sizeAt + sizeBytes).reduceRight((size, byte) => size * 256 + byte, 0)
  const window = singleSegment ? 0 : 2 ** (10 + (bytes.readUInt8(start + 5) >> 3))
  if (Math.max(declared, window) > MAX_DECODED_BYTES) throw new TooLarge()
  let end = sizeAt + sizeBytes
  for (let block = 0; !(block & 1); end += 3 + ((block & 6) === 2 ? 1 : block >> 3)) block = bytes.readUIntLE(end, 3)
  end += flags & 4
  if (end > bytes.length) throw new Error('cut short')
  return end
}
