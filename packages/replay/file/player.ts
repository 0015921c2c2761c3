import { switchedOff } from '../../apis/admission.js'
import type { Api, Directory } from '../../apis/directory.js'
import { isEndless } from '../../http/message.js'
import { contextOf, judges } from '../../judge/judge.js'
import { catchAllName } from '../../model/settings/api-name.js'
import type { Origin } from '../../model/traffic/origin.js'
import type { Reason, Verdict } from '../../model/verdicts/verdict.js'
import type { Incomplete, RecordedExchange } from '../../recording/recorded.js'
import type { Result } from '../../report/runs/results.js'
import type { Keys } from '../../secret/keys.js'
import { replayMarker } from '../../secret/replay-mark.js'
import type { Answer, Client } from '../client.js'
import { mayBeDisguisedWrite } from '../disguise.js'
import { type MaskedComparison, maskedComparator, sendable } from '../masked.js'
import { replayOf } from '../request.js'

/** After this many requests in a row got no answer, the candidate is taken for dead. */
export const MAX_FAILURES_IN_A_ROW = 200

/** The reasons of live traffic, and those that only a file has. */
export type FileReason = Reason | Incomplete['skipped'] | NonNullable<MaskedComparison['undecided']> | 'masked-request'

export interface PlayerOptions {
  candidate: Client
  directory: Directory
  /** They sign the replay mark, and mask what is shown. */
  keys: Keys
  /** The keys with which a recording may have been masked. */
  maskKeys: Buffer[]
}

export interface Player {
  skip(incomplete: Incomplete): Result
  play(exchange: RecordedExchange, position: string): Promise<Result>
  /** The masked headers that requests went without, when they then failed. */
  missedHeaders: Set<string>
}

/** Takes recorded exchanges to their verdicts. Ratio, window and rate are for live traffic, and do not apply. */
export function createPlayer({ candidate, directory, keys, maskKeys }: PlayerOptions): Player {
  const judgeOf = judges(keys.mask)
  const mark = replayMarker(keys)
  const compareMasked = maskedComparator(maskKeys)
  const missedHeaders = new Set<string>()
  let failures = 0

  async function play(exchange: RecordedExchange, position: string): Promise<Result> {
    const { request, response } = exchange
    const api = directory.settle(request, response.status)
    const end = (verdict: Verdict, reason: FileReason): Result => ({ api, verdict, reason })
    const off = switchedOff(directory, api, request.method)
    if (off) return end('skipped', off)
    if (mayBeDisguisedWrite(request)) return end('skipped', 'unsafe-method')
    if (isEndless(response.headers)) return end('skipped', 'stream')
    const sent = exchange.masked ? sendable(request, api.settings.candidate) : { request, withheld: [] }
    if (!sent) return end('skipped', 'masked-request')
    const replay = replayOf(sent.request, api.settings.candidate, mark())
    if (!replay) return end('error', 'no-credentials')
    if (failures >= MAX_FAILURES_IN_A_ROW) return end('skipped', 'backoff')

    const answer = await candidate.ask(replay)
    failures = typeof answer === 'string' ? failures + 1 : 0
    if (typeof answer === 'string') return end('error', answer)
    const result = verdictOn(api, exchange, answer, position)
    if (result.verdict !== 'mismatch' || sent.withheld.length === 0) return result
    for (const name of sent.withheld) if (missedHeaders.size < 20) missedHeaders.add(name)
    const isRefused = (answer.status === 401 || answer.status === 403) && answer.status !== response.status
    return isRefused ? end('error', 'no-credentials') : result
  }

  function verdictOn(api: Api, exchange: RecordedExchange, answer: Answer, position: string): Result {
    const { request, response, masked } = exchange
    const judge = judgeOf(directory.global, api)
    const context = contextOf(exchange, legacyOf(exchange), candidate.system)
    context.replayedAt = Date.now()
    if (exchange.host) context.legacyHosts.push(exchange.host)
    const compared: Partial<MaskedComparison> & ReturnType<typeof judge.compare> = masked
      ? compareMasked(judge.compare, masked, response, answer, context)
      : judge.compare(response, answer, context)
    const { verdict, reason, differences, undecided, legacy = response, candidate: shown = answer } = compared
    if (undecided) return { api, verdict: 'inconclusive', reason: undecided }
    if (verdict !== 'mismatch') return { api, verdict, reason }
    const evidence = (): ReturnType<typeof judge.masker.evidence> =>
      judge.masker.evidence(request, legacy, shown, differences)
    return { api, verdict, mismatch: { position, sightings: judge.sightings(differences, false), evidence } }
  }

  return {
    play,
    missedHeaders,
    skip({ request, status = 200, skipped }) {
      // A third party's paths are no APIs of this system.
      const isForeign = skipped === 'other-host' || request.method === 'CONNECT'
      const api = isForeign ? directory.named(catchAllName(request.method)) : directory.settle(request, status)
      return { api, verdict: 'skipped', reason: skipped }
    },
  }
}

function legacyOf({ legacy }: RecordedExchange): Pick<Origin, 'host' | 'port'> | undefined {
  return legacy && URL.canParse(legacy) ? new URL(legacy) : undefined
}
