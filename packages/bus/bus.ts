/** Where a record stands in a durable log. */
export interface Position {
  /** Names the topic and partition. */
  stream: string
  offset: number
  /** The record's own timestamp. It tells a topic that was made anew from a record that is delivered again. */
  at: number
}

export interface Delivery {
  /** `sealed` is a gateway's batch; `plain` is one JSON exchange from a team's own topic. */
  format: 'sealed' | 'plain'
  value: Buffer
  /** Why the bus could not get at the record's bytes. `value` is then empty. */
  unreadable?: string
  /** Absent on the in-process bus, which never delivers twice. */
  position?: Position
  /** Says that this record, and all before it in its stream, is recorded and need not be delivered again. */
  acknowledge(): void
}

export interface OutgoingRecord {
  /** Records with the same key reach the same stream, unless a broker is down. */
  key: string
  value: Buffer
}

/** The bus will never take this record, however often it is sent. */
export class RecordTooLargeError extends Error {
  override name = 'RecordTooLargeError'
}

export interface Publisher {
  /**
   * Resolves once the bus holds the record, and otherwise rejects within a bounded time; the record may have
   * arrived all the same. The caller sends it again. Several calls may be in flight. The in-process bus holds
   * nothing itself, so there a call lasts as long as `accept` does.
   */
  publish(record: OutgoingRecord): Promise<void>
  close(): Promise<void>
}

export interface Subscription {
  /** Whether the bus is reachable and this subscriber has joined. */
  ready(): boolean
  /** Stops delivering, and resolves when no call of `accept` is running. Acknowledgements still count after it. */
  stop(): Promise<void>
  close(): Promise<void>
}

/**
 * Starts delivering records to `accept`, one call at a time and in order within a stream. The next waits for the
 * promise, which is the only back-pressure. It returns at once, and keeps trying while the bus is away.
 * A record that `accept` rejects comes again: Kafka repeats it, and in process its `publish` rejects.
 */
export type Subscribe = (accept: (delivery: Delivery) => Promise<void>) => Subscription
