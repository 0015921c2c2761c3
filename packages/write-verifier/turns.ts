// A queue can run one request's work in the async context of another, so requests of different kinds take turns.
import { EventEmitter, once } from 'node:events'
import pLimit from 'p-limit'

/** The most that a client's write, or its rehearsal, waits for replayed reads to end. */
export const READS_WAIT_MS = 200
/** The most that a replayed read waits for a moment without clients' writes. */
const WRITES_WAIT_MS = 1000

type Overlapped = () => void

/** The requests of one kind that are under way. */
function underWay(): {
  /** Gives the function to call at the request's end. */
  begin(overlapped?: Overlapped): () => void
  isIdle(): boolean
  /** Waits for all to end. Gives those that did not, and forgets them, so that a stream is waited for only once. */
  drain(patienceMs: number): Promise<Overlapped[]>
} {
  const requests = new Set<{ overlapped?: Overlapped }>()
  const events = new EventEmitter().setMaxListeners(0)
  return {
    begin(overlapped) {
      const request = { overlapped }
      requests.add(request)
      return () => {
        if (requests.delete(request) && requests.size === 0) events.emit('idle')
      }
    },
    isIdle: () => requests.size === 0,
    async drain(patienceMs) {
      if (requests.size === 0) return []
      const awaited = [...requests]
      const signal = AbortSignal.timeout(Math.max(0, Math.floor(patienceMs)))
      await once(events, 'idle', { signal }).catch(() => {})
      const left = awaited.filter((request) => requests.delete(request))
      if (requests.size === 0) events.emit('idle')
      return left.flatMap(({ overlapped }) => overlapped ?? [])
    },
  }
}

export const reads = underWay()
export const writes = underWay()
const rehearsals = pLimit(1)
let lastRehearsal: Promise<unknown> = Promise.resolve()

/** Runs a rehearsal after the earlier ones, and after waiting `patienceMs` at most for the reads under way. */
export function alone<T>(patienceMs: number, rehearse: () => Promise<T>): Promise<T> {
  const result = rehearsals(async () => {
    for (const overlapped of await reads.drain(patienceMs)) overlapped()
    return rehearse()
  })
  lastRehearsal = result.catch(() => {})
  return result
}

/** Resolves when no client's write is under way, and no rehearsal runs or waits. */
export async function turnOfRead(): Promise<void> {
  await writes.drain(WRITES_WAIT_MS)
  for (let awaited: unknown; awaited !== lastRehearsal; ) {
    awaited = lastRehearsal
    await awaited
  }
}
