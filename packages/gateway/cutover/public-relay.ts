import type { Dispatcher } from 'undici'
import { decompress } from '../../body/decompress.js'
import { FULL_LIMITS } from '../../body/limits.js'
import type { Relaying } from '../../http/forward.js'
import { isBodiless, isEndless, joinChunks } from '../../http/message.js'
import { type HeaderList, headerValue, withoutHeaders } from '../../model/traffic/headers.js'
import { unlessThrown } from '../../runtime/unless-thrown.js'
import type { PublicAddress } from './public-address.js'

const MAX_HELD_BYTES = 2 ** 20
const LIMITS = { ...FULL_LIMITS, bytes: 8 * MAX_HELD_BYTES }
const TEXT = /^(text\/|application\/[^;]*(json|xml|script|yaml|urlencoded))/i
/** These describe the bytes that the candidate sent. */
const OF_THE_BYTES = /^(content-(length|encoding|md5|digest)|(repr-)?digest)$/
/** The end of a chunk that may be the start of a link, which is kept back until the next chunk completes it. */
const OPEN_LINK = /(h|ht|htt|https?|w|wss?|(https?|wss?)?[:%\\/][\w.:/\\%[\]-]*)$/i
const LONGEST_LINK = 400

/**
 * Relays the candidate's answer with the client's address in place of the candidate's own. Text that has a stated length
 * or is compressed is held until it is whole, so that it goes on byte for byte if it does not name the candidate.
 */
export class PublicRelay implements Relaying {
  private state: 'passing' | 'holding' | 'rewriting' = 'passing'
  private headers: string[] = []
  private sendHead: (headers: string[]) => void = () => {}
  private readonly held: Buffer[] = []
  private heldBytes = 0
  private tail = ''

  constructor(
    private readonly relay: Relaying,
    private readonly address: PublicAddress,
    private readonly method: string,
  ) {}

  start(controller: Dispatcher.DispatchController): void {
    this.relay.start(controller)
  }

  head(status: number, statusText: string, given: HeaderList): void {
    const headers = this.address.inHeaders(given)
    const has = (name: string): boolean => headerValue(headers, name) !== undefined
    this.headers = headers
    this.sendHead = (sent) => this.relay.head(status, statusText, sent)
    if (status !== 206 && !isBodiless(this.method, status) && TEXT.test(headerValue(headers, 'content-type') ?? '')) {
      if (!has('content-length') && !has('content-encoding')) this.state = 'rewriting'
      else if (!isEndless(headers)) this.state = 'holding'
    }
    if (this.state !== 'holding') this.sendHead(headers)
  }

  data(chunk: Buffer): void {
    if (this.state === 'passing') this.relay.data(chunk)
    else if (this.state === 'rewriting') this.rewrite(chunk)
    else {
      this.held.push(chunk)
      this.heldBytes += chunk.length
      if (this.heldBytes > MAX_HELD_BYTES) this.releaseStart(joinChunks(this.held.splice(0)))
    }
  }

  end(trailers?: HeaderList): void {
    if (this.state === 'holding') this.releaseWhole(joinChunks(this.held))
    else if (this.tail) this.relay.data(Buffer.from(this.address.inText(this.tail), 'latin1'))
    this.relay.end(trailers)
  }

  fail(error: Error): void {
    // The client of a write is to learn its status, even if the body breaks off.
    if (this.state === 'holding') this.sendHead(this.headers)
    this.relay.fail(error)
  }

  private releaseStart(start: Buffer): void {
    const text = headerValue(this.headers, 'content-encoding') ? '' : start.toString('latin1')
    if (this.address.inText(text) === text) this.release(this.headers, start)
    else {
      this.state = 'rewriting'
      this.sendHead(withoutHeaders(this.headers, (name) => OF_THE_BYTES.test(name)))
      this.rewrite(start)
    }
  }

  private releaseWhole(body: Buffer): void {
    const plain = unlessThrown(() => decompress(body, headerValue(this.headers, 'content-encoding') ?? '', LIMITS))
    const text = plain && this.address.mayBeIn(plain) ? plain.toString('latin1') : ''
    const changed = this.address.inText(text)
    if (changed === text) this.release(this.headers, body)
    else {
      const headers = withoutHeaders(this.headers, (name) => OF_THE_BYTES.test(name))
      this.release([...headers, 'Content-Length', String(changed.length)], Buffer.from(changed, 'latin1'))
    }
  }

  private release(headers: string[], bytes: Buffer): void {
    this.state = 'passing'
    this.sendHead(headers)
    this.relay.data(bytes)
  }

  private rewrite(chunk: Buffer): void {
    const text = this.tail + chunk.toString('latin1')
    this.tail = OPEN_LINK.exec(text.slice(-LONGEST_LINK))?.[0] ?? ''
    const end = text.length - this.tail.length
    if (end > 0) this.relay.data(Buffer.from(this.address.inText(text.slice(0, end)), 'latin1'))
  }
}
