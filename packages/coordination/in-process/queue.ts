import { assertRoom, JOB_CONCURRENCY, rateWindow } from '../job-limits.js'

export interface LocalQueue {
  add(payload: Buffer, delayMs: number): void
  /** Adds a worker, and gives the function that removes it and waits for its jobs. */
  work(perSecond: number, run: (payload: Buffer) => Promise<void>): () => Promise<void>
}

interface LocalWorker {
  max: number
  duration: number
  run(payload: Buffer): Promise<void>
  running: Set<Promise<void>>
}

/** Delayed, rate-limited jobs within one thread. Waiting jobs never keep the thread alive. */
export function localQueue(name: string): LocalQueue {
  const due: Buffer[] = []
  const workers = new Set<LocalWorker>()
  let delayed = 0
  let startedLately = 0

  function dispatch(): void {
    for (const worker of workers) {
      while (due.length > 0 && startedLately < worker.max && worker.running.size < JOB_CONCURRENCY) {
        start(worker, due.shift() as Buffer)
      }
    }
  }

  function start(worker: LocalWorker, payload: Buffer): void {
    startedLately++
    setTimeout(() => {
      startedLately--
      dispatch()
    }, worker.duration).unref()
    const done: Promise<void> = Promise.resolve(payload)
      .then(worker.run)
      .catch(() => {})
      .then(() => {
        worker.running.delete(done)
        dispatch()
      })
    worker.running.add(done)
  }

  return {
    add(payload, delayMs) {
      assertRoom(name, delayed + due.length, payload)
      delayed++
      setTimeout(() => {
        delayed--
        due.push(payload)
        dispatch()
      }, delayMs).unref()
    },
    work(perSecond, run) {
      const worker = { ...rateWindow(perSecond), run, running: new Set<Promise<void>>() }
      workers.add(worker)
      dispatch()
      return async () => {
        workers.delete(worker)
        await Promise.all(worker.running)
      }
    },
  }
}
