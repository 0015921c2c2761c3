import { whyNotAdmitted } from '../../packages/apis/admission.js'
import type { Api, Directory } from '../../packages/apis/directory.js'
import type { Delivery } from '../../packages/bus/bus.js'
import { openRecord } from '../../packages/bus/wire/record.js'
import type { Exchange } from '../../packages/model/traffic/exchange.js'
import { headerValue } from '../../packages/model/traffic/headers.js'
import type { Outcome } from '../../packages/model/verdicts/outcome.js'
import { readPlainExchange } from '../../packages/recording/plain.js'
import {
  type CompletedRehearsal,
  type FailedRehearsal,
  readRehearsalReport,
} from '../../packages/rehearsal/protocol/report.js'
import { UnreadableError } from '../../packages/runtime/unreadable.js'
import type { Keys } from '../../packages/secret/keys.js'
import { isReplayMark, REPLAY_HEADER } from '../../packages/secret/replay-mark.js'
import type { Entry } from '../../packages/store/verdicts/record.js'

interface Common {
  api: Api
  exchange: Exchange
  /** The `host[:port]` at which the gateway found legacy. */
  legacyHost?: string
}

/** A read to send again. Legacy has answered a `read`; the candidate has answered a `cut-over-read`. */
export type CapturedRead = Common & { kind: 'read' | 'cut-over-read' }
/** A write that the candidate rehearsed before legacy answered it. */
export type CapturedWrite = Common & { kind: 'write'; rehearsal: CompletedRehearsal }
/** One exchange of a bus record, by what is to be done with it. */
export type Captured = CapturedRead | CapturedWrite | (Common & { kind: 'failed-rehearsal'; failure: FailedRehearsal })

export function isRead(captured: Captured): captured is CapturedRead {
  return captured.kind === 'read' || captured.kind === 'cut-over-read'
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
  const { source, sequence, at, skips, exchanges, legacy: url, legacyAnswers = [] } = await openRecord(keys, value)
  const legacyHost = url && new URL(url).host
  return {
    batch: { source, sequence },
    legacyAnswers: legacyAnswers.map(([api, counts]) => ({ api_id: directory.named(api).id, ...counts })),
    outcomes: skips.map(({ api, reason, count, build }): Outcome => {
      const verdict = reason === 'fell-back' || reason === 'cutover-failed' ? 'error' : 'skipped'
      return { api: directory.named(api), at, verdict, reason, count, build, excused: reason === 'too-large' }
    }),
    captured: exchanges.map(({ api, exchange: { byCandidate, rehearsal, ...exchange } }): Captured => {
      const common = { api: directory.named(api), exchange, legacyHost }
      if (!rehearsal) return { kind: byCandidate ? 'cut-over-read' : 'read', ...common }
      const report = readRehearsalReport(rehearsal)
      return 'verdict' in report
        ? { kind: 'failed-rehearsal', failure: report, ...common }
        : { kind: 'write', rehearsal: report, ...common }
    }),
  }
}

function plain(value: Buffer, keys: Keys, directory: Directory, verifiers: number): Intake {
  const exchange = readPlainExchange(value)
  // A clock that runs ahead must not use up the rate of the future.
  exchange.at = Math.min(exchange.at, Date.now())
  const { request, response, at } = exchange
  if (isReplayMark(keys, headerValue(request.headers, REPLAY_HEADER))) return { outcomes: [], captured: [] }
  const api = directory.settle(request, response.status, undefined, response)
  const reason = whyNotAdmitted(directory, api, request, at, verifiers)
  if (reason) return { outcomes: [{ api, at, verdict: 'skipped', reason, count: 1 }], captured: [] }
  return { outcomes: [], captured: [{ kind: 'read', api, exchange }] }
}
