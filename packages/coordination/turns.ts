/** A write whose end is never noted, because its gateway died, counts as under way for this long. */
export const LONGEST_WRITE_MS = 60_000
/** How far back a verifier can ask about other writes. */
export const WRITE_MEMORY_MS = 10 * 60_000

/**
 * The write lock, and a record of when writes reached legacy, verified or not. Times are by one clock, that of the
 * coordination. Calls reject quickly while its server is away.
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
