import type { Api, Directory } from '../../apis/directory.js'
import { isEndless } from '../../http/message.js'
import { contextOf } from '../../judge/context.js'
import { judges } from '../../judge/judge.js'
import { compareWithKept } from '../../judge/kept.js'
import { observationOf } from '../../judge/masked.js'
import { catchAllName } from '../../model/settings/api-name.js'
import { headerValue } from '../../model/traffic/headers.js'
import type { Evidence } from '../../model/verdicts/example.js'
import type { Reason, Verdict } from '../../model/verdicts/verdict.js'
import { asWritten } from '../../recording/plain.js'
import type { Incomplete, RecordedExchange } from '../../recording/recorded.js'
import { unsealRequest } from '../../recording/sealed-request.js'
import type { Result } from '../../report/runs/results.js'
import type { Keys } from '../../secret/keys.js'
import type { Answer, Client } from '../client.js'
import { replayer } from '../permit.js'
import { writeSigns } from '../write-signs.js'

/** After this many requests in a row got no answer, the candidate is taken for dead. */
export const MAX_FAILURES_IN_A_ROW = 200

export interface PlayerOptions {
  candidate: Client
  directory: Directory
  /** They sign the replay mark, open sealed requests, and mask what is shown. */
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
  const replayOf = replayer(keys, candidate.system)
  const missedHeaders = new Set<string>()
  const signOf = writeSigns()
  const writing = new Set<string>()
  let failures = 0

  async function play(recorded: RecordedExchange, position: string): Promise<Result> {
    const { sealed } = recorded
    const exchange = sealed ? { ...recorded, request: unsealRequest(keys, recorded.request, sealed) } : recorded
    const { request, response } = exchange
    const api = directory.settle(request, response.status, undefined, response)
    const end = (verdict: Verdict, reason: Reason): Result => ({ api, verdict, reason })
    // A record may name its host only in its URL, and the request's `Origin` is read against that host.
    const { host } = exchange
    const headers = host && !headerValue(request.headers, 'host') ? ['Host', host, ...request.headers] : request.headers
    const replay = replayOf(directory, api, { ...request, headers }, { masked: exchange.masked !== undefined })
    if ('verdict' in replay) return end(replay.verdict, replay.reason)
    if (writing.has(api.id)) return end('skipped', 'replay-wrote')
    if (isEndless(response.headers)) return end('skipped', 'stream')
    if (failures >= MAX_FAILURES_IN_A_ROW) return end('skipped', 'backoff')

    const answer = await candidate.ask(replay)
    failures = typeof answer === 'string' ? failures + 1 : 0
    if (typeof answer === 'string') return end('error', answer)
    const result = verdictOn(api, exchange, answer, position)
    if (signOf(exchange, answer, result.verdict === 'mismatch') === 'refused') writing.add(api.id)
    if (result.verdict !== 'mismatch' || replay.withheld.length === 0) return result
    for (const name of replay.withheld) if (missedHeaders.size < 20) missedHeaders.add(name)
    const isRefused = (answer.status === 401 || answer.status === 403) && answer.status !== response.status
    return isRefused ? end('error', 'no-credentials') : result
  }

  function verdictOn(api: Api, exchange: RecordedExchange, answer: Answer, position: string): Result {
    const { request, response, masked } = exchange
    const judge = judgeOf(directory.global, api)
    const legacyHost = exchange.legacy && URL.canParse(exchange.legacy) ? new URL(exchange.legacy).host : undefined
    const context = contextOf(exchange, { legacy: legacyHost, candidate: candidate.system.host })
    context.replayedAt = Date.now()
    if (exchange.host) context.legacyHosts.push(exchange.host)
    const legacy = masked && {
      masked,
      kept: { ...response, headers: [...response.headers], body: response.body.toString() },
    }
    const compared = legacy && compareWithKept(judge, { legacy, answer, context, keys: maskKeys, respell: asWritten })
    const { verdict, reason, differences } = compared ?? judge.compare({ legacy: response, candidate: answer, context })
    if (verdict !== 'mismatch') return { api, verdict, reason }
    const evidence = (): Evidence =>
      judge.masker.evidence(request, response, compared ? observationOf(compared.candidate) : answer, differences)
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
