export const MAX_DECODED_BYTES = 32 * 1024 * 1024
export const MAX_DEPTH = 256
/** Differences are kept for this many places, so that a flood at one place cannot crowd out another. */
export const MAX_PLACES = 100
export const MAX_PER_PLACE = 10

/** A body is past a limit, so nothing can be said about its content. */
export class TooLarge extends Error {}

/** Lower limits, for work that has somewhere else to go if a body is past them. */
export interface Budget {
  /** Of one body, decoded. */
  bytes: number
  depth: number
}

const FULL: Budget = { bytes: MAX_DECODED_BYTES, depth: MAX_DEPTH }
let budget = FULL
let overdrawn = false

/** What the synchronous `work` gives, or undefined if it had to open a body that is past `lower`. */
export function withinBudget<T>(lower: Budget, work: () => T): T | undefined {
  budget = lower
  overdrawn = false
  try {
    const result = work()
    // The work may have caught the error, and made do without the body.
    return overdrawn ? undefined : result
  } catch (error) {
    if (overdrawn) return undefined
    throw error
  } finally {
    budget = FULL
  }
}

export function decodedLimit(): number {
  return budget.bytes
}

/** Stops the work on a body that is past the limit in force. */
export function refuse(): never {
  overdrawn = true
  throw new TooLarge()
}

export function checkSize(bytes: number): void {
  if (bytes > budget.bytes) refuse()
}

export function checkDepth(depth: number): void {
  if (depth > budget.depth) refuse()
}
