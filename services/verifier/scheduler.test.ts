import { afterEach, beforeEach, expect, it, vi } from 'vitest'
import { createScheduler, MAX_RUNNING_BYTES, MAX_WAITING_BYTES } from './scheduler.js'

const TIMEOUT_MS = 10_000
const MIB = 2 ** 20

beforeEach(() => void vi.useFakeTimers())
afterEach(() => void vi.useRealTimers())

function setUp(width = 64) {
  const scheduler = createScheduler(width, TIMEOUT_MS)
  const started = []
  const shed = []
  let number = 0
  const work = {
    run: (captured, allowance) => new Promise<void>((end) => started.push({ ...captured, allowance, end })),
    shed: (captured) => shed.push(captured),
  }
  function offer(id: string, body = Buffer.alloc(0)) {
    const exchange = { at: number++, request: { body: Buffer.alloc(0) }, response: { body } }
    return scheduler.take({ api: { id }, exchange }, work)
  }
  /** Offers until the bus would be held up, or something is shed, and gives how many were taken before. */
  function flood(id: string, body?: Buffer) {
    let taken = 0
    while (offer(id, body) && shed.length === 0) taken++
    return taken
  }
  async function finish(...which) {
    for (const { end } of which) end()
    await vi.advanceTimersByTimeAsync(0)
  }
  return { scheduler, started, shed, offer, flood, finish }
}

it('leaves places for other APIs, however many one asks for', () => {
  const { flood } = setUp()
  expect([flood('a'), flood('b'), flood('c'), flood('d'), flood('e')]).toEqual([48, 12, 3, 1, 0])
})

it('runs one at a time at a width of one', async () => {
  const { flood, finish, started } = setUp(1)
  expect([flood('a'), flood('b')]).toEqual([1, 0])
  await finish(started[0])
  expect(flood('b')).toBe(1)
})

it('sets aside the exchanges of an API that hangs, lets others pass, and starts them later in order', async () => {
  const { flood, offer, finish, started } = setUp(4)
  expect(flood('hangs')).toBe(3)
  vi.advanceTimersByTime(1001)
  expect([offer('hangs'), offer('hangs'), offer('healthy')]).toEqual([true, true, true])
  expect(started.slice(3)).toMatchObject([{ api: { id: 'healthy' } }])
  await finish(...started)
  expect(started.slice(4)).toMatchObject([{ exchange: { at: 4 } }, { exchange: { at: 5 } }])
})

it('bounds what runs and what waits in bytes, and then sheds only from an API that has hung for long', () => {
  const { flood, offer, started, shed, scheduler } = setUp()
  const body = Buffer.alloc(MIB)
  expect(flood('hangs', body) * 2 * MIB).toBeLessThan(MAX_RUNNING_BYTES)
  vi.advanceTimersByTime(1001)
  expect(flood('hangs', body)).toBe(MAX_WAITING_BYTES / MIB - 1)
  expect(shed).toEqual([])
  vi.advanceTimersByTime(TIMEOUT_MS / 2)
  expect([offer('hangs', body), offer('healthy', body)]).toEqual([true, true])
  expect(shed).toMatchObject([{ api: { id: 'hangs' } }])
  expect(started.at(-1).api.id).toBe('healthy')
  expect(scheduler.stats().waitingBytes).toBeLessThanOrEqual(MAX_WAITING_BYTES)
})

it('runs an exchange that is larger than all its memory, and small ones beside it', () => {
  const { flood } = setUp()
  const body = Buffer.alloc(30 * MIB)
  expect([flood('huge', body), flood('huge too', body), flood('small')]).toEqual([1, 0, 47])
})

it('sheds what has waited for longer than the timeout, and is then idle', async () => {
  const { flood, offer, finish, started, shed, scheduler } = setUp(1)
  flood('hangs')
  vi.advanceTimersByTime(1001)
  offer('hangs')
  vi.advanceTimersByTime(TIMEOUT_MS + 1)
  await finish(started[0])
  expect([started.length, shed.length]).toEqual([1, 1])
  expect(scheduler.stats()).toEqual({ inFlight: 0, waitingBytes: 0 })
})

it('does not keep a whole batch for one body that waits', async () => {
  const { flood, offer, finish, started } = setUp(1)
  flood('hangs')
  vi.advanceTimersByTime(1001)
  offer('hangs', Buffer.alloc(MIB, 'x').subarray(0, 3))
  await finish(started[0])
  const { body } = started[1].exchange.response
  expect([String(body), body.buffer.byteLength < MIB]).toEqual(['xxx', true])
})

it('lets answers that outgrow their allowance go on one at a time, even if one between them ends early', async () => {
  const { flood, finish, started } = setUp(4)
  flood('a')
  const allowed = []
  for (const [n, { allowance }] of started.entries()) void allowance.more().then(() => allowed.push(n))
  await finish()
  expect(allowed).toEqual([0])
  await finish(started[1])
  expect(allowed).toEqual([0])
  await finish(started[0])
  expect(allowed).toContain(2)
})
