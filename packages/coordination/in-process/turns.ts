import { BroadcastChannel } from 'node:worker_threads'
import { type Turns, WRITE_MEMORY_MS } from '../turns.js'

type Message = { kind: 'release'; id: string } | { kind: 'begun'; at: number }

/** Monotonic, and the same on every thread. */
const clock = (): number => Number(process.hrtime.bigint() / 1000n) / 1000

/**
 * Turns within one process, which has one gateway. Only that gateway's instance takes turns and notes writes; any
 * instance of the same `name`, on any thread, can release a turn and ask when writes began.
 */
export function localTurns(name: string): Turns {
  const channel = new BroadcastChannel(`understudy turns ${name}`)
  const ending = new Map<string, number>()
  let begun: number[] = []
  let turn = { id: '', until: 0 }

  function receive(message: Message): void {
    if (message.kind === 'begun') begun.push(message.at)
    else if (turn.id === message.id) turn.until = 0
  }
  function send(message: Message): void {
    channel.postMessage(message)
    receive(message)
  }
  channel.onmessage = (event) => receive((event as { data: Message }).data)

  const sweeper = setInterval(() => {
    const forgotten = clock() - WRITE_MEMORY_MS
    begun = begun.filter((at) => at > forgotten)
    for (const [id, at] of ending) if (at < forgotten) ending.delete(id)
  }, WRITE_MEMORY_MS / 10)

  return {
    async take(id, ttlMs) {
      const now = clock()
      if (turn.id !== id && now < turn.until) return undefined
      turn = { id, until: now + ttlMs }
      return now
    },
    release: async (id) => send({ kind: 'release', id }),
    async note(id, endsInMs) {
      if (!ending.has(id)) send({ kind: 'begun', at: clock() })
      ending.set(id, clock() + endsInMs)
    },
    async othersSince(id, since) {
      // Turns follow one another, so what ended before this one began will not be asked about again.
      for (const [other, at] of ending) if (at <= since) ending.delete(other)
      return { now: clock(), overlapped: ending.size > Number(ending.has(id)) }
    },
    nextWriteAfter: async (at) => begun[begun.findLastIndex((each) => each <= at) + 1],
    close() {
      clearInterval(sweeper)
      channel.close()
    },
  }
}
