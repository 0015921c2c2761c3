import { randomUUID } from 'node:crypto'
import type { Coordination } from './coordination.js'

const BEAT_MS = 2000

export interface Peers {
  /** The live members of the group, this one included, as last heard. */
  count(): number
  close(): void
}

/** Joins a group whose members share a rate limit. */
export function countPeers(coordination: Coordination, group: string): Peers {
  const member = randomUUID()
  let count = 1
  async function beat(): Promise<void> {
    count = await coordination.present(group, member, 3 * BEAT_MS).catch(() => count)
  }
  const timer = setInterval(beat, BEAT_MS).unref()
  void beat()
  return { count: () => count, close: () => clearInterval(timer) }
}
