// V8 collects the whole heap for every 64 MB of new buffers, which costs more than all else about a large body.

import { entryOf } from './maps.js'

/** A shorter buffer is not worth keeping. */
export const MIN_POOLED_BYTES = 16 * 1024
const MAX_SPARE_BYTES = 48 * 2 ** 20

/** By size, which is a power of two. */
const spare = new Map<number, ArrayBufferLike[]>()
const lent = new WeakSet<ArrayBufferLike>()
let spareBytes = 0

/** A buffer that may hold old bytes. One that is never returned is collected like any other. */
export function borrowBuffer(length: number): Buffer {
  if (length < MIN_POOLED_BYTES) return Buffer.allocUnsafe(length)
  const size = 2 ** Math.ceil(Math.log2(length))
  const kept = spare.get(size)?.pop()
  if (kept) spareBytes -= size
  const memory = kept ?? Buffer.allocUnsafeSlow(size).buffer
  lent.add(memory)
  return Buffer.from(memory, 0, length)
}

/** Takes a borrowed buffer back, or any view of one. Nothing may use it afterwards. It ignores other buffers. */
export function returnBuffer({ buffer: memory }: Buffer): void {
  if (!lent.delete(memory)) return
  // Starting afresh also drops the sizes that are no longer asked for.
  if (spareBytes + memory.byteLength > MAX_SPARE_BYTES) {
    spare.clear()
    spareBytes = 0
  }
  entryOf(spare, memory.byteLength, () => []).push(memory)
  spareBytes += memory.byteLength
}
