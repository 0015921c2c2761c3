import pLimit from 'p-limit'
import type { Allowance } from '../../packages/replay/client.js'
import type { Captured } from './intake.js'

const MIB = 2 ** 20
/** For the exchanges under way, each with an answer of legacy's size. */
export const MAX_RUNNING_BYTES = 32 * MIB
export const MAX_WAITING_BYTES = 16 * MIB
/** How far an answer may outgrow legacy's before it must take turns with others that do. */
const SLACK_BYTES = MIB / 2
const EXCHANGE_BYTES = 2048
/** One API may hold this many times what is left free: three quarters if it is alone, and never all. */
const SHARE = 3
const PATIENCE_MS = 1000
const TICK_MS = 100

export interface Work {
  /** It never rejects. */
  run(captured: Captured, allowance: Allowance): Promise<void>
  /** Called instead of `run` if there is no time or room to wait. */
  shed(captured: Captured): void
}

export interface Scheduler {
  /** Starts an exchange, sets it aside for later or sheds it. False means none of these: ask again after a `change`. */
  take(captured: Captured, work: Work): boolean
  /** Resolves when something has finished, or a little time has passed. For one caller at a time. */
  change(): Promise<void>
  idle(): Promise<void>
  stats(): { inFlight: number; waitingBytes: number }
}

/** In the order they started. */
type Running = Set<{ since: number }>

interface ApiQueue {
  running: Running
  bytes: number
  waiting: { captured: Captured; work: Work; since: number }[]
}

/**
 * Shares `width` places and a fixed amount of memory among APIs. While all is quick, an API that has its share holds up the bus,
 * which is the cheapest place to wait. Once something hangs, exchanges wait aside, so that other APIs' can pass them.
 */
export function createScheduler(width: number, timeoutMs: number): Scheduler {
  const queues = new Map<string, ApiQueue>()
  const backedUp = new Set<ApiQueue>()
  const patienceMs = Math.min(PATIENCE_MS, timeoutMs / 4)
  const all: Running = new Set()
  let runningBytes = 0
  let waitingBytes = 0
  const outgrowing = pLimit(1)
  let wake: (() => void) | undefined
  let tick: NodeJS.Timeout | undefined

  function fits(queue: ApiQueue, captured: Captured): boolean {
    const free = width - all.size
    const freeBytes = MAX_RUNNING_BYTES - runningBytes
    const bytes = runningSize(captured)
    // A small exchange is bounded by `width`, and need not wait for large ones to make room.
    const isSmall = bytes <= MAX_RUNNING_BYTES / width / 4
    if (queue.running.size === 0)
      return free > 0 && (isSmall || bytes <= freeBytes || runningBytes <= MAX_RUNNING_BYTES / 4)
    return queue.running.size < SHARE * (free - 1) && (isSmall || queue.bytes + bytes <= SHARE * (freeBytes - bytes))
  }

  async function start(queue: ApiQueue, captured: Captured, work: Work): Promise<void> {
    const bytes = runningSize(captured)
    const running = { since: Date.now() }
    queue.running.add(running)
    queue.bytes += bytes
    runningBytes += bytes
    all.add(running)
    const done: Promise<void> = work.run(captured, {
      bytes: captured.exchange.response.body.length + SLACK_BYTES,
      more: () => new Promise((granted) => void outgrowing(() => Promise.all([granted(), done]))),
    })
    await done
    queue.running.delete(running)
    queue.bytes -= bytes
    runningBytes -= bytes
    all.delete(running)
    if (backedUp.size > 0) advance()
    wake?.()
  }

  function advance(): void {
    const now = Date.now()
    for (const queue of [...backedUp]) {
      for (let [next] = queue.waiting; next; [next] = queue.waiting) {
        // Verdicts are recorded in order, so one that waits long holds back all after it.
        const overdue = now - next.since > timeoutMs
        if (!overdue && !fits(queue, next.captured)) break
        queue.waiting.shift()
        waitingBytes -= sizeOf(next.captured)
        if (overdue) next.work.shed(next.captured)
        else void start(queue, next.captured, next.work)
        // To the back, so that APIs take turns.
        backedUp.delete(queue)
        if (queue.waiting.length > 0) backedUp.add(queue)
      }
    }
  }

  function change(): Promise<void> {
    tick ??= setTimeout(() => wake?.(), TICK_MS)
    tick.refresh()
    return new Promise((resolve) => {
      wake = resolve
    })
  }

  return {
    change,
    take(captured, work) {
      let queue = queues.get(captured.api.id)
      if (!queue) {
        queue = { running: new Set(), bytes: 0, waiting: [] }
        queues.set(captured.api.id, queue)
      }
      if (queue.waiting.length === 0 && fits(queue, captured)) {
        void start(queue, captured, work)
        return true
      }
      const now = Date.now()
      if (oldestMs(all, now) <= patienceMs) return false
      const bytes = sizeOf(captured)
      if (waitingBytes + bytes <= MAX_WAITING_BYTES) {
        waitingBytes += bytes
        queue.waiting.push({ captured: detached(captured), work, since: now })
        backedUp.add(queue)
        return true
      }
      if (oldestMs(queue.running, now) <= timeoutMs / 2) return false
      work.shed(captured)
      return true
    },
    async idle() {
      while (all.size > 0) await change()
    },
    stats: () => ({ inFlight: all.size, waitingBytes }),
  }
}

function oldestMs(running: Running, now: number): number {
  for (const { since } of running) return now - since
  return 0
}

function sizeOf(captured: Captured): number {
  const { request, response } = captured.exchange
  const { response: answer, sealedPrediction } = captured.kind === 'write' ? captured.rehearsal : {}
  return (
    EXCHANGE_BYTES +
    request.body.length +
    response.body.length +
    (answer?.body.length ?? 0) +
    (sealedPrediction?.length ?? 0)
  )
}

function runningSize(captured: Captured): number {
  return sizeOf(captured) + captured.exchange.response.body.length
}

/** A body is a view of its batch, and would keep all of that in memory. */
function detached(captured: Captured): Captured {
  const { request, response, ...rest } = captured.exchange
  const own = (view: Buffer): Buffer => (2 * view.length > view.buffer.byteLength ? view : Buffer.from(view))
  const exchange = {
    ...rest,
    request: { ...request, body: own(request.body) },
    response: { ...response, body: own(response.body) },
  }
  return { ...captured, exchange }
}
