import type { Socket } from 'node:net'
import { isBodiless, isEndless } from '../../packages/http/message.js'
import { type HeaderList, headerValue } from '../../packages/model/traffic/headers.js'
import { type Head, printHead } from './head.js'

/** Writes the candidate's answer to a client's socket, in a framing that the client understands. */
export class AnswerWriter {
  /** The connection must end with this answer. */
  readonly closes: boolean
  readonly isEndless: boolean
  private readonly isChunked: boolean

  constructor(
    private readonly client: Socket,
    request: Head,
    status: number,
    statusText: string,
    headers: HeaderList,
  ) {
    const hasLength = isBodiless(request.method, status) || headerValue(headers, 'content-length') !== undefined
    this.isChunked = !hasLength && !request.isHttp10
    this.closes = request.closes || (!hasLength && request.isHttp10)
    this.isEndless = isEndless(headers)
    const framing = ['Connection', this.closes ? 'close' : 'keep-alive']
    if (this.isChunked) framing.push('Transfer-Encoding', 'chunked')
    // undici has read the status text as UTF-8.
    const startLine = `HTTP/1.1 ${status} ${Buffer.from(statusText).toString('latin1')}`
    this.send(printHead(startLine, [...headers, ...framing]))
  }

  /** Gives false if the socket is full. */
  write(chunk: Buffer): boolean {
    if (chunk.length === 0) return true
    return this.isChunked ? this.send(`${chunk.length.toString(16)}\r\n`, chunk, '\r\n') : this.send(chunk)
  }

  end(chunk: Buffer, trailers: HeaderList): void {
    this.write(chunk)
    if (this.isChunked) this.send(printHead('0', trailers))
  }

  /** What is sent in one tick shares a packet. */
  private send(...pieces: (Buffer | string)[]): boolean {
    const { client } = this
    client.cork()
    process.nextTick(() => client.uncork())
    for (const piece of pieces) client.write(piece)
    return !client.writableNeedDrain
  }
}
