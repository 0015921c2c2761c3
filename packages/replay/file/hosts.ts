import { headerValue } from '../../model/traffic/headers.js'
import { bareHost } from '../../recording/decoded.js'
import type { Recorded } from '../../recording/recorded.js'

const SAMPLE_RECORDS = 1000
const SAMPLE_BYTES = 32 * 2 ** 20

export function hostOfRecord(recorded: Recorded): string | undefined {
  if ('broken' in recorded) return undefined
  const { host, request } = 'exchange' in recorded ? recorded.exchange : recorded
  const named = host ?? headerValue(request.headers, 'host')
  return named && bareHost(named)
}

export function bytesOfRecord(recorded: Recorded): number {
  if ('broken' in recorded) return 0
  if ('skipped' in recorded) return recorded.request.body.length
  return recorded.exchange.request.body.length + recorded.exchange.response.body.length
}

/**
 * A browser talks to many hosts, of which the candidate replaces one. This picks the one that gave the most answers
 * at the start of the file, and hands back the records that it read to find out.
 */
export async function mainHostOf(records: AsyncIterator<Recorded[]>): Promise<{ host?: string; read: Recorded[] }> {
  const read: Recorded[] = []
  const scores = new Map<string, number>()
  for (let bytes = 0; read.length < SAMPLE_RECORDS && bytes < SAMPLE_BYTES; ) {
    const next = await records.next()
    if (next.done) break
    for (const recorded of next.value) {
      read.push(recorded)
      bytes += bytesOfRecord(recorded)
      const host = hostOfRecord(recorded)
      if (!host || read.length > SAMPLE_RECORDS) continue
      // Beacons and revalidations have no content, and only break a tie.
      const hasContent = 'exchange' in recorded && recorded.exchange.response.body.length > 0
      scores.set(host, (scores.get(host) ?? 0) + (hasContent ? SAMPLE_RECORDS : 1))
    }
  }
  return { host: [...scores].sort((a, b) => b[1] - a[1])[0]?.[0], read }
}
