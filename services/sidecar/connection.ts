import type { Socket } from 'node:net'
import type { Observer } from '../../packages/gateway/observer.js'
import type { Dial } from '../../packages/http/dial.js'
import { originForm } from '../../packages/model/traffic/origin.js'
import type { SkipReason } from '../../packages/model/verdicts/verdict.js'
import { MIN_POOLED_BYTES } from '../../packages/runtime/buffer-pool.js'
import { resetAfterFlush, returnAfterFlush } from './after-flush.js'
import type { Head } from './head.js'
import { LegacyLink, type LinkListener } from './legacy-link.js'
import { MessageReader, type Part } from './message-reader.js'
import type { Rewrite } from './rewrite.js'
import { type CallHost, SocketCall } from './socket-call.js'

const MAX_PIPELINED = 64
const UNKNOWN_REQUEST = { method: 'GET', target: '/', headers: [] }
const refusal = (status: string): string =>
  `HTTP/1.1 ${status}\r\nContent-Type: text/plain\r\nContent-Length: ${status.length - 3}\r\nConnection: close\r\n\r\n${status.slice(4)}\n`

export interface ConnectionContext {
  observer: Observer
  dial: Dial
  rewrite: Rewrite | undefined
  isDraining: boolean
  noAnswer(error: Error | undefined): void
}

/** A client's connection and its own connection to legacy. Bytes are passed on as they come, and read on the side. */
export class Connection implements CallHost, LinkListener {
  readonly rewrite: Rewrite | undefined
  /**
   * What becomes of the client's bytes. They are `observed` until their framing is in doubt. From then on they are
   * `relayed` and only counted, or `dropped` if they would have to be rewritten. In a `tunnel` they are not HTTP.
   */
  private mode: 'observed' | 'relayed' | 'dropped' | 'tunnel' = 'observed'
  private readonly requests = new MessageReader()
  private readonly answers = new MessageReader()
  /** The requests that await their answers, oldest first. One that is held is always alone. */
  private readonly calls: SocketCall[] = []
  /** The request whose body is arriving. */
  private receiving: SocketCall | undefined
  private legacy: LegacyLink | undefined
  /** Large chunks from legacy that the reader or a capture may still hold. */
  private readonly borrowed: Buffer[] = []
  /** Why no further request can be paired with an answer, once that is so. */
  private unpaired: SkipReason | undefined
  /** The latest request has not gone to legacy, so the client must not see what legacy does with an idle connection. */
  private isLegacyBypassed = false
  private isReading = false
  private clientEnd: 'before-answer' | 'during-answer' | undefined
  private idleChecks = 0

  constructor(
    private readonly context: ConnectionContext,
    readonly client: Socket,
  ) {
    this.rewrite = context.rewrite
    client
      .on('data', (chunk: Buffer) => this.fromClient(chunk))
      .on('drain', () => this.clientDrained())
      .on('end', () => this.clientEnded())
      .on('error', () => {})
      .on('close', () => this.clientClosed())
  }

  /** Closes the connection once this many checks in a row have found it idle. Legacy times its own connections. */
  closeIfIdle(checks: number): void {
    this.idleChecks = this.isIdle() ? this.idleChecks + 1 : 0
    if (this.idleChecks >= checks) this.client.destroySoon()
  }

  toLegacy(bytes: Buffer): void {
    if (this.mode === 'dropped') return
    this.isLegacyBypassed = false
    this.legacy ??= new LegacyLink(this.context.dial, this.client, this)
    this.legacy.write(bytes)
  }

  /** Goes on with whatever was waiting. What still has to wait stops again. */
  wake(): void {
    if (this.isReading) return
    const { client, legacy, calls } = this
    legacy?.flush()
    if (client.isPaused()) client.resume()
    if ((!this.clientEnd && !client.destroyed) || (calls[0] && calls[0].state !== 'sent')) return
    const isReset = this.mode === 'observed' && calls.length === 0 && legacy?.resetIfBound()
    if (client.destroyed) legacy?.close()
    else if (!legacy || isReset || this.isLegacyBypassed) client.end()
    else legacy.end()
  }

