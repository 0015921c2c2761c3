/** A write whose end is never noted, because its gateway died, counts as under way for this long. */
export const LONGEST_WRITE_MS = 60_000
/** How far back a verifier can ask about other writes. */
export const WRITE_MEMORY_MS = 10 * 60_000

/**
 * Writes are verified one at a time, and a write's turn is its hold on a lock that all gateways share. This also records
 * when every write reached legacy. All times are by Redis's clock, if it is used. Calls reject quickly while it is away.
 */
export interface Turns {
  /** Takes the lock for `ttlMs`, or sets what is left of it if `id` holds it. Gives the time, or undefined if it is taken. */
  take(id: string, ttlMs: number): Promise<number | undefined>
  /** Does nothing unless `id` holds the lock. */
  release(id: string): Promise<void>
  /** Notes that a write is on its way to legacy, or that it will be over in `endsInMs`. */
  note(id: string, endsInMs: number): Promise<void>
  /** Gives the time, and whether a write other than `id` has been under way since `since`. */
  othersSince(id: string, since: number): Promise<{ now: number; overlapped: boolean }>
  /** When the first write after `at` began, if one has. */
  nextWriteAfter(at: number): Promise<number | undefined>
  close(): void
}
