import { once } from 'node:events'
import { createServer } from 'node:http'
import { Duplex } from 'node:stream'
import { setImmediate as tick } from 'node:timers/promises'
import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { cut, cuts, exchanges } from '../../test/harness/http-bytes.js'
import { MessageReader, type Part } from './message-reader.js'

function read(pieces: Buffer[], answers?: string) {
  const reader = new MessageReader()
  const parts: (Part | undefined)[] = []
  for (const piece of pieces) {
    reader.feed(piece)
    while (reader.hasInput) parts.push(reader.next(answers))
  }
  return [...parts, reader.finish()].filter((part) => part !== undefined)
}

/** The whole messages before the first part that is in doubt. */
function certain(parts: Part[]) {
  const messages = []
  let message = { body: '' }
  for (const { kind, head, bytes, ends, isAmbiguous } of parts) {
    if (isAmbiguous) break
    if (head) message = { method: head.method, target: head.target, headers: head.headers, body: '' }
    if (kind === 'content') message.body += bytes.toString('latin1')
    if (ends) messages.push(message)
  }
  return messages
}

const SPLINTERS = [
  ...'\r\n\0 \t:;,-+0x',
  ...['\r\n', '\r\n\r\n', '\n ', '-5', 'ffffffffffffffff', 'Content-Length: 3\r\n', 'Transfer-Encoding: chunked\r\n'],
]
const damaged = (side: 'request' | 'answer') =>
  fc
    .tuple(exchanges, fc.array(fc.tuple(fc.nat(), fc.nat(2), fc.constantFrom('', ...SPLINTERS)), { maxLength: 3 }))
    .map(([all, edits]) =>
      edits.reduce(
        (text, [at, removed, added]) =>
          text.slice(0, at % text.length) + added + text.slice((at % text.length) + removed),
        all.map((exchange) => exchange[side]).join(''),
      ),
    )

describe('the message reader, on damaged messages cut at random,', () => {
  it.each([
    ['request', undefined],
    ['answer', 'GET'],
  ] as const)('gives back every byte of the %s, and the same messages however it is cut', (side, answers) => {
    const property = fc.property(damaged(side), cuts, (text, at) => {
      const parts = read(cut(text, at), answers)
      expect(Buffer.concat(parts.map(({ bytes }) => bytes)).toString('latin1')).toBe(text)
      expect(certain(parts)).toEqual(certain(read(cut(text, []), answers)))
    })
    fc.assert(property, { seed: 14, numRuns: Number(process.env.RUNS ?? 1500) })
  })

  it("is certain of no request that Node's parser reads otherwise", async () => {
    const server = createServer({ requireHostHeader: false }, (req) => {
      const message = { method: req.method, target: req.url, headers: req.rawHeaders, body: '' }
      req.setEncoding('latin1').on('data', (text) => (message.body += text))
      req.on('end', () => req.socket.messages.push(message)).on('error', () => {})
    }).on('clientError', () => {})
    const property = fc.asyncProperty(damaged('request'), async (text) => {
      const socket = Object.assign(new Duplex({ read() {}, write: (_, __, done) => done() }), { messages: [] })
      server.emit('connection', socket)
      socket.push(text, 'latin1')
      await tick()
      await once(socket.destroy(), 'close')
      const ours = certain(read(cut(text, [])))
      const both = Math.min(ours.length, socket.messages.length)
      expect(ours.slice(0, both)).toEqual(socket.messages.slice(0, both))
      compared += both
    })
    let compared = 0
    await fc.assert(property, { seed: 14, numRuns: Number(process.env.RUNS ?? 1000) })
    expect(compared).toBeGreaterThan(200)
  })
})

it('the message reader holds back no more than 64 KiB, and nothing of another protocol', () => {
  for (const text of [`GET / HTTP/1.1\r\nA: ${' '.repeat(70_000)}`, '\x16\x03\x01', 'GET /\r\n']) {
    const reader = new MessageReader()
    reader.feed(Buffer.from(text))
    expect(reader.next()).toMatchObject({ kind: 'unreadable', bytes: { length: text.length } })
  }
})
