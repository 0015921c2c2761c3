import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { Worker } from 'node:worker_threads'
import { beforeEach, describe, expect, it, onTestFinished } from 'vitest'
import { describeWith } from '../../test/servers/describe-with.js'
import { freshRedis } from '../../test/servers/index.js'
import { recordingLog } from '../../test/servers/recording-log.js'
import { deriveKeys } from '../secret/keys.js'
import type { Coordination } from './coordination.js'
import { localCoordination } from './in-process/coordination.js'
import { redisCoordination } from './redis/coordination.js'

function contract(newWorld) {
  let open: () => Coordination

  beforeEach(async () => {
    const connect = await newWorld()
    open = () => {
      const coordination = connect()
      onTestFinished(coordination.close)
      return coordination
    }
  })

  function watched(topic) {
    const seen = []
    open().watch(topic, (value) => seen.push(value))
    return seen
  }

  it('gives a late watcher the current value, then only newer ones of its topic', async () => {
    const sender = open()
    await sender.broadcast('settings', { version: 0, ratio: 1 })
    const seen = watched('settings')
    await expect.poll(() => seen).toEqual([{ version: 0, ratio: 1 }])
    await sender.broadcast('other', { version: 99 })
    await sender.broadcast('settings', { version: 0, ratio: 1 })
    await sender.broadcast('settings', { version: 1, ratio: 0.5 })
    await expect.poll(() => seen.map(({ version }) => version)).toEqual([0, 1])
  })

  it('runs a schedule, and the next one in its place', async () => {
    const coordination = open()
    const ran = []
    const everySecond = [{ cron: '* * * * * *', zone: 'Asia/Seoul' }]
    await coordination.schedule('reports', [{ cron: '0 0 1 1 *', zone: 'UTC' }], async () => void ran.push('old'))
    await coordination.schedule('reports', everySecond, async () => void ran.push('new'))
    await expect.poll(() => ran.length).toBeGreaterThan(1)
    expect(ran).not.toContain('old')
  })

  it('keeps the highest version', async () => {
    const sender = open()
    await sender.broadcast('settings', { version: 10 })
    await sender.broadcast('settings', { version: 9 })
    const seen = watched('settings')
    await expect.poll(() => seen).toEqual([{ version: 10 }])
  })

  it('counts the live members of a group', async () => {
    const [a, b] = [open(), open()]
    expect(await a.present('verifiers', 'a', 60_000)).toBe(1)
    await a.present('gateways', 'c', 60_000)
    await expect.poll(() => b.present('verifiers', 'b', 200)).toBe(2)
    await expect.poll(() => a.present('verifiers', 'a', 60_000)).toBe(1)
  })

  it('runs each job once, after its delay, even if it fails', async () => {
    const ran = []
    const workers = [open(), open()]
    for (const worker of workers) {
      worker.work('retry:a', { perSecond: 100 }, async (payload) => {
        ran.push([payload, Date.now()])
        throw new Error('failed')
      })
    }
    const start = Date.now()
    await workers[0].enqueue('retry:a', Buffer.from([0, 255]), 0)
    await workers[1].enqueue('retry:a', Buffer.from('late'), 300)
    await expect.poll(() => ran.length).toBe(2)
    expect(ran.map(([payload]) => payload).sort(Buffer.compare)).toEqual([Buffer.from([0, 255]), Buffer.from('late')])
    expect(ran[1][1] - start).toBeGreaterThanOrEqual(290)
  })

  it('holds all workers together to the rate', async () => {
    const sender = open()
    for (let i = 0; i < 7; i++) await sender.enqueue('retry', Buffer.from('a'), 0)
    let ran = 0
    const start = Date.now()
    for (const worker of [open(), open(), open()]) worker.work('retry', { perSecond: 3 }, async () => void ran++)
    await expect.poll(() => ran).toBe(7)
    expect(Date.now() - start).toBeGreaterThanOrEqual(1900)
  })

  it('refuses jobs beyond a thousand, and large ones sooner', async () => {
    const sender = open()
    for (let i = 0; i < 990; i++) await sender.enqueue('retry', Buffer.from('a'), 60_000)
    await expect(sender.enqueue('retry', Buffer.alloc(2 ** 20), 0)).rejects.toThrow('is full')
    const burst = await Promise.allSettled(
      Array.from({ length: 50 }, () => sender.enqueue('retry', Buffer.from('a'), 0)),
    )
    expect(burst.filter(({ status }) => status === 'fulfilled')).toHaveLength(10)
  })

  it('waits for a running job when closed', async () => {
    const events = []
    const gate = new EventTarget()
    const worker = open()
    worker.work('retry', { perSecond: 1 }, async () => {
      events.push('began')
      await once(gate, 'open')
      events.push('finished')
    })
    await worker.enqueue('retry', Buffer.from('a'), 0)
    await expect.poll(() => events).toEqual(['began'])
    expect(worker.ready()).toBe(true)
    const closed = worker.close().then(() => events.push('closed'))
    await open().present('any', 'round trip', 1)
    gate.dispatchEvent(new Event('open'))
    await closed
    expect(events).toEqual(['began', 'finished', 'closed'])
    await expect.poll(worker.ready).toBe(false)
  })
}

describe('in-process coordination', () => {
  contract(async () => {
    const name = randomUUID()
    return () => localCoordination(name)
  })

  it('reaches a thread that starts late, and no other name', async () => {
    const [here, stranger] = [localCoordination('threads'), localCoordination('stranger')]
    onTestFinished(() => Promise.all([here.close(), stranger.close()]))
    await stranger.broadcast('ping', { version: 9 })
    await here.broadcast('ping', { version: 7 })
    const thread = new Worker(
      `import('tsx/esm/api').then(async ({ register }) => {
        register()
        const there = (await import('${new URL('in-process/coordination.ts', import.meta.url)}')).localCoordination('threads')
        there.watch('ping', (value) => there.broadcast('pong', value))
      })`,
      { eval: true },
    )
    onTestFinished(() => thread.terminate())
    expect(await new Promise((resolve) => here.watch('pong', resolve))).toEqual({ version: 7 })
  })
})

describeWith(['redis'], 'coordination on Redis', () => {
  contract(async () => {
    const options = await freshRedis()
    return () => redisCoordination(options, deriveKeys('a secret for the tests'), recordingLog())
  })
})