  served(closes: boolean): void {
    this.calls.shift()?.close()
    if (closes) {
      this.mode = 'dropped'
      this.client.end()
    }
    this.wake()
  }

  fromLegacy(chunk: Buffer): void {
    const { client, answers, calls, borrowed } = this
    if (this.isLegacyBypassed) return void this.dropLegacy()
    client.write(chunk)
    if (client.writableLength >= client.writableHighWaterMark) this.legacy?.pause()
    answers.feed(chunk)
    while (answers.hasInput && (calls[0] || !this.unpaired)) {
      const part = answers.next(calls[0]?.method ?? 'GET')
      if (part && part.kind !== 'gap') this.readAnswer(part)
    }
    if (chunk.length >= MIN_POOLED_BYTES) borrowed.push(chunk)
    if (borrowed.length > 0 && !answers.holdsBytes && !calls[0]?.isCapturing)
      returnAfterFlush(client, borrowed.splice(0))
    this.wake()
  }

  legacyEnded(error?: Error): void {
    const { client, answers, calls } = this
    if (this.isLegacyBypassed) return void this.dropLegacy()
    const { hasAnswered, isConnected } = this.legacy as LegacyLink
    // A server may stop writing when its client closes, and nothing then shows that the answer was cut short.
    const last = error || this.clientEnd === 'during-answer' ? undefined : answers.finish()
    if (last?.ends) this.readAnswer(last)
    const hasClientLeft = isConnected && this.clientEnd !== undefined
    // On a connection that has been used, the client sees the close, and sends its request again as it would to legacy.
    const isUnanswered = !hasAnswered && (!isConnected || (calls.length > 0 && !hasClientLeft))
    this.stopPairing(hasClientLeft ? 'aborted' : 'no-response')
    if (isUnanswered) this.context.noAnswer(error)
    if (client.writable) {
      if (isUnanswered) client.end(refusal('502 Bad Gateway'))
      else if (error && (answers.endsWithClose || this.mode !== 'observed')) resetAfterFlush(client)
      else client.end()
    }
    this.wake()
  }

  private isIdle(): boolean {
    const { mode, requests } = this
    if (this.calls.length > 0) return false
    if (this.client.writableEnded) return true
    if (this.context.isDraining) return mode === 'tunnel' || (mode === 'observed' && requests.isBetweenMessages)
    // Legacy cannot time a head that it has not been sent yet.
    return !this.legacy || (mode === 'observed' && requests.isInHead && !requests.isBetweenMessages)
  }

  private fromClient(chunk: Buffer): void {
    const { client, requests } = this
    this.isReading = true
    requests.feed(chunk)
    while (requests.hasInput) {
      if (this.mustWait()) client.pause().unshift(requests.takeInput())
      else if (this.mode === 'tunnel' || this.mode === 'dropped') this.toLegacy(requests.takeInput())
      else if (this.mode === 'relayed') this.relay(requests.takeInput())
      else this.readRequest(requests.next())
    }
    this.isReading = false
    this.legacy?.flush()
  }

  private mustWait(): boolean {
    const { calls, legacy, receiving } = this
    if (this.mode === 'dropped') return false
    if (legacy?.isFull) return true
    if (this.mode !== 'observed') return false
    if (receiving) return receiving.isFull
    const last = calls.at(-1)
    if (!last) return this.client.writableNeedDrain && this.isLegacyBypassed
    // What follows an upgrade may not be HTTP, and a request that is held must not overtake another.
    return (
      last.head.upgrades || last.state !== 'sent' || calls.length >= MAX_PIPELINED || this.context.observer.mayHold()
    )
  }

