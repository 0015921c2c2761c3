import { hash, randomUUID } from 'node:crypto'
import type { Api } from '../../../packages/apis/directory.js'
import { TooLarge } from '../../../packages/body/limits.js'
import { type Judge, judges } from '../../../packages/judge/judge.js'
import { maskWrite, type SeenWrite } from '../../../packages/mask/write.js'
import type { GlobalSettings } from '../../../packages/model/settings/settings.js'
import type { CapturedRequest, Exchange, Observation } from '../../../packages/model/traffic/exchange.js'
import type { Example } from '../../../packages/model/verdicts/example.js'
import {
  EXAMPLES_PER_FINDING,
  type KeptExample,
  type KeptSample,
  MAX_FINDINGS_PER_API,
  SAMPLES_PER_API,
  type Sighting,
} from '../../../packages/model/verdicts/outcome.js'
import { traceIdOf } from '../../../packages/replay/trace.js'

const REFRESH_MS = 60_000
const SAMPLE_REFRESH_MS = 15_000
/** A sample is masked on the main thread, so a larger body is kept as one that is not text. */
const SAMPLE_LIMITS = { bytes: 64 * 1024, depth: 32, error: TooLarge }

/**
 * Tells whether an exchange is worth masking and keeping: if it is among the first few different requests that show
 * one of its findings, and after that once a minute. A storm of mismatches therefore costs little more than counting.
 */
export function exampleQuota(): (api: string, sightings: Sighting[], request: CapturedRequest, now: number) => boolean {
  const byApi = new Map<string, Map<string, { requests: Set<string>; at: number }>>()
  return (api, sightings, { url, body }, now) => {
    const findings = byApi.get(api) ?? new Map()
    byApi.set(api, findings)
    let wanted = false
    for (const { kind, place } of sightings) {
      const own = `${kind} ${place}`
      const key = findings.size < MAX_FINDINGS_PER_API || findings.has(own) ? own : 'overflow'
      const kept = findings.get(key) ?? { requests: new Set(), at: now }
      findings.set(key, kept)
      const before = kept.requests.size
      if (before < EXAMPLES_PER_FINDING) kept.requests.add(hash('sha1', url) + hash('sha1', body))
      if (kept.requests.size === before && now - kept.at < REFRESH_MS) continue
      kept.at = now
      wanted = true
    }
    return wanted
  }
}

/** A mismatch, with real values. */
export interface Mismatch extends Pick<Example, 'differences' | 'systems' | 'delayMs' | 'intermittent'> {
  exchange: Pick<Exchange, 'at' | 'request'>
  legacy: Observation
  candidate: Observation
  write?: SeenWrite
  provisional: boolean
}

/** Masks a mismatch, and gives it as the store keeps it. */
export function keepExample(judge: Judge, mismatch: Mismatch): KeptExample {
  const { exchange, legacy, candidate, differences, write, systems, delayMs, intermittent, provisional } = mismatch
  const { kept, masked } = judge.keep((masker) =>
    masker.evidence(exchange.request, legacy, candidate, differences, write?.rows),
  )
  return {
    id: randomUUID(),
    requestKey: hash('sha256', `${kept.request.url} ${kept.request.body}`).slice(0, 16),
    provisional,
    content: {
      ...kept,
      masked,
      systems,
      write: write && maskWrite(judge.masker, write),
      at: new Date(exchange.at).toISOString(),
      delayMs,
      traceId: traceIdOf(kept.request.headers, kept.legacy.headers),
      build: judge.buildOf(candidate),
      intermittent,
    },
  }
}

export interface Sampler {
  /** Starts sampling an API. One that never mismatches has nothing to contrast, so none of its traffic is kept. */
  mismatched(api: string): void
  /** A matching exchange, masked, if it is among the first few different ones, and after that now and then. */
  matched(global: GlobalSettings, api: Api, exchange: Exchange, success: number | undefined): KeptSample | undefined
}

export function createSampler(maskKey: Buffer): Sampler {
  const judgeOf = judges(maskKey, SAMPLE_LIMITS)
  const byApi = new Map<string, { requests: Set<number | undefined>; at: number }>()
  return {
    mismatched(api) {
      if (!byApi.has(api)) byApi.set(api, { requests: new Set(), at: 0 })
    },
    matched(global, api, { request, response, at }, success) {
      const taken = byApi.get(api.id)
      if (!taken || request.body.length + response.body.length > SAMPLE_LIMITS.bytes) return undefined
      const isNew = taken.requests.size < SAMPLES_PER_API && !taken.requests.has(success)
      if (isNew) taken.requests.add(success)
      else if (at - taken.at < SAMPLE_REFRESH_MS) return undefined
      taken.at = at
      const { masker } = judgeOf(global, api)
      return { request: masker.request(request), legacy: masker.observation(response, request.url) }
    },
  }
}
