import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { type Publisher, RecordTooLargeError } from '../bus/bus.js'
import { type BatchHeader, type BatchWriter, batchWriter, type Skips } from '../bus/wire/batch.js'
import { sealBatch } from '../bus/wire/record.js'
import { byteCount } from '../http/message.js'
import type { ChunkedObservation, Exchange } from '../model/traffic/exchange.js'
import { countAnswer, type Refusal, type RefusalCounts } from '../model/traffic/refusals.js'
import type { SkipReason } from '../model/verdicts/verdict.js'
import { returnBuffer } from '../runtime/buffer-pool.js'
import { type Log, outageLog } from '../runtime/log.js'
import type { Keys } from '../secret/keys.js'

const BATCH_BYTES = 512 * 1024
const LINGER_MS = 20
/** Counts alone are in no hurry. */
const SKIPS_LINGER_MS = 250
/** A send lasts a turn of the event loop at least, and one busy turn can fill dozens of batches. */
const MAX_IN_FLIGHT = 64
/** Before compression. It keeps a backlog from outlasting the bus's time limit on a slow link. */
const MAX_IN_FLIGHT_BYTES = 16 * 2 ** 20
/** What a waiting batch is charged beyond its bytes, so that tiny ones cannot pile up without end. */
const BATCH_OVERHEAD = 1024
/** Past this many counts for one API in a batch, skips are counted without their build. */
const MAX_SKIP_COUNTS = 50
const RESEND_MS = 500
const DRAIN_MS = 5000

export interface OutboxOptions {
  publisher: Publisher
  keys: Keys
  log: Log
  /** The most that is held, in bodies being captured and batches not yet sent. */
  bufferBytes: number
  legacy?: string
}

export interface Outbox {
  /** Claims room for `bytes`, if there is any. */
  reserve(bytes: number): boolean
  release(bytes: number): void
  add(api: string, exchange: Exchange<ChunkedObservation>): void
  skip(api: string, reason: SkipReason, build?: string): void
  /** Counts an answer of legacy's. */
  answered(api: string, refusal: Refusal | undefined): void
  stats(): { bufferedBytes: number; captured: number; skipped: ReadonlyMap<SkipReason, number>; publishing: boolean }
  /** Sends what is left, for a few seconds at most. */
  close(): Promise<void>
}

interface Waiting {
  header: BatchHeader
  counts: BatchWriter['counts']
  rawBytes: number
  charged: number
  record: Promise<Buffer>
}

