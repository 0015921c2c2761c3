import type { IncomingMessage } from 'node:http'
import type { Refusal } from '../rehearsal/protocol/reply.js'
import { MAX_REHEARSAL_BYTES, openRehearsalRequest, type RehearsalCommand } from '../rehearsal/protocol/request.js'
import { withDeadline } from '../runtime/deadline.js'
import { singleUse } from '../secret/single-use.js'
import { type Library, REDIS_WAIT_MS } from './rehearse.js'

/** Gives a function that reads a rehearsal request, and lets it in if it is genuine, in time and new. */
export function admission(library: Library): (request: IncomingMessage) => Promise<RehearsalCommand | Refusal> {
  const { keys, predictions } = library
  const whyRefused = singleUse()
  return async (request) => {
    const chunks: Buffer[] = []
    let size = 0
    for await (const chunk of request.iterator({ destroyOnReturn: false })) {
      size += chunk.length
      if (size > MAX_REHEARSAL_BYTES) return 'too-large'
      chunks.push(chunk)
    }
    const command = openRehearsalRequest(keys, Buffer.concat(chunks))
    if (!command) return 'wrong-secret'
    const refusal = whyRefused(command)
    if (refusal) return refusal
    // While Redis is down, only this process's memory detects a second use. A second use would commit nothing.
    const claimed =
      !predictions || (await withDeadline(REDIS_WAIT_MS, 'Redis', predictions.claim(command.id)).catch(() => true))
    return claimed ? command : 'reused'
  }
}
