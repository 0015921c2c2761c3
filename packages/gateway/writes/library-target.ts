import { setTimeout as sleep } from 'node:timers/promises'
import type { Origin } from '../../model/traffic/origin.js'
import { readRehearsalReply } from '../../rehearsal/protocol/reply.js'
import { rehearsalRequest } from '../../rehearsal/protocol/request.js'
import { createClient } from '../../replay/client.js'
import type { Keys } from '../../secret/keys.js'
import { failureOf } from './failure.js'
import type { RehearsalTarget } from './target.js'

/** For the answer to travel, after the candidate's own deadline. */
const GRACE_MS = 100
/** A database notices within this time that a candidate has died, and rolls back. */
const ROLLBACK_MS = 25

/** A candidate that has the write-verifier library. */
export function libraryTarget(candidate: Origin, keys: Keys, budgetMs: number): RehearsalTarget {
  const client = createClient(candidate, budgetMs + GRACE_MS)
  return {
    candidate,
    async rehearse(request, options) {
      const url = candidate.basePath + request.url
      const { id, headers, ...command } = rehearsalRequest(keys, { ...request, url }, options)
      const askedAt = performance.now()
      const answer = await client.ask({ ...command, headers: Object.entries(headers).flat() })
      if (answer === 'unreachable') await sleep(ROLLBACK_MS)
      if (typeof answer === 'string') return failureOf(answer)
      const reply = readRehearsalReply(keys, id, answer)
      return reply.outcome === 'rehearsed' ? { id, reply, runningAt: askedAt + (reply.openMs ?? 0) } : failureOf(reply)
    },
    close: client.close,
  }
}
