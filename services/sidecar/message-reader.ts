import { joinChunks, MAX_HEADER_BYTES, NO_BYTES } from '../../packages/http/message.js'
import { type Head, parseHead } from './head.js'

/** A stretch of a connection's bytes. The parts that a reader gives add up to the bytes that it was fed. */
export interface Part {
  /**
   * `content` is a piece of a body, and `framing` a chunk's size or end, or a trailer. `gap` is a line end between
   * messages. From the first `unreadable` part on, all are.
   */
  kind: 'head' | 'content' | 'framing' | 'gap' | 'unreadable'
  bytes: Buffer
  head: Head | undefined
  /** It is the last of its message. */
  ends: boolean
  /** Another reader may not find the same end of the message. */
  isAmbiguous: boolean
}

type State = 'head' | 'body' | 'until-close' | 'chunk-size' | 'chunk' | 'chunk-end' | 'trailers' | 'lost'

const CR = 0x0d
const LF = 0x0a
/** What a head may begin with, so that another protocol is not held up for a blank line that never comes. */
const MAY_BE_HEAD = /^(?:[A-Z][^\n]*(?:$| HTTP\/1\.\d\r?\n)|HTTP\/1\.\d )/
const CHUNK_SIZE = /^([\da-f]{1,12})(?:;[\t -~]*)?\r\n$/i
const PADDED_CHUNK_SIZE = /^[ \t]*0*([\da-f]{1,12})[ \t]*(?:;[^\r]*)?\r?\n$/i
const TRAILER = /^(?:[\w-]+:[\t -~\x80-\xff]*)?\r\n$/

/** Cuts one direction of a connection into the parts of HTTP/1 messages. It holds back only an unfinished head or line. */
export class MessageReader {
  private state: State = 'head'
  private chunk = NO_BYTES
  private at = 0
  private remaining = 0
  /** The unfinished head or line. */
  private pending: Buffer[] = []
  private pendingBytes = 0
  private lines = 0
  private isLineBlank = true

  get isInHead(): boolean {
    return this.state === 'head'
  }

  get isBetweenMessages(): boolean {
    return this.state === 'head' && this.pendingBytes === 0
  }

  /** Whether only a clean close of the connection would show that the bytes so far are all there is. */
  get endsWithClose(): boolean {
    return this.state === 'until-close' || this.state === 'lost'
  }

  /** Whether it still has part of a head or a line from what it was fed. */
  get holdsBytes(): boolean {
    return this.pendingBytes > 0
  }

  get hasInput(): boolean {
    return this.at < this.chunk.length
  }

  /** All that was fed before must have been read, or taken back. */
  feed(chunk: Buffer): void {
    this.chunk = chunk
    this.at = 0
  }

  /** Takes back what was fed and has not been read. */
  takeInput(): Buffer {
    return this.take(this.chunk.length)
  }

  /** Reads on, if there is input. It reads requests, or with `answers` the response to a request of that method. */
  next(answers?: string): Part | undefined {
    if (!this.hasInput) return undefined
    switch (this.state) {
      case 'head':
        return this.readHead(answers)
      case 'body':
      case 'chunk':
        return this.readContent()
      case 'until-close':
        return this.part('content', this.takeInput(), 'until-close')
      case 'lost':
        return this.giveUp(this.takeInput())
      default:
        return this.readLine()
    }
  }

  /** The connection has ended. Gives the end of a message that ends with it, or the bytes that were held back. */
  finish(): Part | undefined {
    if (this.state === 'until-close') return this.part('content', NO_BYTES, 'head')
    return this.pendingBytes > 0 ? this.giveUp(this.takePending()) : undefined
  }

