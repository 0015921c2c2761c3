import { headerValue } from '../../model/traffic/headers.js'
import type { Origin } from '../../model/traffic/origin.js'
import { type Answers, CONTROL_PATH, type Orders, openAnswer, sealOrder } from '../../rehearsal/protocol/proxy-order.js'
import { REFUSAL_HEADER } from '../../rehearsal/protocol/reply.js'
import { createClient } from '../../replay/client.js'
import type { Keys } from '../../secret/keys.js'

/** Why an order was not carried out. */
export interface Unheard {
  outcome: 'unheard'
  reason: 'no-proxy' | 'wrong-secret' | 'too-large'
  detail: string
}

export interface ProxyControl {
  /** Gives the proxy's answer, and the bytes that follow it. It never rejects. */
  order<V extends keyof Orders>(verb: V, terms: Orders[V]): Promise<[Answers[V] | Unheard, Buffer?]>
  close(): Promise<void>
}

/** The gateway's sealed channel to `understudy db-proxy`. */
export function proxyControl(proxy: Origin, keys: Keys, timeoutMs: number): ProxyControl {
  const client = createClient(proxy, timeoutMs)
  const unheard = (reason: Unheard['reason'], what: string): [Unheard] => [
    { outcome: 'unheard', reason, detail: `the database proxy at ${proxy.host} ${what}` },
  ]
  return {
    async order(verb, terms) {
      const { id, body } = sealOrder(keys, verb, terms)
      const answer = await client.ask({ method: 'POST', path: CONTROL_PATH, headers: [], body })
      if (answer === 'too-large') return unheard(answer, 'has a prediction of more than 32 MB')
      if (typeof answer === 'string') return unheard('no-proxy', 'does not answer; check --db-proxy')
      const opened = openAnswer<typeof verb>(keys, id, answer.body)
      if (opened) return opened
      const refusal = headerValue(answer.headers, REFUSAL_HEADER)
      if (refusal === 'wrong-secret') return unheard(refusal, 'has another UNDERSTUDY_SECRET, or none')
      return unheard(
        'no-proxy',
        refusal === 'expired' ? 'has a clock that is ahead' : 'is something else; check --db-proxy',
      )
    },
    close: client.close,
  }
}
