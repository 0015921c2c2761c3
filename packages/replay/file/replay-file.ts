import { headerValue } from '../../model/traffic/headers.js'
import { bareHost } from '../../recording/decoded.js'
import type { TrafficFile } from '../../recording/file.js'
import type { Broken, Recorded } from '../../recording/recorded.js'
import { type ApiResults, createTally } from '../../report/runs/results.js'
import { createPlayer, type PlayerOptions } from './player.js'

const SAMPLE_RECORDS = 1000
const SAMPLE_BYTES = 32 * 2 ** 20
/** Recorded bodies that wait for their answers. Past this, fewer requests are under way than were allowed. */
const MAX_BYTES_UNDER_WAY = 16 * 2 ** 20
const MAX_LISTED = 1000

export interface ReplayOptions extends PlayerOptions {
  concurrency: number
  /** The recorded hosts to replay, or `*`. By default that is a HAR's main host, and all of another format's. */
  hosts?: string[]
  /** Called as the file is read, with the number of records so far. */
  onProgress?(records: number): void
}

export interface Replayed {
  apis: ApiResults[]
  /** The first thousand, and whatever ended the file. */
  broken: ({ position: string } & Broken)[]
  brokenCount: number
  /** The hosts that were replayed, unless all were, and how many requests the others had. */
  hosts?: string[]
  otherHosts: Map<string, number>
  missedHeaders: string[]
}

/** Plays a file to the candidate as it is read. Every request in it ends in one verdict. */
export async function replayFile(file: TrafficFile, options: ReplayOptions): Promise<Replayed> {
  const player = createPlayer(options)
  const tally = createTally()
  const broken: Replayed['broken'] = []
  const otherHosts = new Map<string, number>()
  const main = file.format === 'har' && !options.hosts ? await mainHostOf(file.records) : undefined
  const hosts = main?.host ? [main.host] : options.hosts?.includes('*') ? undefined : options.hosts?.map(bareHost)
  let brokenCount = 0
  let records = 0
  let underWay = 0
  let bytesUnderWay = 0
  let waiter: { resolve(): void; reject(error: unknown): void } | undefined
  let failure: { error: unknown } | undefined

  function oneEnded(): Promise<void> {
    return new Promise((resolve, reject) => {
      waiter = { resolve, reject }
      if (failure) reject(failure.error)
    })
  }

  function start(recorded: Recorded): void {
    if ('broken' in recorded) {
      if (++brokenCount <= MAX_LISTED || recorded.endsFile) broken.push(recorded)
      return
    }
    const host = hosts && hostOfRecord(recorded)
    if (host && !hosts.includes(host)) {
      if (otherHosts.size < MAX_LISTED || otherHosts.has(host)) otherHosts.set(host, (otherHosts.get(host) ?? 0) + 1)
      const { request } = 'exchange' in recorded ? recorded.exchange : recorded
      tally.add(player.skip({ request, skipped: 'other-host' }))
    } else if ('skipped' in recorded) tally.add(player.skip(recorded))
    else {
      const bytes = bytesOfRecord(recorded)
      underWay++
      bytesUnderWay += bytes
      player
        .play(recorded.exchange, recorded.position)
        .then((result) => {
          tally.add(result)
          underWay--
          bytesUnderWay -= bytes
          waiter?.resolve()
        })
        .catch((error) => {
          failure = { error }
          waiter?.reject(error)
        })
    }
  }

  async function startAll(batch: Recorded[]): Promise<void> {
    for (const recorded of batch) {
      while (underWay >= options.concurrency || bytesUnderWay > MAX_BYTES_UNDER_WAY) await oneEnded()
      start(recorded)
      options.onProgress?.(++records)
    }
  }

  await startAll(main?.read.splice(0) ?? [])
  for await (const batch of file.records) await startAll(batch)
  while (underWay > 0) await oneEnded()
  return { apis: tally.apis(), broken, brokenCount, hosts, otherHosts, missedHeaders: [...player.missedHeaders].sort() }
}

function hostOfRecord(recorded: Recorded): string | undefined {
  if ('broken' in recorded) return undefined
  const { host, request } = 'exchange' in recorded ? recorded.exchange : recorded
  const named = host ?? headerValue(request.headers, 'host')
  return named && bareHost(named)
}

function bytesOfRecord(recorded: Recorded): number {
  if ('broken' in recorded) return 0
  if ('skipped' in recorded) return recorded.request.body.length
  return recorded.exchange.request.body.length + recorded.exchange.response.body.length
}

/**
 * A browser talks to many hosts, of which the candidate replaces one. This picks the one that gave the most answers
 * at the start of the file, and hands back the records that it read to find out.
 */
async function mainHostOf(records: AsyncIterator<Recorded[]>): Promise<{ host?: string; read: Recorded[] }> {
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