/** Gathers exchanges and skip counts into numbered batches, and sends each until the bus has it. */
export function createOutbox({ publisher, keys, log, bufferBytes, legacy }: OutboxOptions): Outbox {
  const outage = outageLog(log, 'Publishing exchanges')
  const source = randomUUID()
  const queue: Waiting[] = []
  const senders = new Set<Promise<void>>()
  const skipped = new Map<SkipReason, number>()
  let writer = batchWriter(BATCH_BYTES)
  let skips = new Map<string, Map<string, Skips>>()
  const answers = new Map<string, RefusalCounts>()
  let timer: NodeJS.Timeout | undefined
  let sequence = 0
  let captured = 0
  let held = 0
  let unsent = 0
  let inFlightBytes = 0
  let abandoned = false

  function cutIn(ms: number): void {
    clearTimeout(timer)
    timer = setTimeout(() => {
      // With no room, counts wait where they are, in a map that grows no larger than the list of APIs.
      if (writer.size() === 0 && held >= bufferBytes) cutIn(SKIPS_LINGER_MS)
      else cut()
    }, ms).unref()
  }

  function cut(): void {
    clearTimeout(timer)
    timer = undefined
    if (writer.size() === 0 && skips.size === 0 && answers.size === 0) return
    const allSkips = [...skips.values()].flatMap((byReason) => [...byReason.values()])
    const header = {
      source,
      sequence: sequence++,
      at: Date.now(),
      legacy,
      skips: allSkips,
      legacyAnswers: [...answers],
    }
    answers.clear()
    const rawBytes = writer.size()
    const bytes = writer.finish(header)
    const record = sealBatch(keys, bytes).then((sealed) => {
      returnBuffer(bytes)
      batch.charged = sealed.length + BATCH_OVERHEAD
      held += batch.charged - rawBytes
      return sealed
    })
    const batch: Waiting = { header, counts: writer.counts, rawBytes, charged: 0, record }
    writer = batchWriter(BATCH_BYTES)
    skips = new Map()
    queue.push(batch)
    unsent++
    sendQueue()
  }

  function sendQueue(): void {
    while (senders.size < MAX_IN_FLIGHT && inFlightBytes < MAX_IN_FLIGHT_BYTES) {
      const batch = queue.shift()
      if (!batch) return
      inFlightBytes += batch.rawBytes
      const sender: Promise<void> = send(batch).then(() => {
        held -= batch.charged
        inFlightBytes -= batch.rawBytes
        senders.delete(sender)
        sendQueue()
      })
      senders.add(sender)
    }
  }

  async function allSent(): Promise<void> {
    while (senders.size > 0) await Promise.all(senders)
  }

  async function send(batch: Waiting): Promise<void> {
    while (!abandoned) {
      try {
        await publisher.publish({ key: `${source} ${batch.header.sequence}`, value: await batch.record })
        outage.recovered()
        unsent--
        return
      } catch (error) {
        if (error instanceof RecordTooLargeError && batch.counts.size > 0) {
          log.warn({}, "A batch is over the topic's max.message.bytes, so its exchanges are skipped as too-large")
          keepOnlyCounts(batch)
          continue
        }
        outage.failed(error)
        await sleep(RESEND_MS, undefined, { ref: false })
      }
    }
  }

  function keepOnlyCounts(batch: Waiting): void {
    for (const [api, { count }] of batch.counts) batch.header.skips.push({ api, reason: 'too-large', count })
    batch.counts.clear()
    batch.record = sealBatch(keys, batchWriter().finish(batch.header))
  }

  function skip(api: string, reason: SkipReason, named?: string): void {
    let byReason = skips.get(api)
    if (!byReason) {
      byReason = new Map()
      skips.set(api, byReason)
    }
    const build = byReason.size < MAX_SKIP_COUNTS ? named : undefined
    const key = build === undefined ? reason : `${reason} ${build}`
    const tally = byReason.get(key)
    if (tally) tally.count++
    else byReason.set(key, { api, reason, count: 1, build })
    skipped.set(reason, (skipped.get(reason) ?? 0) + 1)
    if (!timer) cutIn(SKIPS_LINGER_MS)
  }

  return {
    skip,
    answered(api, refusal) {
      countAnswer(answers, api, refusal)
      if (!timer) cutIn(SKIPS_LINGER_MS)
    },
    reserve(bytes) {
      if (held + bytes > bufferBytes) return false
      held += bytes
      return true
    },
    release(bytes) {
      held -= bytes
    },
    add(api, exchange) {
      const bodies =
        exchange.request.body.length + byteCount(exchange.response.body) + (exchange.rehearsal?.length ?? 0)
      if (held + bodies >= bufferBytes) return skip(api, 'overload')
      // A large exchange travels alone, so that a topic which refuses it refuses nothing else.
      if (writer.size() + bodies + 8192 > BATCH_BYTES) cut()
      if (writer.size() === 0) cutIn(LINGER_MS)
      held += writer.add(api, exchange)
      captured++
      // A write may hold the write lock until a verifier has it.
      if (writer.size() >= BATCH_BYTES || exchange.rehearsal) cut()
    },
    stats: () => ({ bufferedBytes: held, captured, skipped, publishing: !outage.failing() }),
    async close() {
      cut()
      const deadline = new AbortController()
      await Promise.race([allSent(), sleep(DRAIN_MS, undefined, deadline)])
      deadline.abort()
      abandoned = true
      if (unsent > 0) log.error({ batches: unsent }, 'Stopping with batches that could not be published')
      await publisher.close()
    },
  }
}
