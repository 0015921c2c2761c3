import type { Socket } from 'node:net'
import type { Writable } from 'node:stream'
import type { Call, CallTap, HeadListener } from '../../packages/gateway/call.js'
import { NO_BYTES } from '../../packages/http/message.js'
import { type HeaderList, headerValue, withoutHeaders } from '../../packages/model/traffic/headers.js'
import type { SkipReason } from '../../packages/model/verdicts/verdict.js'
import { resetAfterFlush } from './after-flush.js'
import { AnswerWriter } from './answer-writer.js'
import { type Head, printHead } from './head.js'
import type { Part } from './message-reader.js'
import type { Rewrite } from './rewrite.js'

/** The most that is held of a request while nobody awaits its body, and while someone does. */
const MAX_HELD_BYTES = 64 * 1024
const MAX_AWAITED_BYTES = 32 * 2 ** 20
/** What a held part is charged beyond its bytes, so that tiny chunks cannot pile up without end. */
const PART_OVERHEAD = 256

/** What a call needs of its connection. */
export interface CallHost {
  readonly client: Socket
  readonly rewrite: Rewrite | undefined
  toLegacy(bytes: Buffer): void
  /** A request that was held has gone to legacy, or can take more of its body. */
  wake(): void
  /** The candidate's answer has been written. */
  served(closes: boolean): void
}

/** One request on a client's connection. Its bytes are held until the observer sends it to legacy or to the candidate. */
export class SocketCall implements Call {
  readonly method: string
  readonly target: string
  readonly hasBody: boolean
  headers: HeaderList
  isBroken = false
  /** `taken` means that the candidate has it, and legacy never will. */
  state: 'held' | 'sent' | 'taken' = 'held'
  /** Set once the candidate answers. */
  writer: AnswerWriter | undefined
  private held: Part[] = []
  private heldBytes = 0
  private upload: Writable | undefined
  private hasEnded: boolean
  private tap: CallTap | undefined
  private failure: SkipReason | undefined
  private headListener: HeadListener | undefined
  private closeListeners: ((isAnswered: boolean) => void)[] | undefined
  private isAnswered: boolean | undefined

  constructor(
    private readonly host: CallHost,
    readonly head: Head,
    private readonly headBytes: Buffer,
  ) {
    this.method = head.method
    this.target = head.target
    this.headers = host.rewrite?.observed(head.headers, host.client.remoteAddress) ?? head.headers
    this.hasBody = head.length !== 0
    this.hasEnded = !this.hasBody
  }

  get socket(): Socket {
    return this.host.client
  }

  /** Whether the chunks of its answer are being kept. */
  get isCapturing(): boolean {
    return this.tap?.isDone === false
  }

  /** Whether the connection must wait before it reads more of the body. */
  get isFull(): boolean {
    if (this.state !== 'held') return this.upload?.writableNeedDrain ?? false
    return this.heldBytes > (this.tap?.awaitsBody ? MAX_AWAITED_BYTES : MAX_HELD_BYTES)
  }

  /** Takes the next part of the request's body. */
  receive(part: Part): void {
    if (this.state === 'sent') this.host.toLegacy(part.bytes)
    else if (this.state === 'taken') this.sendUpload(part)
    else {
      this.held.push(part)
      this.heldBytes += part.bytes.length + PART_OVERHEAD
    }
    if (part.kind === 'content') this.tap?.requestData(part.bytes)
    this.hasEnded = part.ends
    if (part.ends) this.tap?.requestEnd()
  }

  /** Takes the next part of legacy's final answer. */
  answer({ kind, head, bytes }: Part): void {
    if (head) this.showHead(head.status, head.headers)
    else if (kind === 'content') this.tap?.responseData(bytes)
  }

  /** The rest of the request's body cannot be read. What was held goes to legacy at once, ahead of that rest. */
  breakOff(reason: SkipReason): void {
    this.isBroken = true
    this.failure ??= reason
    if (this.state === 'taken' && this.isAnswered === undefined) this.destroy()
    else this.toLegacy()
    this.tap?.finish(reason)
  }

