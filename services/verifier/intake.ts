import { whyNotAdmitted } from '../../packages/apis/admission.js'
import type { Api, Directory } from '../../packages/apis/directory.js'
import type { Delivery } from '../../packages/bus/bus.js'
import { openRecord } from '../../packages/bus/wire/record.js'
import type { Exchange } from '../../packages/model/traffic/exchange.js'
import { headerValue } from '../../packages/model/traffic/headers.js'
import { type Origin, parseOrigin } from '../../packages/model/traffic/origin.js'
import type { Outcome } from '../../packages/model/verdicts/outcome.js'
import { readPlainExchange } from '../../packages/recording/plain.js'
import { UnreadableError } from '../../packages/runtime/unreadable.js'
import type { Keys } from '../../packages/secret/keys.js'
import { isReplayMark, REPLAY_HEADER } from '../../packages/secret/replay-mark.js'
import type { Entry } from '../../packages/store/verdicts/record.js'

/** A read that is to be replayed, or a write that was rehearsed. */
export interface Captured {
  api: Api
  exchange: Exchange
  /** Where the gateway found legacy. */
  legacy?: Origin
}

/** What one record of the bus holds: outcomes that are already decided, and exchanges to verify. */
export interface Intake extends Entry {
  captured: Captured[]
}

/** `verifiers` is how many processes share the rate limits of a plain topic, where no gateway applied them. */
export async function takeIn(delivery: Delivery, keys: Keys, directory: Directory, verifiers: number): Promise<Intake> {
  const { format, value, position } = delivery
  if (delivery.unreadable) return { position, outcomes: [], captured: [], unreadable: delivery.unreadable }
  try {
    const intake = format === 'sealed' ? await sealed(value, keys, directory) : plain(value, keys, directory, verifiers)
    return { ...intake, position }
  } catch (error) {
    return {
      position,
      outcomes: [],
      captured: [],
      unreadable: error instanceof UnreadableError ? error.message : 'malformed',
    }
  }
}

async function sealed(value: Buffer, keys: Keys, directory: Directory): Promise<Intake> {
  const { source, sequence, at, skips, exchanges, legacy: url } = await openRecord(keys, value)
  const legacy = url === undefined ? undefined : parseOrigin(url, 'legacy')
  return {
    batch: { source, sequence },
    outcomes: skips.map(({ api, reason, count }): Outcome => {
      const verdict = reason === 'fell-back' || reason === 'cutover-failed' ? 'error' : 'skipped'
      return { api: directory.named(api), at, verdict, reason, count }
    }),
    captured: exchanges.map(({ api, exchange }) => ({ api: directory.named(api), exchange, legacy })),
  }
}

function plain(value: Buffer, keys: Keys, directory: Directory, verifiers: number): Intake {
  const exchange = readPlainExchange(value)
  // A clock that runs ahead must not use up the rate of the future.
  exchange.at = Math.min(exchange.at, Date.now())
  const { request, response, at } = exchange
  if (isReplayMark(keys, headerValue(request.headers, REPLAY_HEADER))) return { outcomes: [], captured: [] }
  const api = directory.settle(request, response.status)
  const reason = whyNotAdmitted(directory, api, request, at, verifiers)
  if (reason) return { outcomes: [{ api, at, verdict: 'skipped', reason, count: 1 }], captured: [] }
  return { outcomes: [], captured: [{ api, exchange }] }
}
