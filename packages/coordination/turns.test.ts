import { randomUUID } from 'node:crypto'
import { describe, expect, it, onTestFinished } from 'vitest'
import { describeWith } from '../../test/servers/describe-with.js'
import { freshRedis } from '../../test/servers/index.js'
import { recordingLog } from '../../test/servers/recording-log.js'
import { localTurns } from './in-process/turns.js'
import { redisTurns } from './redis/turns.js'
import type { Turns } from './turns.js'

function contract(opener: () => Promise<() => Turns>) {
  async function pair() {
    const open = await opener()
    const [gateway, verifier] = [open(), open()]
    onTestFinished(() => gateway.close())
    onTestFinished(() => verifier.close())
    return { gateway, verifier }
  }

  it('give the lock to one write at a time, until its holder is released or runs out', async () => {
    const { gateway, verifier } = await pair()
    expect(await gateway.take('a', 60_000)).toBeTypeOf('number')
    await gateway.release('b')
    expect(await gateway.take('b', 60_000)).toBeUndefined()
    await verifier.release('a')
    await expect.poll(() => gateway.take('b', 60_000)).toBeTypeOf('number')
    await gateway.take('b', 20)
    await expect.poll(() => gateway.take('c', 60_000)).toBeTypeOf('number')
  })

  it('tell whether another write overlapped a turn, and when the next began', async () => {
    const { gateway, verifier } = await pair()
    await gateway.note('earlier', 0)
    const takenAt = await gateway.take('a', 60_000)
    await gateway.note('a', 60_000)
    const { now, overlapped } = await gateway.othersSince('a', takenAt)
    expect([overlapped, await verifier.nextWriteAfter(now)]).toEqual([false, undefined])
    await gateway.note('beside', 0)
    expect((await gateway.othersSince('a', takenAt)).overlapped).toBe(true)
    await expect.poll(() => verifier.nextWriteAfter(now)).toBeGreaterThan(now)
  })
}

describe('turns within a process', () =>
  contract(async () => {
    const name = randomUUID()
    return () => localTurns(name)
  }))

describeWith(['redis'], 'turns through Redis', () =>
  contract(async () => {
    const redis = await freshRedis()
    return () => redisTurns(redis, recordingLog())
  }),
)