  /** The answer has ended, or with a reason, will not be captured. */
  close(reason?: SkipReason): void {
    if (this.isAnswered !== undefined) return
    this.isAnswered = reason === undefined
    this.failure ??= reason
    if (reason === 'aborted') this.tap?.clientLeft()
    else this.tap?.finish(reason)
    if (this.closeListeners) for (const listener of this.closeListeners) listener(this.isAnswered)
  }

  dropHeaders(drop: (name: string) => boolean): void {
    this.headers = withoutHeaders(this.headers, drop)
  }

  onHead(listener: HeadListener): void {
    this.headListener = listener
  }

  attach(tap: CallTap): void {
    this.tap = tap
    if (this.failure) tap.finish(this.failure)
    if (!this.hasBody) return
    for (const { kind, bytes } of this.held) if (kind === 'content') tap.requestData(bytes)
    if (this.hasEnded) tap.requestEnd()
  }

  hold(): () => void {
    this.askForBody()
    return () => {}
  }

  toLegacy(): void {
    if (this.state !== 'held') return
    const { host, head } = this
    this.state = 'sent'
    if (!host.rewrite && this.headers === head.headers) host.toLegacy(this.headBytes)
    else {
      const [target, headers] = host.rewrite?.forLegacy(head.target, this.headers) ?? [head.target, this.headers]
      host.toLegacy(printHead(`${head.method} ${target} HTTP/1.${head.isHttp10 ? 0 : 1}`, headers))
    }
    if (this.held.length > 0) for (const { bytes } of this.held.splice(0)) host.toLegacy(bytes)
    host.wake()
  }

  isWhole(): boolean {
    return this.hasEnded
  }

  isGone(): boolean {
    return this.socket.destroyed
  }

  onClose(listener: (isAnswered: boolean) => void): void {
    if (this.isAnswered === undefined) this.closeListeners = [...(this.closeListeners ?? []), listener]
    else listener(this.isAnswered)
  }

  pipeBody(to: Writable): void {
    // Its body broke off while the candidate was being dialled, and legacy has it.
    if (this.state === 'sent') return void to.destroy(new Error('The request is malformed'))
    this.state = 'taken'
    this.upload = to.on('drain', () => this.host.wake()).on('close', () => this.host.wake())
    for (const part of this.held.splice(0)) this.sendUpload(part)
    this.askForBody()
  }

  writeHead(status: number, statusText: string, headers: HeaderList): void {
    if (this.state === 'sent') return
    this.state = 'taken'
    this.writer = new AnswerWriter(this.socket, this.head, status, statusText, headers)
    this.showHead(status, headers)
  }

  write(chunk: Buffer, drained: () => void): boolean {
    const hasRoom = this.writer?.write(chunk) ?? true
    if (!hasRoom) this.socket.once('drain', drained)
    this.tap?.responseData(chunk)
    return hasRoom
  }

  end(chunk = NO_BYTES, trailers: HeaderList = []): void {
    if (!this.writer) return
    this.writer.end(chunk, trailers)
    this.upload = undefined
    this.tap?.responseData(chunk)
    this.host.served(this.writer.closes)
  }

  destroy(): void {
    if (this.state !== 'sent') resetAfterFlush(this.socket)
  }

  private showHead(status: number, headers: HeaderList): void {
    this.headListener?.(status, () => headers)
    this.tap?.responseHead(status, headers)
  }

  /** A client that waits for `100 Continue` gets it here, so legacy must not be asked for another. */
  private askForBody(): void {
    if (this.hasEnded) return
    if (!this.head.isHttp10 && headerValue(this.headers, 'expect')?.toLowerCase() === '100-continue') {
      this.socket.write('HTTP/1.1 100 Continue\r\n\r\n')
      this.dropHeaders((name) => name === 'expect')
    }
    this.host.wake()
  }

  private sendUpload({ kind, bytes, ends }: Part): void {
    if (kind === 'content') this.upload?.write(bytes)
    if (ends) this.upload?.end()
  }
}
