import { headerValue } from '../../model/traffic/headers.js'
import type { Origin } from '../../model/traffic/origin.js'
import {
  CONTROL_PATH,
  openReply,
  type ProxyCommands,
  type ProxyReplies,
  sealCommand,
} from '../../rehearsal/protocol/proxy-command.js'
import { REFUSAL_HEADER } from '../../rehearsal/protocol/reply.js'
import { createClient } from '../../replay/client.js'
import type { Keys } from '../../secret/keys.js'

/** Why a command was not executed. */
export interface Undelivered {
  outcome: 'undelivered'
  reason: 'no-proxy' | 'wrong-secret' | 'too-large'
  detail: string
}

export interface ProxyControl {
  /** Gives the proxy's answer, and the bytes that follow it. It never rejects. */
  send<V extends keyof ProxyCommands>(
    verb: V,
    args: ProxyCommands[V],
  ): Promise<[ProxyReplies[V] | Undelivered, Buffer?]>
  close(): Promise<void>
}

/** The gateway's sealed channel to `understudy db-proxy`. */
export function proxyControl(proxy: Origin, keys: Keys, timeoutMs: number): ProxyControl {
  const client = createClient(proxy, timeoutMs)
  const undelivered = (reason: Undelivered['reason'], what: string): [Undelivered] => [
    { outcome: 'undelivered', reason, detail: `the database proxy at ${proxy.host} ${what}` },
  ]
  return {
    async send(verb, args) {
      const { id, body } = sealCommand(keys, verb, args)
      const answer = await client.ask({ method: 'POST', path: CONTROL_PATH, headers: [], body })
      if (answer === 'too-large') return undelivered(answer, 'has a prediction of more than 32 MB')
      if (typeof answer === 'string') return undelivered('no-proxy', 'does not answer; check --db-proxy')
      const opened = openReply<typeof verb>(keys, id, answer.body)
      if (opened) return opened
      const refusal = headerValue(answer.headers, REFUSAL_HEADER)
      if (refusal === 'wrong-secret') return undelivered(refusal, 'has another UNDERSTUDY_SECRET, or none')
      if (refusal === 'expired') return undelivered('no-proxy', 'has a clock that is ahead')
      return undelivered('no-proxy', 'is something else; check --db-proxy')
    },
    close: client.close,
  }
}
