const MAX_WAITING_JOBS = 1000
const MAX_WAITING_BYTES = 64 * 2 ** 20

/** How many jobs one worker runs at once. */
export const JOB_CONCURRENCY = 32

/** Throws unless `payload` may join `waiting` jobs. The larger a job, the shorter the queue that it may join. */
export function assertRoom(queue: string, waiting: number, payload: Buffer): void {
  if (waiting >= MAX_WAITING_JOBS || (waiting + 1) * payload.length > MAX_WAITING_BYTES) {
    throw new Error(`The job queue "${queue}" is full`)
  }
}

/** A rate as a whole number of jobs per period, so that rates below one a second work too. */
export function rateWindow(perSecond: number): { max: number; duration: number } {
  const max = Math.max(1, Math.floor(perSecond))
  return { max, duration: Math.ceil(1000 / Math.min(1, perSecond)) }
}
