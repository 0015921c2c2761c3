import { setTimeout as sleep } from 'node:timers/promises'
import { Agent, request } from 'undici'
import { expect, vi } from 'vitest'
import { startSystem } from '../harness/system.js'

const CLIENTS = 4
const PACE_MS = 40

export const numberOf = (url: string) => Number(url.split('/').at(-1))
const isPlanted = (url: string) => numberOf(url) % 10 === 0
export const legacyAnswer = ({ url }) => ({ url })
/** Every tenth answer differs, so that findings and examples go through each fault too. */
export const candidateAnswer = ({ url }) => ({ url: isPlanted(url) ? 'wrong' : url })

export async function startSystems() {
  const [legacy, candidate] = await Promise.all([startSystem(legacyAnswer), startSystem(candidateAnswer)])
  // A replay must not meet a closing connection because this process was busy.
  for (const { server } of [legacy, candidate]) server.keepAliveTimeout = 600_000
  return { legacy, candidate, urls: { legacy: legacy.url, candidate: candidate.url } }
}

/** Clients that keep asking for `prefix/N`, wherever `gateway` points, and check every answer. */
export function startLoad(gateway: () => string, prefix: string) {
  const dispatcher = new Agent({ headersTimeout: 60_000 })
  const failures: string[] = []
  const open = new Set<Promise<unknown>>()
  let running = true
  let sent = 0

  async function ask(url: string) {
    const { statusCode, body } = await request(gateway() + url, { dispatcher })
    expect([statusCode, await body.json()]).toEqual([200, { url }])
  }

  const clients = Array.from({ length: CLIENTS }, async () => {
    while (running) {
      const call = ask(`${prefix}/${++sent}`).catch((error) => failures.push(String(error)))
      open.add(call)
      await call
      open.delete(call)
      await sleep(PACE_MS)
    }
  })

  return {
    sent: () => sent,
    /** Waits until the requests now under way have ended. */
    turnOver: () => Promise.all(open),
    /** Waits until `count` more requests have been sent. */
    more(count = 50) {
      const enough = sent + count
      return vi.waitUntil(() => sent > enough, 30_000)
    },
    /** Gives what the books must say if nothing was lost. */
    async stop() {
      running = false
      await Promise.all(clients)
      await dispatcher.destroy()
      const mismatch = Math.floor(sent / 10)
      return { sent, failures, counts: { match: sent - mismatch, mismatch } }
    },
  }
}
export type Load = ReturnType<typeof startLoad>
