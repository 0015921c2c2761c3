import { readdirSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest'
import { type AdminClient, adminClient } from '../harness/admin-client.js'
import { scratchFolder } from '../harness/command.js'
import { addEmptyStore } from '../harness/empty-store.js'
import { type Serve, startServe } from '../harness/serve.js'
import { startLoad, startSystems } from './load.js'

const CUT_OVER = 'GET /moved/:id'

describe('serve, when its data folder is tampered with', { timeout: 180_000 }, () => {
  const data = join(scratchFolder(), 'data')
  let systems: Awaited<ReturnType<typeof startSystems>>
  let serve: Serve
  let admin: AdminClient
  const secrets = () => ['secret', 'admin-token'].map((name) => readFileSync(join(data, name), 'utf8').trim())
  // The store may add a file while the folder is being emptied.
  const remove = (path: string) => vi.waitFor(() => rmSync(path, { recursive: true, force: true }), 30_000)
  const open = () =>
    startServe({
      ...systems.urls,
      data,
      flags: ['--max-age', '10m', '--timeout', '2m'],
      env: { UNDERSTUDY_SECRET: undefined, UNDERSTUDY_ADMIN_TOKEN: undefined },
    })
  // The candidate answers this one differently.
  const isCutOver = async () => (await (await fetch(`${serve.proxy}/moved/10`)).json()).url === 'wrong'

  /** Runs `fault` under load, and waits until the store is back. */
  async function outlives(prefix: string, fault: () => unknown) {
    const recoveries = () => serve.output.stderr.split('The embedded store works again').length
    const before = recoveries()
    const load = startLoad(() => serve.proxy, prefix)
    await load.more(20)
    await fault()
    while (recoveries() === before) {
      expect(await isCutOver()).toBe(true)
      await load.more(10)
    }
    const { sent, failures, counts } = await load.stop()
    expect(failures).toEqual([])
    await expect.poll(async () => (await fetch(`${serve.admin}/readyz`)).status).toBe(200)
    expect(await isCutOver()).toBe(true)
    return { sent, counts, name: `GET ${prefix}/:id` }
  }

  beforeAll(async () => {
    systems = await startSystems()
    await addEmptyStore(data)
    serve = await open()
    admin = adminClient(serve.admin, secrets()[1])
    await admin.changeGlobal({ defaults: { maxPerSecond: 1000 } })
    await admin.declare({ name: CUT_OVER })
    await admin.change(CUT_OVER, { cutover: { share: 1, maxLatencyMs: 30_000, override: 'a drill' } })
    await vi.waitUntil(isCutOver, 30_000)
  })
  afterAll(async () => {
    await serve?.stop('SIGKILL')
    systems.legacy.close()
    systems.candidate.close()
  })

  it('takes its lock again, and loses nothing', async () => {
    const { name, sent, counts } = await outlives('/unlocked', () => remove(join(data, 'lock')))
    expect(await admin.settled(name, sent)).toEqual(counts)
    expect(readdirSync(data)).toContain('lock')
  })

  it('makes a deleted folder anew, with the secrets, settings, tokens and schedules that were in force', async () => {
    const kept = await admin.post('/tokens', { name: 'kept', role: 'viewer' })
    const revoked = await admin.post('/tokens', { name: 'revoked', role: 'operator' })
    await admin.post('/schedules', {
      name: 'Weekly',
      cron: '0 8 * * mon',
      apiId: (await admin.api('GET /unlocked/:id'))?.id,
    })
    const inForce = async () => [
      secrets(),
      await admin.download('/settings/export'),
      (await admin.get('/schedules')).schedules,
    ]
    const before = await inForce()

    await outlives('/deleted', async () => {
      await admin.call('DELETE', `/tokens/${revoked.id}`)
      await remove(data)
    })
    expect(await inForce()).toEqual(before)
    expect((await adminClient(serve.admin, kept.token).call('GET', '/apis')).status).toBe(200)
    expect((await adminClient(serve.admin, revoked.token).call('GET', '/apis')).status).toBe(401)
    expect((await admin.get('/audit')).entries).toMatchObject([{ action: 'restore settings' }])

    const load = startLoad(() => serve.proxy, '/afterwards')
    await load.more(20)
    const { sent, counts } = await load.stop()
    expect(await admin.settled('GET /afterwards/:id', sent)).toEqual(counts)
    expect(await serve.stop()).toBe(0)
    serve = await open()
    admin = adminClient(serve.admin, secrets()[1])
    expect(await inForce()).toEqual(before)
    expect(await isCutOver()).toBe(true)
  })

  it('moves a half-deleted store aside', async () => {
    await outlives('/halved', () => remove(join(data, 'store', 'PG_VERSION')))
    expect(readdirSync(data).filter((name) => name.startsWith('store'))).toEqual([
      'store',
      expect.stringMatching(/^store\.damaged-/),
    ])
    expect((await admin.api(CUT_OVER))?.settings.cutover.share).toBe(1)
  })

  it('refuses to start on a store that is damaged, and says why', async () => {
    expect(await serve.stop()).toBe(0)
    await remove(join(data, 'store', 'pg_wal'))
    await expect(open()).rejects.toThrow(/exited with 2:\nunderstudy: Cannot open the store in .*pg_wal/)
  })
})
