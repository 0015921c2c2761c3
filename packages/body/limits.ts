export const MAX_DECODED_BYTES = 32 * 1024 * 1024
export const MAX_DEPTH = 256

/** A body is past a limit, so nothing can be said about its content. */
export class TooLarge extends Error {}

/** How much of a body may be opened. */
export interface Limits {
  /** The size of one body, once it is decompressed. */
  bytes: number
  depth: number
  /** Thrown past a limit. Comparing and masking handle `TooLarge`, and let any other error reach their caller. */
  error: new () => Error
}

export const FULL_LIMITS: Limits = { bytes: MAX_DECODED_BYTES, depth: MAX_DEPTH, error: TooLarge }

export function checkSize(bytes: number, limits: Limits = FULL_LIMITS): void {
  if (bytes > limits.bytes) throw new limits.error()
}

export function checkDepth(depth: number, limits: Limits): void {
  if (depth > limits.depth) throw new limits.error()
}
