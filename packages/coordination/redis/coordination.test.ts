import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { Redis } from 'ioredis'
import { expect, it, onTestFinished } from 'vitest'
import { describeWith } from '../../../test/servers/describe-with.js'
import { startRedis } from '../../../test/servers/index.js'
import { recordingLog } from '../../../test/servers/recording-log.js'
import { deriveKeys } from '../../secret/keys.js'
import { redisCoordination } from './coordination.js'

const SECRET = 'a secret for the tests'

async function ownRedis(settings = {}) {
  const server = await startRedis(settings)
  onTestFinished(server.close)
  return server
}

function open({ url }, keys = deriveKeys(SECRET)) {
  const log = recordingLog()
  const coordination = redisCoordination({ url }, keys, log)
  onTestFinished(coordination.close)
  const versions = []
  const jobs = []
  coordination.watch('settings', ({ version }) => versions.push(version))
  const startWork = () => coordination.work('retry', { perSecond: 100 }, async (job) => void jobs.push(String(job)))
  return { ...coordination, log, versions, jobs, startWork }
}

describeWith(['redis'], 'with a Redis of its own', () => {
  it('writes nothing readable, and keeps no finished job', async () => {
    const server = await ownRedis()
    const coordination = open(server)
    const secret = 'card 4111111111111111'
    let ran = 0
    coordination.work('retry', { perSecond: 10 }, async (payload) => {
      ran++
      throw new Error(String(payload))
    })
    await coordination.broadcast('settings', { version: 1, secret })
    await coordination.present('verifiers', secret, 60_000)
    await coordination.enqueue('retry', Buffer.from(secret), 0)
    await expect.poll(() => ran).toBe(1)
    await coordination.close()

    const redis = new Redis(server.url)
    onTestFinished(() => redis.disconnect())
    await expect.poll(() => redis.keys('understudy:jobs:retry:[0-9]*')).toEqual([])
    // The append-only file holds every write ever made.
    const folder = join(server.folder, 'appendonlydir')
    const written = readdirSync(folder).map((file) => readFileSync(join(folder, file), 'latin1'))
    expect(written.join()).toContain('understudy:jobs:retry:1')
    expect(written.join()).toContain('understudy:topic:settings')
    for (const form of ['4111111111', btoa(secret), Buffer.from(secret).toString('hex')]) {
      expect([...written, ...coordination.log.lines].join()).not.toContain(form)
    }
  })

  it('says when another secret sealed something, and reads it during a rotation', async () => {
    const server = await ownRedis()
    const [ours, theirs] = [open(server), open(server, deriveKeys('quite another secret'))]
    theirs.startWork()
    await ours.broadcast('settings', { version: 1 })
    await ours.broadcast('settings', { version: 2 })
    await ours.enqueue('retry', Buffer.from('a'), 0)
    await expect.poll(() => theirs.log.lines.filter((line) => line.includes('another secret'))).toHaveLength(2)
    expect([theirs.versions, theirs.jobs]).toEqual([[], []])
    const rotating = open(server, deriveKeys('quite another secret', SECRET))
    await expect.poll(() => rotating.versions).toEqual([2])
  })

  it('reports a wrong password without showing it', async () => {
    const { port } = await ownRedis({ requirepass: 'correct-horse' })
    const wrong = open({ url: `redis://:wrong-horse@127.0.0.1:${port}` })
    await expect(wrong.present('a', 'a', 1000)).rejects.toThrow('not reachable')
    expect(wrong.log.lines).toEqual([expect.stringContaining('WRONGPASS')])
    expect(wrong.log.lines.join()).not.toContain('horse')
    expect(await open({ url: `redis://:correct-horse@127.0.0.1:${port}` }).present('a', 'a', 1000)).toBe(1)
  })

  it('reports a user who may not read the keys', async () => {
    const server = await ownRedis()
    const redis = new Redis(server.url)
    onTestFinished(() => redis.disconnect())
    await redis.acl('SETUSER', 'narrow', 'on', '>horse', '~other:*', '&*', '+@all')
    const { log } = open({ url: `redis://narrow:horse@127.0.0.1:${server.port}` })
    await expect.poll(() => log.lines).toEqual([expect.stringContaining('NOPERM')])
  })

  it('gives a Redis that comes back empty the newest value heard, and not its own older one', async () => {
    const server = await ownRedis({ appendonly: 'no' })
    const [older, newer] = [open(server), open(server)]
    await older.broadcast('settings', { version: 1 })
    await newer.broadcast('settings', { version: 2 })
    await expect.poll(() => older.versions).toContain(2)
    await newer.close()
    await server.restart()
    const newcomer = open(server)
    await expect.poll(() => newcomer.versions[0]).toBeDefined()
    expect(newcomer.versions).toEqual([2])
  })

  for (const [fault, cure] of [
    ['kill', 'restart'],
    ['freeze', 'thaw'],
  ]) {
    it(`rejects calls after a ${fault}, logs that once, and resumes`, async () => {
      const server = await ownRedis({ appendonly: 'no' })
      const before = open(server)
      before.startWork()
      await before.broadcast('settings', { version: 1 })
      await before.enqueue('retry', Buffer.from('first'), 0)
      await expect.poll(() => before.jobs).toEqual(['first'])

      await server[fault]()
      const during = open(server)
      during.startWork()
      for (const each of [before, during]) {
        await expect(each.present('verifiers', 'a', 1000)).rejects.toThrow('not reachable')
        await expect(each.broadcast('settings', { version: 5 })).rejects.toThrow('not reachable')
        await expect(each.enqueue('retry', Buffer.from('lost'), 0)).rejects.toThrow('not reachable')
        expect(each.ready()).toBe(false)
      }
      await expect.poll(() => before.log.lines).toHaveLength(1)

      await server[cure]()
      await expect.poll(() => [during.versions, before.ready()]).toEqual([[1], true])
      await during.broadcast('settings', { version: 2 })
      await expect.poll(() => before.versions).toEqual([1, 2])
      await before.enqueue('retry', Buffer.from('second'), 0)
      await expect.poll(() => [...before.jobs, ...during.jobs]).toEqual(['first', 'second'])
      expect(before.log.lines.map((line) => line.split(' ')[0])).toEqual(['error', 'info'])
    })

    it(`lets a process close and exit after a ${fault}`, async () => {
      const server = await ownRedis()
      const script = `
        const { redisCoordination } = await import('${new URL('coordination.ts', import.meta.url)}')
        const coordination = redisCoordination({ url: '${server.url}' }, { seal: [Buffer.alloc(32)] }, console)
        coordination.watch('settings', () => {})
        coordination.work('retry', { perSecond: 10 }, async () => void process.send('ready'))
        await coordination.enqueue('retry', Buffer.from('a'), 0)
        await new Promise((resolve) => process.once('message', resolve))
        await coordination.present('verifiers', 'a', 1000).catch(() => {})
        await coordination.close()`
      const child = spawn(process.execPath, ['--import', 'tsx', '--input-type=module', '-e', script], {
        stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
      })
      onTestFinished(() => void child.kill())
      let errors = ''
      child.stderr.on('data', (chunk) => {
        errors += chunk
      })
      await once(child, 'message')
      await server[fault]()
      child.send('away')
      await expect.poll(() => child.exitCode ?? errors, { timeout: 15_000 }).toBe(0)
    })
  }
})
