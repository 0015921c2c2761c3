import { setTimeout as sleep } from 'node:timers/promises'
import type { Outcome } from '../../../packages/model/verdicts/outcome.js'
import { withDeadline } from '../../../packages/runtime/deadline.js'
import { type Log, outageLog } from '../../../packages/runtime/log.js'
import type { Store } from '../../../packages/store/store.js'
import type { Entry } from '../../../packages/store/verdicts/record.js'
import { createBatchWriter } from './batch-writer.js'

const SHORTEST_WAIT_MS = 150
const LONGEST_WAIT_MS = 2000
/** A transaction rewrites some rows for each of its APIs, however few its verdicts. This caps that at 40 APIs a second. */
const WAIT_PER_API_MS = 25
/**
 * A backlog goes in by parts, so that a store with little room or time still makes headway. Bare verdicts do not count
 * toward this: they are summed first, so the more of them a transaction has, the less each one costs.
 */
const TRANSACTION_BYTES = 4 * 2 ** 20
const RETRY_MS = 500
const MAX_HELD_BYTES = 64 * 2 ** 20
const OUTCOME_BYTES = 400
const DRAIN_MS = 10_000

/** Collects the outcomes of one bus record while its exchanges are being verified. */
export interface PendingRecord {
  /** Adds an outcome. `counted` runs once the store holds it, and not if it turns out to be a repeat. */
  add(outcome: Outcome, counted?: () => void): void
  /** Says that one more outcome is on its way; `done` says that it was added. */
  expect(): void
  done(): void
}

export interface VerdictQueue {
  /** Opens a record that expects one `done`. `recorded` runs once the store holds it or has found it a repeat. */
  open(entry: Omit<Entry, 'outcomes'>, recorded?: () => void): PendingRecord
  /** Resolves when little enough is waiting for the store. */
  room(): Promise<void>
  stats(): { unrecordedBytes: number; recording: boolean }
  /** Stops making callers wait for room. */
  beginClosing(): void
  /** Gives the store a few seconds to take what is left. */
  close(): Promise<void>
}

interface Queued extends Entry {
  waiting: number
  bytes: number
  counted: (() => void)[]
  recorded?: () => void
}

/** Writes finished records to the store in the order they were opened, many in one transaction. */
export function createVerdictQueue(store: Store, log: Log): VerdictQueue {
  const queue: Queued[] = []
  let heldBytes = 0
  let writing: Promise<void> | undefined
  let giveUpAt = Number.POSITIVE_INFINITY
  let nextWriteAt = 0
  const outage = outageLog(log, 'Recording verdicts')
  const write = createBatchWriter<Queued>(store, log)

  function forget(written: Queued[], fresh: Queued[]): void {
    queue.splice(0, written.length)
    for (const { bytes, recorded } of written) {
      heldBytes -= bytes
      recorded?.()
    }
    for (const { counted } of fresh) for (const run of counted) run()
  }

  /** Gives the number of APIs that it wrote for. */
  async function writeFinished(): Promise<number> {
    const unfinished = queue.findIndex(({ waiting }) => waiting > 0)
    const finished = unfinished < 0 ? queue.slice() : queue.slice(0, unfinished)
    const apis = new Set<string>()
    let part: Queued[] = []
    let bytes = 0
    for (const queued of finished) {
      for (const { api } of queued.outcomes) apis.add(api.id)
      part.push(queued)
      bytes += queued.bytes - OUTCOME_BYTES * queued.outcomes.length
      if (bytes < TRANSACTION_BYTES && queued !== finished.at(-1)) continue
      await write(part, forget)
      part = []
      bytes = 0
    }
    return apis.size
  }

  async function writeUntilEmpty(): Promise<void> {
    while (queue.length > 0 && Date.now() < giveUpAt) {
      await sleep(Math.min(Math.max(nextWriteAt - Date.now(), SHORTEST_WAIT_MS), LONGEST_WAIT_MS))
      const started = Date.now()
      let waitMs = RETRY_MS
      try {
        waitMs = WAIT_PER_API_MS * (await writeFinished())
        outage.recovered()
      } catch (error) {
        // PostgreSQL's messages can quote a value; its codes cannot.
        outage.failed((error as NodeJS.ErrnoException).code ?? error)
      }
      // A busy store is asked less often, for more at a time.
      nextWriteAt = Date.now() + Math.max(waitMs, 3 * (Date.now() - started))
    }
    writing = undefined
  }

  return {
    open(entry, recorded) {
      const queued: Queued = { ...entry, outcomes: [], waiting: 1, bytes: OUTCOME_BYTES, counted: [], recorded }
      queue.push(queued)
      heldBytes += queued.bytes
      if (Date.now() < giveUpAt) writing ??= writeUntilEmpty()
      return {
        add(outcome, counted) {
          const bytes = sizeOf(outcome)
          queued.outcomes.push(outcome)
          queued.bytes += bytes
          heldBytes += bytes
          if (counted) queued.counted.push(counted)
        },
        expect: () => void queued.waiting++,
        done: () => void queued.waiting--,
      }
    },
    async room() {
      while (heldBytes > MAX_HELD_BYTES && giveUpAt === Number.POSITIVE_INFINITY) await sleep(50)
    },
    stats: () => ({ unrecordedBytes: heldBytes, recording: !outage.failing() }),
    beginClosing() {
      giveUpAt = Number.MAX_SAFE_INTEGER
    },
    async close() {
      giveUpAt = Date.now() + DRAIN_MS
      if (writing) await withDeadline(DRAIN_MS, 'The store', writing).catch(() => {})
      if (queue.length > 0) log.error({ records: queue.length }, 'Stopping with verdicts that the store did not take')
    },
  }
}

function sizeOf({ sightings = [], example, sample }: Outcome): number {
  const bodies = example ? [example.content.request, example.content.legacy, example.content.candidate] : []
  if (sample) bodies.push(sample.request, sample.legacy)
  return OUTCOME_BYTES * (1 + sightings.length) + bodies.reduce((sum, { body }) => sum + body.length, 0)
}