  private readHead(answers: string | undefined): Part | undefined {
    const { chunk, at, lines } = this
    if (this.pendingBytes === 0 && (chunk[at] === CR || chunk[at] === LF)) {
      let end = at
      while (chunk[end] === CR || chunk[end] === LF) end++
      return this.part('gap', this.take(end), 'head')
    }
    const end = this.endOfHead()
    const isStart = this.pendingBytes === 0 || (lines === 0 && this.lines > 0)
    if (!this.collect(end)) return this.giveUp(this.takePending())
    if (end < 0) {
      const mayBeHead = !isStart || MAY_BE_HEAD.test(joinChunks(this.pending).toString('latin1'))
      return mayBeHead ? undefined : this.giveUp(this.takePending())
    }
    const bytes = this.takePending()
    const head = parseHead(bytes, answers)
    if (!head) return this.giveUp(bytes)
    const { length } = head
    if (typeof length === 'number') this.remaining = length
    const state = length === 'chunked' ? 'chunk-size' : length === 'until-close' ? length : length ? 'body' : 'head'
    return this.part('head', bytes, state, head.isAmbiguous, head)
  }

  /** The offset after the first blank line, or -1. */
  private endOfHead(): number {
    const { chunk } = this
    let isBlank = this.isLineBlank
    for (let i = this.at; i < chunk.length; i++) {
      const byte = chunk[i]
      if (byte === LF) {
        if (isBlank) return i + 1
        isBlank = true
        this.lines++
      } else if (byte !== CR) isBlank = false
    }
    this.isLineBlank = isBlank
    return -1
  }

  private readContent(): Part {
    const bytes = this.take(Math.min(this.chunk.length, this.at + this.remaining))
    this.remaining -= bytes.length
    return this.part('content', bytes, this.remaining > 0 ? this.state : this.state === 'body' ? 'head' : 'chunk-end')
  }

  private readLine(): Part | undefined {
    const lineFeed = this.chunk.indexOf(LF, this.at)
    if (!this.collect(lineFeed < 0 ? -1 : lineFeed + 1)) return this.giveUp(this.takePending())
    if (lineFeed < 0) return undefined
    const bytes = this.takePending()
    const line = bytes.toString('latin1')
    const isBlank = line === '\r\n' || line === '\n'
    if (this.state === 'trailers')
      return this.part('framing', bytes, isBlank ? 'head' : 'trailers', !TRAILER.test(line))
    if (this.state === 'chunk-end')
      return isBlank ? this.part('framing', bytes, 'chunk-size', line === '\n') : this.giveUp(bytes)
    const regular = CHUNK_SIZE.exec(line)
    const size = (regular ?? PADDED_CHUNK_SIZE.exec(line))?.[1]
    if (size === undefined) return this.giveUp(bytes)
    this.remaining = Number.parseInt(size, 16)
    return this.part('framing', bytes, this.remaining > 0 ? 'chunk' : 'trailers', !regular)
  }

  /** Moves the input up to `end`, or all of it for -1, to what is pending. Gives false if that is now too long. */
  private collect(end: number): boolean {
    const bytes = this.take(end < 0 ? this.chunk.length : end)
    this.pending.push(bytes)
    this.pendingBytes += bytes.length
    return this.pendingBytes <= MAX_HEADER_BYTES
  }

  private takePending(): Buffer {
    const bytes = joinChunks(this.pending)
    this.pending = []
    this.pendingBytes = this.lines = 0
    this.isLineBlank = true
    return bytes
  }

  private take(end: number): Buffer {
    const { chunk, at } = this
    if (end < chunk.length) this.at = end
    else this.feed(NO_BYTES)
    return at === 0 && end === chunk.length ? chunk : chunk.subarray(at, end)
  }

  private giveUp(bytes: Buffer): Part {
    return this.part('unreadable', bytes, 'lost', true)
  }

  private part(kind: Part['kind'], bytes: Buffer, next: State, isAmbiguous = false, head?: Head): Part {
    this.state = next
    return { kind, bytes, head, ends: next === 'head' && kind !== 'gap', isAmbiguous }
  }
}
