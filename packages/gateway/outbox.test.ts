import { randomBytes } from 'node:crypto'
import { describe, expect, it } from 'vitest'
import { gatewayParts } from '../../test/harness/captures.js'
import { RecordTooLargeError } from '../bus/bus.js'
import { createOutbox } from './outbox.js'

const exchange = (bytes: number) => ({
  at: Date.now(),
  request: { method: 'GET', url: '/a', headers: [], body: Buffer.alloc(0) },
  response: { status: 200, headers: [], body: randomBytes(bytes) },
})

async function outboxOf(bufferBytes: number) {
  const parts = await gatewayParts()
  return { bus: parts.bus, outbox: createOutbox({ ...parts, bufferBytes }) }
}

describe('the outbox', () => {
  it('sends many exchanges in few numbered batches', async () => {
    const { bus, outbox } = await outboxOf(2 ** 26)
    for (let n = 0; n < 1000; n++) outbox.add('GET /a', exchange(2000))
    await outbox.close()
    expect(bus.exchanges()).toHaveLength(1000)
    expect(bus.batches.map(({ sequence }) => sequence).sort()).toEqual([0, 1, 2, 3])
    expect(outbox.stats().bufferedBytes).toBe(0)
  })

  it('stays within its bound while the bus is away, and counts what it dropped', async () => {
    const { bus, outbox } = await outboxOf(2 ** 20)
    bus.gate = () => Promise.reject(new Error('away'))
    for (let n = 0; n < 5000; n++) outbox.add('GET /a', exchange(2000))
    await expect.poll(() => outbox.stats().publishing).toBe(false)
    expect(outbox.stats().bufferedBytes).toBeLessThan(1.01 * 2 ** 20)
    bus.gate = () => {}
    await expect.poll(() => bus.exchanges().length + (bus.skips()['GET /a overload'] ?? 0)).toBe(5000)
    expect(bus.exchanges().length).toBeGreaterThan(400)
    await outbox.close()
  })

  it('sends a batch again under the same number and key', async () => {
    const { bus, outbox } = await outboxOf(2 ** 20)
    const keys: string[] = []
    bus.gate = ({ key }) => keys.push(key) === 1 && Promise.reject(new Error('timed out'))
    outbox.skip('GET /a', 'ratio')
    await expect.poll(() => bus.batches).toMatchObject([{ sequence: 0 }])
    expect(keys).toEqual([keys[0], keys[0]])
    await outbox.close()
  })

  it('counts an exchange that the topic refuses as too large, and loses no other', async () => {
    const { bus, outbox } = await outboxOf(2 ** 26)
    bus.gate = ({ value }) => value.length > 2 ** 20 && Promise.reject(new RecordTooLargeError())
    for (const bytes of [100, 2 ** 21, 100]) outbox.add('GET /a', exchange(bytes))
    await outbox.close()
    expect(bus.exchanges()).toHaveLength(2)
    expect(bus.skips()).toEqual({ 'GET /a too-large': 1 })
  })
})
