import { hash, randomUUID } from 'node:crypto'
import { withinBudget } from '../../../packages/body/limits.js'
import type { Judge } from '../../../packages/judge/judge.js'
import type { CapturedRequest, Exchange, Observation } from '../../../packages/model/traffic/exchange.js'
import type { Difference } from '../../../packages/model/verdicts/difference.js'
import {
  EXAMPLES_PER_FINDING,
  type KeptExample,
  type KeptSample,
  MAX_FINDINGS_PER_API,
  SAMPLES_PER_API,
  type Sighting,
} from '../../../packages/model/verdicts/outcome.js'
import { traceIdOf } from '../../../packages/replay/trace.js'
import { boundedEvidence } from './evidence.js'

const REFRESH_MS = 60_000
const SAMPLE_REFRESH_MS = 15_000
const SAMPLE_BUDGET = { bytes: 64 * 1024, depth: 32 }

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

export interface Shown {
  exchange: Exchange
  legacy: Observation
  candidate: Observation
  differences: Difference[]
  delayMs: number
  intermittent: boolean
  provisional: boolean
}

export function keepExample({ masker, buildOf }: Judge, shown: Shown): KeptExample {
  const { exchange, legacy, candidate, differences, delayMs, intermittent, provisional } = shown
  const evidence = boundedEvidence(masker, exchange.request, legacy, candidate, differences)
  return {
    id: randomUUID(),
    requestKey: hash('sha256', `${evidence.request.url} ${evidence.request.body}`).slice(0, 16),
    provisional,
    content: {
      ...evidence,
      at: new Date(exchange.at).toISOString(),
      delayMs,
      traceId: traceIdOf(evidence.request.headers, evidence.legacy.headers),
      build: buildOf(candidate),
      intermittent,
    },
  }
}

export interface Sampler {
  /** Starts sampling an API. One that never mismatches has nothing to contrast, so none of its traffic is kept. */
  mismatched(api: string): void
  /** A matching exchange, masked, if it is among the first few different ones, and after that now and then. */
  matched(api: string, judge: Judge, exchange: Exchange, success: number | undefined): KeptSample | undefined
}

export function createSampler(): Sampler {
  const byApi = new Map<string, { requests: Set<number | undefined>; at: number }>()
  return {
    mismatched(api) {
      if (!byApi.has(api)) byApi.set(api, { requests: new Set(), at: 0 })
    },
    matched(api, { masker }, { request, response, at }, success) {
      const taken = byApi.get(api)
      if (!taken || request.body.length + response.body.length > SAMPLE_BUDGET.bytes) return undefined
      const isNew = taken.requests.size < SAMPLES_PER_API && !taken.requests.has(success)
      if (isNew) taken.requests.add(success)
      else if (at - taken.at < SAMPLE_REFRESH_MS) return undefined
      taken.at = at
      return withinBudget(SAMPLE_BUDGET, () => ({
        request: masker.request(request),
        legacy: masker.observation(response),
      }))
    },
  }
}
