import type { Socket } from 'node:net'
import type { Dial, Dialled } from '../../packages/http/dial.js'
import { joinChunks } from '../../packages/http/message.js'

/** The most that is taken while the connection is being made. */
const MAX_EARLY_BYTES = 16 * 1024

export interface LinkListener {
  fromLegacy(chunk: Buffer): void
  /** Legacy sends no more: it has closed its side, or with an `error`, the connection is broken or was never made. */
  legacyEnded(error?: Error): void
  /** The link has become able to take more. */
  wake(): void
}

/** One client's connection to legacy. It can be written to while it is still being made. */
export class LegacyLink {
  hasAnswered = false
  private dialled: Dialled | undefined
  private queued: Buffer[] = []
  private earlyBytes = 0
  private state: 'open' | 'ending' | 'closed' = 'open'

  constructor(
    dial: Dial,
    client: Socket,
    private readonly listener: LinkListener,
  ) {
    dial(client, (chunk) => {
      this.hasAnswered = true
      if (this.state !== 'closed') listener.fromLegacy(chunk)
    }).then(
      (dialled) => this.connected(dialled),
      (error) => this.ended(error),
    )
  }

  get isConnected(): boolean {
    return this.dialled !== undefined
  }

  get isFull(): boolean {
    return this.state === 'open' && (this.dialled?.socket.writableNeedDrain ?? this.earlyBytes > MAX_EARLY_BYTES)
  }

  /** The bytes leave at the next `flush`, so that a head and its body share a packet. */
  write(bytes: Buffer): void {
    if (this.state !== 'open') return
    this.queued.push(bytes)
    if (!this.dialled) this.earlyBytes += bytes.length
  }

  flush(): void {
    if (!this.dialled || this.queued.length === 0) return
    this.dialled.socket.write(joinChunks(this.queued))
    this.queued = []
  }

  pause(): void {
    this.dialled?.socket.pause()
  }

  resume(): void {
    this.dialled?.socket.resume()
  }

  /** Closes the sending side. */
  end(): void {
    if (this.state !== 'open') return
    this.state = 'ending'
    this.flush()
    this.dialled?.socket.end()
  }

  /** Resets the connection if closing it would leave its port unusable for a minute. Gives whether it did. */
  resetIfBound(): boolean {
    if (this.state !== 'open' || !this.dialled?.isBound) return false
    this.state = 'closed'
    this.dialled.socket.resetAndDestroy()
    return true
  }

  /** Sends what was written, and closes. The listener hears no more. */
  close(): void {
    this.state = 'closed'
    this.flush()
    this.dialled?.socket.destroySoon()
  }

  private connected(dialled: Dialled): void {
    const { socket } = dialled
    this.dialled = dialled
    socket
      .on('drain', () => this.listener.wake())
      .on('end', () => this.ended())
      .on('error', (error) => this.ended(error))
    this.flush()
    if (this.state === 'ending') socket.end()
    else if (this.state === 'closed') socket.destroySoon()
    this.listener.wake()
  }

  private ended(error?: Error): void {
    if (this.state === 'closed') return
    if (error) this.state = 'closed'
    this.listener.legacyEnded(error)
  }
}
