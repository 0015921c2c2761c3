import pLimit from 'p-limit'

const COMMIT_DELAY_MS = 250

export interface Commit {
  partition: number
  /** The next offset to read. */
  offset: string
}

/** A consumer's assignment of partitions, from one rebalance to the next. */
export interface Membership {
  /** Aborted once the partitions may be someone else's. Acknowledgements then count for nothing. */
  ended: AbortSignal
  owns(partition: number): boolean
  /** Notes a delivery, and gives its `acknowledge`. */
  track(partition: number, offset: number): () => void
  /** Commits what is acknowledged without the usual delay. It never rejects. */
  flush(): Promise<void>
  end(): void
}

interface Progress {
  delivered: number
  acknowledged: number
  committed: number
}

/** Tracks the offsets of `partitions`, and commits the acknowledged ones shortly afterwards. */
export function membership(partitions: number[], commit: (offsets: Commit[]) => Promise<void>): Membership {
  const ending = new AbortController()
  const progress = new Map<number, Progress>()
  let timer: NodeJS.Timeout | undefined
  // An older commit must not land after a newer one.
  const oneAtATime = pLimit(1)

  async function commitAcknowledged(): Promise<void> {
    timer = undefined
    const due = [...progress]
      .filter(([, each]) => each.acknowledged > each.committed)
      .map(([partition, each]) => ({ partition, each, offset: each.acknowledged }))
    if (ending.signal.aborted || due.length === 0) return
    try {
      await commit(due.map(({ partition, offset }) => ({ partition, offset: String(offset + 1) })))
      for (const { each, offset } of due) each.committed = offset
    } catch {
      schedule()
    }
  }

  function flush(): Promise<void> {
    clearTimeout(timer)
    return oneAtATime(commitAcknowledged)
  }

  function schedule(): void {
    if (!ending.signal.aborted) timer ??= setTimeout(flush, COMMIT_DELAY_MS)
  }

  return {
    ended: ending.signal,
    owns: (partition) => !ending.signal.aborted && partitions.includes(partition),
    track(partition, offset) {
      const known = progress.get(partition)
      // Offsets go back only when the log was cut or made anew, and then earlier acknowledgements mean nothing.
      const each = known && known.delivered <= offset ? known : { delivered: offset, acknowledged: -1, committed: -1 }
      each.delivered = offset
      progress.set(partition, each)
      return () => {
        each.acknowledged = Math.max(each.acknowledged, offset)
        schedule()
      }
    },
    flush,
    end() {
      clearTimeout(timer)
      ending.abort()
    },
  }
}
