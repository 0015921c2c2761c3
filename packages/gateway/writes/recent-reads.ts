import type { Api, Directory } from '../../apis/directory.js'
import type { CapturedRequest, Exchange } from '../../model/traffic/exchange.js'
import type { Origin } from '../../model/traffic/origin.js'
import { rehearsalOf } from '../../replay/request.js'

const MAX_APIS = 16

/** The latest GET of some APIs that are replayed anyway, so that sending one again is harmless. */
export interface RecentReads {
  note(api: Api, exchange: Exchange): void
  /** As `candidate` is to see them, the quickest first. */
  list(directory: Directory, candidate: Origin): CapturedRequest[]
}

export function recentReads(): RecentReads {
  const latest = new Map<string, { request: CapturedRequest; latencyMs: number }>()
  return {
    note({ name }, { request, response, latencyMs = 0 }) {
      if (request.method !== 'GET' || request.body.length > 0 || response.status >= 300) return
      latest.delete(name)
      latest.set(name, { request, latencyMs })
      if (latest.size > MAX_APIS) latest.delete(latest.keys().next().value as string)
    },
    list: (directory, candidate) =>
      [...latest]
        .sort(([, a], [, b]) => a.latencyMs - b.latencyMs)
        .flatMap(([name, { request }]) => {
          const { settings } = directory.named(name)
          return (settings.mode === 'read' && rehearsalOf(request, settings.candidate, candidate)) || []
        }),
  }
}
