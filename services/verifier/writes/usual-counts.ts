import { LRUCache } from 'lru-cache'
import type { Counted } from '../../../packages/journal/consistent-view.js'

const MAX_KINDS = 5000
const MAX_COUNTS = 100
const MIN_WRITES = 10

/** One write without the journal, by the server's count of writes. */
export interface CountedWrite extends Counted {
  /** Names the API, and the way that the request took through it. */
  kind: string
  /** How far legacy is expected to move the count while nothing is known of it: as far as the candidate would have. */
  own: number
}

/** Learns how far legacy moves the server's count for each kind of write. A greater move shows another writer. */
export interface UsualCounts {
  observe(write: CountedWrite): void
  /** Notes that the count went on moving after a write, although no request had come. */
  observeUnprompted(write: CountedWrite): void
  showsOthers(write: CountedWrite): boolean
}

export function usualCounts(): UsualCounts {
  const kinds = new LRUCache<string, { writes: number; crowded: number; byCount: Map<number, number> }>({
    max: MAX_KINDS,
    memoMethod: () => ({ writes: 0, crowded: 0, byCount: new Map() }),
  })

  function limitOf({ kind, own }: CountedWrite): number {
    const { writes, crowded, byCount } = kinds.memo(kind)
    const [usual, times] = [...byCount].sort(([, a], [, b]) => b - a)[0] ?? [own, 0]
    if (times < MIN_WRITES || times < writes / 2) return own
    // A steady job adds to every count. It gives itself away by writing at other times too.
    return usual <= own || (times >= 0.9 * writes && crowded < writes / 20) ? usual : own
  }

  return {
    observe({ kind, during, since }) {
      const seen = kinds.memo(kind)
      seen.writes++
      if (during > 0) seen.crowded++
      const times = seen.byCount.get(since) ?? 0
      if (times > 0 || seen.byCount.size < MAX_COUNTS) seen.byCount.set(since, times + 1)
    },
    observeUnprompted: ({ kind }) => void kinds.memo(kind).crowded++,
    showsOthers: (write) => write.during > 0 || write.since > limitOf(write),
  }
}
