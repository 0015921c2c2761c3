import { createRequire } from 'node:module'
import { PassThrough } from 'node:stream'
import fc from 'fast-check'
import { expect, it, onTestFinished, vi } from 'vitest'
import { sendSpliced, spliceInto } from './splice.js'

const require = createRequire(import.meta.url)
const createRequest = require('kafkajs/src/protocol/request.js')

async function encode(message: object, version = 7) {
  const topicData = [{ topic: 'a topic', partitions: [{ partition: 3, messages: [message] }] }]
  const request = require(`kafkajs/src/protocol/requests/produce/v${version}/request.js`)({
    acks: -1,
    timeout: 1,
    topicData,
  })
  return (await createRequest({ correlationId: 9, clientId: 'test', request })).buffer
}

async function written(record, version?: number) {
  const socket = new PassThrough({ highWaterMark: 2 ** 22 }).on('error', () => {})
  spliceInto(socket)
  await sendSpliced(record, async (message) => socket.write(await encode(message, version)))
  return socket.errored ?? socket.read()
}

it('a spliced request has the very bytes that kafkajs would encode', async () => {
  const now = vi.spyOn(Date, 'now').mockReturnValue(1_800_000_000_000)
  onTestFinished(() => now.mockRestore())
  // Around the sizes at which a length takes one more byte.
  const size = fc.tuple(fc.constantFrom(64, 2 ** 13, 2 ** 20), fc.integer({ min: -64, max: 4 })).map(([a, b]) => a + b)
  const key = fc.string({ unit: 'grapheme', maxLength: 40 })
  const property = fc.asyncProperty(key, size, fc.constantFrom(3, 7), async (key, bytes, version) => {
    const record = { key, value: Buffer.alloc(bytes, `${bytes}`) }
    expect((await written(record, version)).equals(await encode(record, version))).toBe(true)
  })
  await fc.assert(property, { seed: 14, numRuns: 60 })
})

it('a placeholder is never sent for its value', async () => {
  expect(String(await written({ key: 'k', value: Buffer.of(1) }, 2))).toContain('Kafka 0.11 or newer')
})
