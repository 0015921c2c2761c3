import { isUtf8 } from 'node:buffer'
import { sqlError } from './errors.js'

/** One whole message of PostgreSQL's protocol 3.0: a type byte, a length and the rest. */
export type Frame = Buffer

export const HEADER_BYTES = 5
/** What a startup packet may have in place of a protocol version. */
export const [CANCEL_REQUEST, SSL_REQUEST, GSS_REQUEST] = [80877102, 80877103, 80877104]

export function typeOf(frame: Frame): string {
  return String.fromCharCode(frame[0] as number)
}

/** Builds a message. Each string gets its terminating zero byte. */
export function frame(type: string, ...parts: (string | Buffer)[]): Frame {
  return frameOf(type, parts)
}

/** As `frame`, for more parts than a call can take as arguments. */
export function frameOf(type: string, parts: (string | Buffer)[]): Frame {
  let size = HEADER_BYTES
  for (const part of parts) size += typeof part === 'string' ? Buffer.byteLength(part) + 1 : part.length
  const bytes = Buffer.allocUnsafe(size)
  bytes[0] = type.charCodeAt(0)
  let at = bytes.writeInt32BE(size - 1, 1)
  for (const part of parts) {
    if (typeof part === 'string') at = bytes.writeUInt8(0, at + bytes.write(part, at))
    else at += part.copy(bytes, at)
  }
  return bytes
}

export function int16(value: number): Buffer {
  const bytes = Buffer.allocUnsafe(2)
  bytes.writeUInt16BE(value)
  return bytes
}

export function int32(value: number): Buffer {
  const bytes = Buffer.allocUnsafe(4)
  bytes.writeUInt32BE(value >>> 0)
  return bytes
}

/** Reads the fields of a message in turn. One that is not there is the protocol error that the server would give. */
export class Fields {
  constructor(
    private readonly message: Buffer,
    public at: number = HEADER_BYTES,
  ) {}

  private skip(length: number): number {
    if (length < 0 || this.at + length > this.message.length) throw sqlError('08P01', 'invalid message format')
    this.at += length
    return this.at - length
  }

  bytes(length: number = this.message.length - this.at): Buffer {
    return this.message.subarray(this.skip(length), this.at)
  }

  char(): string {
    return String.fromCharCode(this.message[this.skip(1)] as number)
  }

  int16(): number {
    return this.message.readUInt16BE(this.skip(2))
  }

  int32(): number {
    return this.message.readInt32BE(this.skip(4))
  }

  string(): string {
    const bytes = this.bytes(this.message.indexOf(0, this.at) - this.at)
    this.skip(1)
    if (!isUtf8(bytes)) throw sqlError('22021', 'invalid byte sequence for encoding "UTF8"')
    return bytes.toString()
  }

  /** A parameter or a column. */
  value(): Buffer | null {
    const length = this.int32()
    return length === -1 ? null : this.bytes(length)
  }

  list<T>(read: () => T): T[] {
    const items: T[] = []
    for (let left = this.int16(); left > 0; left--) items.push(read())
    return items
  }
}

/** Gives a function that takes a stream's chunks, and passes on each whole message. It throws at a wrong length. */
export function splitFrames(maxBytes: () => number, take: (frame: Frame) => void): (chunk: Buffer) => void {
  let chunks: Buffer[] = []
  let missing = HEADER_BYTES
  return (chunk) => {
    chunks.push(chunk)
    missing -= chunk.length
    if (missing > 0) return
    const bytes = chunks.length > 1 ? Buffer.concat(chunks) : chunk
    for (let at = 0; ; ) {
      let size = HEADER_BYTES
      if (bytes.length - at >= size) size = bytes.readInt32BE(at + 1) + 1
      if (size < HEADER_BYTES) throw sqlError('08P01', 'invalid message length')
      if (size > maxBytes()) throw sqlError('54000', `a message may have at most ${maxBytes()} bytes`)
      missing = at + size - bytes.length
      if (missing > 0) {
        chunks = at < bytes.length ? [bytes.subarray(at)] : []
        return
      }
      take(bytes.subarray(at, at + size))
      at += size
    }
  }
}
