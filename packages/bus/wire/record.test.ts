import { randomBytes } from 'node:crypto'
import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { deriveKeys } from '../../secret/keys.js'
import { batchWriter } from './batch.js'
import { openRecord, sealBatch } from './record.js'

const keys = deriveKeys('a secret for the wire format')
const header = {
  source: 'gateway',
  sequence: 7,
  at: 1,
  skips: [{ api: 'GET /계좌', reason: 'ratio' as const, count: 3 }],
}

const line = fc.string({ unit: fc.integer({ min: 32, max: 255 }).map((code) => String.fromCharCode(code)) })
const message = {
  headers: fc.array(fc.tuple(line, line), { maxLength: 5 }).map((pairs) => pairs.flat()),
  body: fc.uint8Array({ maxLength: 3000 }).map((bytes) => Buffer.from(bytes)),
}
const captured = fc.record({
  api: fc.constantFrom('GET /a', 'GET /계좌', 'POST /rpc a b'),
  exchange: fc.record({
    at: fc.integer({ min: 0, max: 2 ** 42 }),
    latencyMs: fc.float({ min: 0, max: 60_000, noNaN: true }),
    request: fc.record({ method: fc.constantFrom('GET', 'POST'), url: line, ...message }),
    rehearsal: fc.option(
      fc.uint8Array({ minLength: 1 }).map((bytes) => Buffer.from(bytes)),
      { nil: undefined },
    ),
    response: fc.record({ status: fc.integer({ min: 200, max: 999 }), ...message }),
  }),
})

describe('a record', () => {
  it('gives back every byte of every exchange', async () => {
    const property = fc.asyncProperty(fc.array(captured), async (exchanges) => {
      const writer = batchWriter()
      for (const { api, exchange } of exchanges) writer.add(api, exchange)
      expect(await openRecord(keys, await sealBatch(keys, writer.finish(header)))).toEqual({ ...header, exchanges })
    })
    await fc.assert(property, { seed: 1, numRuns: 100 })
  })

  it.each([
    ['text', Buffer.alloc(300_000, 'text'), 2],
    ['what is compressed already', randomBytes(300_000), 3],
  ])('is compressed only if that helps: %s', async (_, body, format) => {
    const writer = batchWriter()
    const request = { method: 'GET', url: '/', headers: [], body: Buffer.alloc(0) }
    writer.add('GET /a', { at: 1, request, response: { status: 200, headers: [], body } })
    const record = await sealBatch(keys, writer.finish(header))
    expect([record[1], record.length < body.length]).toEqual([format, format === 2])
    expect((await openRecord(keys, record)).exchanges[0].exchange.response.body.equals(body)).toBe(true)
    await expect(openRecord(keys, record.fill(5 - format, 1, 2))).rejects.toThrow('damaged')
  })

  it('that cannot be read says why', async () => {
    const record = await sealBatch(keys, batchWriter().finish(header))
    await expect(openRecord(keys, Buffer.from('{}'))).rejects.toThrow('not written by an Understudy gateway')
    await expect(openRecord(keys, Buffer.from(record).fill(9, 1, 2))).rejects.toThrow('unknown format version')
    await expect(openRecord(keys, record.subarray(0, -1))).rejects.toThrow('damaged')
    await expect(openRecord(deriveKeys('another secret altogether'), record)).rejects.toThrow(
      'another UNDERSTUDY_SECRET',
    )
  })
})
