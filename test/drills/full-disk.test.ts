import { readFileSync, truncateSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, afterEach, beforeAll, expect, it } from 'vitest'
import { adminClient } from '../harness/admin-client.js'
import { launch, MAIN } from '../harness/command.js'
import { addEmptyStore } from '../harness/empty-store.js'
import { describeWith } from '../servers/describe-with.js'
import { mountSmallDisk, type SmallDisk } from '../servers/small-disk.js'
import { startLoad, startSystems } from './load.js'

/** A size at which the log needs a new page for its next line. */
const PAGE = 65_536

describeWith(['unshare'], 'serve, with its data, log and recording on a disk that fails', () => {
  let disk: SmallDisk
  let systems: Awaited<ReturnType<typeof startSystems>>
  let serve: Awaited<ReturnType<typeof open>>

  async function open() {
    const { legacy, candidate } = systems.urls
    const files = ['--data', join(disk.path, 'data'), '--record', join(disk.path, 'traffic.jsonl')]
    const flags = ['--port', '0', '--admin-port', '0', '--max-age', '10m', '--timeout', '2m', ...files]
    const running = launch(['serve', '--legacy', legacy, '--candidate', candidate, ...flags], {
      program: [...disk.enter, 'sh', '-c', 'exec "$@" 2>>"$0"', join(disk.path, 'log'), process.execPath, MAIN],
    })
    const [, proxy, admin] = await running.printed(/Send clients to +(\S+)\nConsole +(\S+)\n/)
    return { ...running, proxy, admin, api: adminClient(admin) }
  }
  const health = async (path: string) => {
    const response = await fetch(serve.admin + path)
    return { status: response.status, ...(await response.json()) }
  }
  const storeIs = (store: boolean) =>
    expect
      .poll(() => health('/readyz'), { timeout: 60_000 })
      .toMatchObject({ status: store ? 200 : 503, checks: { store } })
  const logged = (text: string) =>
    readFileSync(disk.reach('log'), 'utf8')
      .split('\n')
      .filter((line) => line.includes(text))

  /** Runs `fault` under load, and gives what the clients sent. */
  async function served(prefix: string, fault: () => unknown) {
    truncateSync(disk.reach('log'), 0)
    truncateSync(disk.reach('log'), PAGE)
    const load = startLoad(() => serve.proxy, prefix)
    await load.more(20)
    await fault()
    await storeIs(false)
    await load.more(100)
    const { sent, failures, counts } = await load.stop()
    expect(failures).toEqual([])
    return { sent, counts, name: `GET ${prefix}/:id` }
  }

  beforeAll(async () => {
    disk = await mountSmallDisk(64)
    systems = await startSystems()
    await addEmptyStore(disk.reach('data'))
    serve = await open()
    await serve.api.changeGlobal({ defaults: { maxPerSecond: 1000 } })
  })
  afterEach(() => disk.free())
  afterAll(async () => {
    await serve?.stop('SIGKILL')
    systems.legacy.close()
    systems.candidate.close()
    await disk.close()
  })

  it('serves clients while the disk is full, says so, and counts every request once there is room', async () => {
    const { name, sent, counts } = await served('/full', disk.fill)
    expect(await health('/healthz')).toMatchObject({ status: 200, ready: false, checks: { store: false, proxy: true } })
    expect((await serve.api.call('GET', '/apis')).status).toBe(503)
    disk.free()
    await storeIs(true)
    expect(await serve.api.settled(name, sent)).toEqual(counts)
    await expect.poll(() => logged('The embedded store works again')).toHaveLength(1)
    expect(logged('The embedded store fails')).toEqual([expect.stringContaining('No space left on device')])
    expect(logged('space left')).toHaveLength(1)
  })

  it('loses nothing when it is stopped and started on a full disk', async () => {
    const { name, sent, counts } = await served('/stopped', disk.fill)
    expect(await serve.stop()).toBe(0)
    serve = await open()
    expect(await serve.api.settled(name, sent)).toEqual(counts)
  })

  it('starts on a disk with no room at all, serves clients, and counts them later', async () => {
    expect(await serve.stop()).toBe(0)
    disk.fill()
    serve = await open()
    const { sent } = await served('/started', disk.fill)
    disk.free()
    await storeIs(true)
    expect(await serve.api.settled('GET /*', sent)).toEqual({ skipped: sent, 'no-settings': sent })
  })

  it('serves clients while the data folder is read-only, and loses nothing', async () => {
    const data = join(disk.path, 'data')
    const { name, sent, counts } = await served('/read-only', () => disk.run('mount', '--bind', '-o', 'ro', data, data))
    disk.run('umount', '--lazy', data)
    await storeIs(true)
    expect(await serve.api.settled(name, sent)).toEqual(counts)
    expect(logged('The embedded store fails')).toHaveLength(1)
  })
})
