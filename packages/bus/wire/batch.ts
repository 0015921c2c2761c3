import { byteCount, NO_BYTES } from '../../http/message.js'
import type { ChunkedObservation, Exchange } from '../../model/traffic/exchange.js'
import type { RefusalCounts } from '../../model/traffic/refusals.js'
import type { SkipReason } from '../../model/verdicts/verdict.js'
import { borrowBuffer, returnBuffer } from '../../runtime/buffer-pool.js'

/** Requests of the API named `api` that the gateway did not capture. */
export interface Skips {
  api: string
  reason: SkipReason
  count: number
  /** The candidate's build, if the API is cut over and the candidate answered them. */
  build?: string
}

export interface BatchHeader {
  /** Names one run of one gateway, which numbers its batches from 0. */
  source: string
  sequence: number
  at: number
  /** The URL of legacy, if the gateway proxies to it. It is only ever compared, never connected to. */
  legacy?: string
  skips: Skips[]
  /** How legacy answered each API's requests, captured or not, by the API's name. */
  legacyAnswers?: [api: string, counts: RefusalCounts][]
}

export interface Batch extends BatchHeader {
  exchanges: { api: string; exchange: Exchange }[]
}

/*
 * A batch is its exchanges, then its header as JSON, then the header's length. An exchange is these little-endian
 * fields, then method, URL and both header lists as Latin-1 lines, then both bodies, then a write's rehearsal.
 */
const AT = 0 // float64
const LATENCY = 8 // float32
const API = 12 // uint32: an index into the header's `apis`
const STATUS = 16 // uint16
const REQUEST_HEADERS = 18 // uint16: how many lines are the request's
const LINES_LENGTH = 20 // uint32
const REQUEST_LENGTH = 24 // uint32
const RESPONSE_LENGTH = 28 // uint32
const REHEARSAL_LENGTH = 32 // uint32
const BY_CANDIDATE = 36 // uint8
const FIXED_LENGTH = 37

export interface BatchWriter {
  /** Copies an exchange in, and gives the bytes it took. */
  add(api: string, exchange: Exchange<ChunkedObservation>): number
  size(): number
  /** How many exchanges of each API were added. */
  counts: Map<string, { index: number; count: number }>
  finish(header: BatchHeader): Buffer
}

/** Starts with room for `capacity` bytes. What `finish` gives is borrowed, and may be given to `returnBuffer`. */
export function batchWriter(capacity = 0): BatchWriter {
  const counts: BatchWriter['counts'] = new Map()
  let buffer = borrowBuffer(capacity)
  let size = 0

  function reserve(bytes: number): void {
    if (size + bytes <= buffer.length) return
    const grown = borrowBuffer(2 * size + bytes + 4096)
    buffer.copy(grown, 0, 0, size)
    returnBuffer(buffer)
    buffer = grown
  }

  function append(bytes: Buffer): void {
    if (bytes.length > 0) buffer.set(bytes, size)
    size += bytes.length
  }

  return {
    counts,
    size: () => size,
    add(api, { at, latencyMs, request, response, rehearsal = NO_BYTES, byCandidate }) {
      let lines = `${request.method}\n${request.url}`
      if (request.headers.length) lines += `\n${request.headers.join('\n')}`
      if (response.headers.length) lines += `\n${response.headers.join('\n')}`
      const responseLength = byteCount(response.body)
      const length = FIXED_LENGTH + lines.length + request.body.length + responseLength + rehearsal.length
      reserve(length)
      let tally = counts.get(api)
      if (!tally) {
        tally = { index: counts.size, count: 0 }
        counts.set(api, tally)
      }
      buffer.writeDoubleLE(at, size + AT)
      buffer.writeFloatLE(latencyMs ?? 0, size + LATENCY)
      buffer.writeUInt32LE(tally.index, size + API)
      buffer.writeUInt16LE(response.status, size + STATUS)
      buffer.writeUInt16LE(request.headers.length, size + REQUEST_HEADERS)
      buffer.writeUInt32LE(lines.length, size + LINES_LENGTH)
      buffer.writeUInt32LE(request.body.length, size + REQUEST_LENGTH)
      buffer.writeUInt32LE(responseLength, size + RESPONSE_LENGTH)
      buffer.writeUInt32LE(rehearsal.length, size + REHEARSAL_LENGTH)
      buffer[size + BY_CANDIDATE] = byCandidate ? 1 : 0
      size += FIXED_LENGTH + buffer.write(lines, size + FIXED_LENGTH, 'latin1')
      append(request.body)
      if (Array.isArray(response.body)) response.body.forEach(append)
      else append(response.body)
      append(rehearsal)
      tally.count++
      return length
    },
    finish(header) {
      const json = Buffer.from(JSON.stringify({ ...header, apis: [...counts.keys()] }))
      reserve(json.length + 4)
      buffer.set(json, size)
      return buffer.subarray(0, buffer.writeUInt32LE(json.length, size + json.length))
    },
  }
}

/** The bodies are views of `bytes`, not copies. */
export function readBatch(bytes: Buffer): Batch {
  const end = bytes.length - 4 - bytes.readUInt32LE(bytes.length - 4)
  const { apis, ...header }: BatchHeader & { apis: string[] } = JSON.parse(
    bytes.toString('utf8', end, bytes.length - 4),
  )
  const exchanges: Batch['exchanges'] = []
  for (let start = 0; start < end; ) {
    const requestStart = start + FIXED_LENGTH + bytes.readUInt32LE(start + LINES_LENGTH)
    const responseStart = requestStart + bytes.readUInt32LE(start + REQUEST_LENGTH)
    const rehearsalStart = responseStart + bytes.readUInt32LE(start + RESPONSE_LENGTH)
    const next = rehearsalStart + bytes.readUInt32LE(start + REHEARSAL_LENGTH)
    const lines = bytes.toString('latin1', start + FIXED_LENGTH, requestStart).split('\n')
    const split = 2 + bytes.readUInt16LE(start + REQUEST_HEADERS)
    exchanges.push({
      api: apis[bytes.readUInt32LE(start + API)] as string,
      exchange: {
        at: bytes.readDoubleLE(start + AT),
        latencyMs: bytes.readFloatLE(start + LATENCY),
        request: {
          method: lines[0] as string,
          url: lines[1] as string,
          headers: lines.slice(2, split),
          body: bytes.subarray(requestStart, responseStart),
        },
        response: {
          status: bytes.readUInt16LE(start + STATUS),
          headers: lines.slice(split),
          body: bytes.subarray(responseStart, rehearsalStart),
        },
        byCandidate: bytes[start + BY_CANDIDATE] === 1 || undefined,
        rehearsal: next > rehearsalStart ? bytes.subarray(rehearsalStart, next) : undefined,
      },
    })
    start = next
  }
  return { ...header, exchanges }
}