  private readRequest(part: Part | undefined): void {
    if (!part) return
    const { head } = part
    if (part.isAmbiguous || (head && (this.unpaired || (this.rewrite && head.method === 'CONNECT'))))
      this.stopObserving(part)
    else if (head) this.observe(head, part.bytes)
    else if (this.receiving) this.receiving.receive(part)
    else if (!this.isLegacyBypassed) this.toLegacy(part.bytes)
    if (part.ends) this.receiving = undefined
  }

  private observe(head: Head, bytes: Buffer): void {
    const call = new SocketCall(this, head, bytes)
    if (this.context.isDraining && !head.upgrades && !head.closes) {
      head.closes = true
      call.dropHeaders((name) => name === 'connection')
      call.headers = [...call.headers, 'Connection', 'close']
    }
    this.idleChecks = 0
    this.isLegacyBypassed = true
    this.receiving = call
    this.calls.push(call)
    this.context.observer.observe(call)
  }

  /** Only legacy can say what `part` and all that follows it mean, so none of it may be held, or go anywhere else. */
  private stopObserving(part: Part): void {
    const { receiving, calls, legacy } = this
    const awaitsLegacy = calls[0]?.state === 'sent' || this.unpaired !== undefined
    this.mode = this.rewrite || receiving?.state === 'taken' ? 'dropped' : 'relayed'
    if (receiving) receiving.breakOff(this.clientEnd ? 'aborted' : 'malformed')
    else this.count(part)
    this.receiving = undefined
    this.toLegacy(part.bytes)
    if (this.mode === 'relayed') this.unpaired ??= 'malformed'
    else if (legacy && awaitsLegacy) legacy.end()
    else if (receiving?.state === 'taken') resetAfterFlush(this.client)
    else {
      this.stopPairing('malformed')
      this.client.end(refusal('400 Bad Request'))
    }
  }

  private relay(bytes: Buffer): void {
    const { requests } = this
    this.toLegacy(bytes)
    requests.feed(bytes)
    while (requests.hasInput) {
      const isNew = requests.isInHead
      const part = requests.next()
      if (isNew && part && part.kind !== 'gap') this.count(part)
    }
  }

  private count({ head }: Part): void {
    const { method, target, headers } = head ?? UNKNOWN_REQUEST
    this.context.observer.skip({ method, url: originForm(target), headers }, this.unpaired ?? 'malformed')
  }

  private readAnswer(part: Part): void {
    const { head } = part
    const [call] = this.calls
    if (!call || part.kind === 'unreadable') this.stopPairing('malformed')
    else if (head?.upgrades) {
      if (this.mode === 'observed' && call.head.upgrades) this.mode = 'tunnel'
      call.answer(part)
      this.stopPairing('stream')
    } else if (!head || head.status >= 200) {
      if (head?.closes) this.unpaired ??= 'no-response'
      call.answer(part)
      if (part.ends) this.calls.shift()?.close()
    }
  }

  private stopPairing(reason: SkipReason): void {
    this.unpaired ??= reason
    for (const call of this.calls.splice(0)) call.close(reason)
  }

  private dropLegacy(): void {
    this.legacy?.close()
    this.legacy = undefined
    this.wake()
  }

  private clientDrained(): void {
    this.legacy?.resume()
    this.wake()
  }

  private clientEnded(): void {
    this.clientEnd = this.answers.endsWithClose ? 'during-answer' : 'before-answer'
    if (this.mode === 'observed') this.readRequest(this.requests.finish())
    if (this.receiving?.state !== 'sent') this.receiving?.breakOff('aborted')
    // Nothing else would end a quiet stream from the candidate.
    if (this.calls[0]?.writer?.isEndless) this.client.destroy()
    this.wake()
  }

  private clientClosed(): void {
    if (this.receiving?.state === 'held') this.receiving.breakOff('aborted')
    for (const call of this.calls) call.close('aborted')
    // A write that is being rehearsed still goes to legacy, on a connection of its own.
    if (this.isLegacyBypassed) this.dropLegacy()
    else this.wake()
  }
}
