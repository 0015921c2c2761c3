/**
 * What processes share besides exchanges. Opening it never waits for a server. While the server is away, calls
 * reject quickly and nothing queues up; they work again by themselves when it is back. Whatever leaves the process is sealed.
 */
export interface Coordination {
  /** Makes `value` the current one of `topic`, unless one with a higher version is there, and tells every watcher. */
  broadcast<T extends Versioned>(topic: string, value: T): Promise<void>
  /** Calls `listener` with the current value, then with each newer one, including any sent during an outage. */
  watch<T extends Versioned>(topic: string, listener: (value: T) => void): void
  /** Says that `member` is alive for the next `ttlMs`, and gives the number of live members of `group`. */
  present(group: string, member: string, ttlMs: number): Promise<number>
  /** Adds a job that one worker runs after `delayMs`, at most once. It may be lost. */
  enqueue(queue: string, payload: Buffer, delayMs: number): Promise<void>
  /** Runs the jobs of `queue`. All its workers together start at most `perSecond` jobs a second. */
  work(queue: string, limits: { perSecond: number }, run: (payload: Buffer) => Promise<void>): void
  /**
   * Replaces the cron times of `queue`. At each time, one process's `run` is called. A call may be lost or doubled,
   * so `run` must check what is due. Call it now and then, since a restarted Redis forgets.
   */
  schedule(queue: string, times: CronTime[], run: () => Promise<void>): Promise<void>
  ready(): boolean
  /** Waits for running jobs, but not for a server that is away. */
  close(): Promise<void>
}

export interface CronTime {
  cron: string
  zone: string
}

export interface Versioned {
  version: number
}
