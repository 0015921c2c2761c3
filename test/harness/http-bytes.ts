import { once } from 'node:events'
import { connect, createServer, type Socket } from 'node:net'
import fc from 'fast-check'
import { listen } from '../../packages/http/listen.js'

// HTTP/1 as bytes, in strings of one character for each.

const textOf = (min: number, max: number, minLength = 0, maxLength = 12) =>
  fc.string({ unit: fc.integer({ min, max }).map((code) => String.fromCharCode(code)), minLength, maxLength })
const word = textOf(0x21, 0xff, 1).map((text) => text.replaceAll('\x7f', '~'))
const headers = fc
  .array(fc.tuple(fc.constantFrom('X-One', 'x-one', 'Cookie', 'ETag'), fc.array(word, { maxLength: 2 })), {
    maxLength: 3,
  })
  .map((pairs) => pairs.flatMap(([name, words]) => [name, words.join(' ')]))
const piece = fc.oneof(textOf(0, 255, 1), fc.constantFrom('\r\n\r\n', '0\r\n\r\n', 'GET / HTTP/1.1\r\n\r\n'))
const message = fc.record({
  headers,
  pieces: fc.array(piece, { maxLength: 3 }),
  isChunked: fc.boolean(),
  extension: fc.constantFrom('', ';a=b'),
  trailer: fc.constantFrom('', 'X-Sum: 9\r\n'),
})

function print(startLine: string, { headers, pieces, isChunked, extension, trailer }, isBodiless = false) {
  const body = pieces.join('')
  const all = [...headers, ...(isChunked ? ['Transfer-Encoding', 'chunked'] : ['Content-Length', `${body.length}`])]
  const lines = all.map((text, i) => (i % 2 ? `${text}\r\n` : `${text}: `)).join('')
  const chunks = pieces.map((text) => `${text.length.toString(16)}${extension}\r\n${text}\r\n`).join('')
  const framed = isChunked ? `${chunks}0\r\n${trailer}\r\n` : body
  const captured = { headers: all, body: Buffer.from(isBodiless ? '' : body, 'latin1') }
  return [`${startLine}\r\n${lines}\r\n${isBodiless ? '' : framed}`, captured] as const
}

/** Well-formed exchanges for one connection: the bytes of each side, and what a gateway should capture. */
export const exchanges = fc.array(
  fc
    .record({
      method: fc.constantFrom('GET', 'HEAD', 'POST'),
      url: fc.oneof(word, textOf(0x21, 0x7e), textOf(0x61, 0x7a)).map((text) => `/p?${text}`),
      status: fc.constantFrom(200, 204, 304, 404, 500),
      interim: fc.constantFrom('', '', 'HTTP/1.1 100 Continue\r\n\r\n', 'HTTP/1.1 103 Hints\r\nLink: </a>\r\n\r\n'),
      gap: fc.constantFrom('', '', '\r\n'),
      asked: message,
      answered: message,
    })
    .map(({ method, url, status, interim, gap, asked, answered }) => {
      const [request, sent] = print(`${method} ${url} HTTP/1.1`, asked)
      const isBodiless = method === 'HEAD' || status === 204 || status === 304
      const [answer, received] = print(`HTTP/1.1 ${status} Any`, answered, isBodiless)
      const captured = { request: { method, url, ...sent }, response: { status, ...received } }
      return { request: gap + request, answer: interim + answer, captured }
    }),
  { minLength: 1, maxLength: 4 },
)

export const cuts = fc.array(fc.nat(), { maxLength: 8 })

export function cut(text: string, at: number[]) {
  const ends = [...new Set([...at.map((n) => n % text.length), text.length])].filter(Boolean).sort((a, b) => a - b)
  return ends.map((end, i) => Buffer.from(text.slice(ends[i - 1] ?? 0, end), 'latin1'))
}

/** A socket, with all that it has received. */
export function recorded(socket: Socket) {
  const peer = {
    socket: socket.setNoDelay().on('error', () => {}),
    received: '',
    /** Gives `end`, or the code of the error that ended the connection. */
    ended: once(socket, 'end').then(
      () => 'end',
      ({ code }) => code,
    ),
    send: (text: string) => void socket.write(text, 'latin1'),
    async receive(length: number) {
      while (peer.received.length < length) await once(socket, 'data')
      return peer.received
    },
  }
  socket.on('data', (chunk) => (peer.received += chunk.toString('latin1')))
  return peer
}
export type Peer = ReturnType<typeof recorded>

export const connectTo = (url: string, options = {}) =>
  recorded(connect({ host: new URL(url).hostname, port: Number(new URL(url).port), allowHalfOpen: true, ...options }))

/** A server that does nothing by itself. `accept` gives its connections in turn. */
export async function startRawServer() {
  const peers: Peer[] = []
  let accepted = 0
  const server = createServer({ allowHalfOpen: true }, (socket) => peers.push(recorded(socket)))
  return {
    peers,
    url: await listen(server, { host: '127.0.0.1', port: 0 }, 'port'),
    async accept() {
      while (peers.length <= accepted) await once(server, 'connection')
      return peers[accepted++]
    },
    close() {
      server.close()
      for (const { socket } of peers) socket.destroy()
    },
  }
}
