import { subscribe } from 'node:diagnostics_channel'
import type { Socket } from 'node:net'
import type { DiagnosticsChannel } from 'undici'
import { MAX_HEADER_BYTES, NO_BYTES } from './message.js'

const INTERIM = /^HTTP\/1\.\d 1\d\d/
const STATUS_END = 'HTTP/1.1 100'.length

/** For each socket whose answer has not begun, the bytes that may yet turn out to be an interim answer. */
const undecided = new WeakMap<Socket, Buffer>()
const filtered = new WeakSet<Socket>()
let isSubscribed = false

/**
 * Takes interim (1xx) answers out of what undici reads from `socket`. Older IIS and Java servers send `100 Continue`
 * unasked, and a client must accept that (RFC 9110 §15.2), but undici drops the connection and has no option for it.
 * Call it before undici has the socket, so that this listener is the first.
 */
export function dropInterimAnswers(socket: Socket): void {
  if (!isSubscribed) subscribe('undici:client:sendHeaders', expectAnswer)
  isSubscribed = true
  filtered.add(socket)
  socket.on('readable', () => {
    const earlier = undecided.get(socket)
    const chunk: Buffer | null = earlier ? socket.read() : null
    if (!earlier || !chunk) return
    const bytes = afterInterim(earlier.length > 0 ? Buffer.concat([earlier, chunk]) : chunk)
    if (bytes.length < STATUS_END || (isInterim(bytes) && bytes.length < MAX_HEADER_BYTES)) undecided.set(socket, bytes)
    else {
      undecided.delete(socket)
      socket.unshift(bytes)
    }
  })
}

function expectAnswer(message: unknown): void {
  const { socket } = message as DiagnosticsChannel.ClientSendHeadersMessage
  if (filtered.has(socket)) undecided.set(socket, NO_BYTES)
}

function isInterim(bytes: Buffer): boolean {
  return INTERIM.test(bytes.toString('latin1', 0, STATUS_END))
}

function afterInterim(bytes: Buffer): Buffer {
  let rest = bytes
  while (isInterim(rest) && rest.includes('\r\n\r\n')) rest = rest.subarray(rest.indexOf('\r\n\r\n') + 4)
  return rest
}
