import { NO_BYTES } from '../../http/message.js'
import type { Observation } from '../../model/traffic/exchange.js'
import { headerValue } from '../../model/traffic/headers.js'
import {
  ISOLATED_HEADER,
  ISOLATED_PATH,
  type IsolatedWrite,
  openIsolatedReply,
  sealIsolatedWrite,
} from '../../rehearsal/protocol/isolated.js'
import { REFUSAL_HEADER } from '../../rehearsal/protocol/reply.js'
import type { FailedRehearsal } from '../../rehearsal/protocol/report.js'
import type { Keys } from '../../secret/keys.js'
import { unanswered } from './failure.js'
import type { Instance } from './instance.js'

export const NOT_ISOLATED: FailedRehearsal = {
  verdict: 'error',
  reason: 'not-isolated',
  detail:
    'the instance does not run under understudy isolate, so it was sent no write. Start it that way, or contain it ' +
    'yourself and give --rehearsal-contained',
}

const OTHER_PROXY: FailedRehearsal = {
  verdict: 'error',
  reason: 'no-proxy',
  detail: 'understudy isolate leads the instance to another database proxy than that of --db-proxy',
}

/** Whether the instance says that it runs under `understudy isolate`. Only a sealed write relies on the answer. */
export async function isIsolated(instance: Instance): Promise<boolean | FailedRehearsal> {
  const answer = await instance.ask({ method: 'GET', url: ISOLATED_PATH, headers: [], body: NO_BYTES })
  return typeof answer === 'string' ? unanswered(answer) : headerValue(answer.headers, ISOLATED_HEADER) !== undefined
}

/** Sends a write that only `understudy isolate` can open, and gives the answer of the command in it. */
export async function sendIsolated(
  instance: Instance,
  keys: Keys,
  write: IsolatedWrite,
): Promise<Observation | FailedRehearsal> {
  const headers = ['content-type', 'application/octet-stream']
  const body = sealIsolatedWrite(keys, write)
  const answer = await instance.ask({ method: 'POST', url: ISOLATED_PATH, headers, body })
  if (typeof answer === 'string') return unanswered(answer)
  const reply = openIsolatedReply(keys, write.turn, answer.body)
  if (reply === 'other-proxy') return OTHER_PROXY
  if (reply) return typeof reply === 'string' ? unanswered(reply) : reply
  const refusal = headerValue(answer.headers, REFUSAL_HEADER)
  if (refusal === 'too-large') return unanswered(refusal)
  if (refusal !== 'wrong-secret') return NOT_ISOLATED
  return { verdict: 'error', reason: refusal, detail: 'understudy isolate has another UNDERSTUDY_SECRET, or none' }
}
