import type { CapturedRequest, Exchange } from '../model/traffic/exchange.js'
import type { MaskStamp } from '../model/verdicts/example.js'
import { UnreadableError } from '../runtime/unreadable.js'

/** Room for two bodies of the most that a gateway captures, in base64. */
export const MAX_RECORD_BYTES = 48 * 2 ** 20

export interface RecordedExchange extends Exchange {
  /** The `host[:port]` that the request was meant for. It is only ever compared, never connected to. */
  host?: string
  /** The URL at which a proxy found legacy, of which the same holds. */
  legacy?: string
  masked?: MaskStamp
  /** The request with its personal data, encrypted. */
  sealed?: string
}

/** A request whose answer the file does not hold in full. */
export interface Incomplete {
  request: CapturedRequest
  host?: string
  status?: number
  skipped: 'no-response' | 'no-body' | 'stream' | 'other-host'
  /** Set if its bodies are in files of their own. `read` gives the record, from those of them that were found. */
  attached?: { names: string[]; read(files: AttachedFiles): RecordedExchange | Incomplete }
}

/** The contents of files, by the names that a HAR gives them. */
export type AttachedFiles = ReadonlyMap<string, Buffer>

export interface Broken {
  /** Says why, and never quotes the record. */
  broken: string
  /** Set if the damage hides whatever followed it. */
  endsFile?: boolean
}

/** What a file holds at one position, such as `line 7`. */
export type Recorded = { position: string } & ({ exchange: RecordedExchange } | Incomplete | Broken)

/** Takes a file's bytes in pieces of any size, and hands on each record as soon as it is whole. */
export interface Reader {
  push(chunk: Buffer): void
  end(): void
}
export type Emit = (recorded: Recorded) => void

/** What `read` gives, or why it could not. */
export function attempt(position: string, read: () => RecordedExchange | Incomplete): Recorded {
  try {
    const found = read()
    return 'skipped' in found ? { position, ...found } : { position, exchange: found }
  } catch (error) {
    if (error instanceof UnreadableError) return { position, broken: error.message }
    throw error
  }
}

export const TOO_LARGE = `larger than the limit of ${MAX_RECORD_BYTES / 2 ** 20} MiB`

/** Gathers a record that spans chunks. Past the limit it holds nothing, and `take` gives undefined. */
export function gatherer(): { add(piece: Buffer): void; take(last: Buffer): Buffer | undefined } {
  let pieces: Buffer[] = []
  let size = 0
  return {
    add(piece) {
      size += piece.length
      if (size > MAX_RECORD_BYTES) pieces = []
      else pieces.push(piece)
    },
    take(last) {
      const whole = size + last.length > MAX_RECORD_BYTES ? undefined : size ? Buffer.concat([...pieces, last]) : last
      pieces = []
      size = 0
      return whole
    },
  }
}

/** Cuts at each `separator`. `each` gets the records numbered from 1, and undefined for one that is too large. */
export function splitAt(separator: Buffer, each: (record: Buffer | undefined, number: number) => void): Reader {
  const gathered = gatherer()
  let tail: Buffer = Buffer.alloc(0)
  let number = 0
  return {
    push(next) {
      const chunk = tail.length ? Buffer.concat([tail, next]) : next
      let start = 0
      for (let end = chunk.indexOf(separator); end >= 0; end = chunk.indexOf(separator, start)) {
        each(gathered.take(chunk.subarray(start, end)), ++number)
        start = end + separator.length
      }
      // A separator may lie across two chunks.
      const safe = Math.max(start, chunk.length - separator.length + 1)
      gathered.add(chunk.subarray(start, safe))
      tail = chunk.subarray(safe)
    },
    end: () => each(gathered.take(tail), ++number),
  }
}

export function isBlank(bytes: Buffer): boolean {
  return bytes.every((byte) => byte <= 0x20)
}
