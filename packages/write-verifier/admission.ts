import type { IncomingMessage } from 'node:http'
import { withDeadline } from '../coordination/deadline.js'
import type { Refusal } from '../secret/rehearsal-reply.js'
import { MAX_REHEARSAL_BYTES, openRehearsalRequest, type RehearsalOrder } from '../secret/rehearsal-request.js'
import { REDIS_WAIT_MS, type Theatre } from './rehearse.js'

/** Gives a function that reads a rehearsal request, and lets it in if it is genuine, in time and new. */
export function admission({
  keys,
  predictions,
}: Theatre): (request: IncomingMessage) => Promise<RehearsalOrder | Refusal> {
  const expiries = new Map<string, number>()
  return async (request) => {
    const chunks: Buffer[] = []
    let size = 0
    for await (const chunk of request.iterator({ destroyOnReturn: false })) {
      size += chunk.length
      if (size > MAX_REHEARSAL_BYTES) return 'too-large'
      chunks.push(chunk)
    }
    const order = openRehearsalRequest(keys, Buffer.concat(chunks))
    if (!order) return 'wrong-secret'
    const now = Date.now()
    if (order.expires <= now) return 'expired'
    for (const [id, expires] of expiries) {
      if (expires > now) break
      expiries.delete(id)
    }
    if (expiries.has(order.id)) return 'reused'
    expiries.set(order.id, order.expires)
    // While Redis is away, only this process's own memory stands against a second use, which would commit nothing.
    const claimed =
      !predictions || (await withDeadline(REDIS_WAIT_MS, 'Redis', predictions.claim(order.id)).catch(() => true))
    return claimed ? order : 'reused'
  }
}
