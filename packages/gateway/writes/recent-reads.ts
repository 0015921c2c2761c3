import { LRUCache } from 'lru-cache'
import type { Api, Directory } from '../../apis/directory.js'
import type { CapturedRequest, ChunkedObservation, Exchange } from '../../model/traffic/exchange.js'
import type { Origin } from '../../model/traffic/origin.js'
import { whyNotSentAgain } from '../../replay/permit.js'
import { rehearsalOf } from '../../replay/request.js'

/** The latest GET of some APIs that are replayed anyway, so that sending one again is harmless. */
export interface RecentReads {
  note(api: Api, exchange: Exchange<ChunkedObservation>): void
  /** As `candidate` is to see them, the quickest first. */
  list(directory: Directory, candidate: Origin): CapturedRequest[]
}

export function recentReads(): RecentReads {
  const latest = new LRUCache<string, { request: CapturedRequest; latencyMs: number }>({ max: 16 })
  return {
    note({ name }, { request, response, latencyMs = 0 }) {
      if (request.method !== 'GET' || request.body.length > 0 || response.status >= 300) return
      latest.set(name, { request, latencyMs })
    },
    list: (directory, candidate) =>
      [...latest]
        .sort(([, a], [, b]) => a.latencyMs - b.latencyMs)
        .flatMap(([name, { request }]) => {
          const api = directory.named(name)
          if (whyNotSentAgain(directory, api, request)) return []
          return rehearsalOf(request, api.settings.candidate, candidate) ?? []
        }),
  }
}
