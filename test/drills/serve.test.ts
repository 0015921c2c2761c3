import { existsSync, mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { total } from '../harness/admin-client.js'
import { launch, scratchFolder } from '../harness/command.js'
import { type Serve, startServe } from '../harness/serve.js'
import { startLoad, startSystems } from './load.js'

describe('fault drills of serve', { timeout: 180_000 }, () => {
  // Longer than the address of a socket may be.
  const data = join(scratchFolder(), 'a-folder-with-a-long-name-'.repeat(5))
  let systems: Awaited<ReturnType<typeof startSystems>>
  let serve: Serve
  const open = () => startServe({ ...systems.urls, data, flags: ['--max-age', '10m', '--timeout', '2m'] })

  beforeAll(async () => {
    systems = await startSystems()
  })
  afterAll(async () => {
    await serve?.stop('SIGKILL')
    systems.legacy.close()
    systems.candidate.close()
  })

  async function losesNothing(prefix: string, fault: () => Promise<unknown>) {
    const load = startLoad(() => serve.proxy, prefix)
    await load.more(20)
    await fault()
    await load.more(20)
    const { sent, failures, counts } = await load.stop()
    expect(failures).toEqual([])
    expect(await serve.api.settled(`GET ${prefix}/:id`, sent)).toEqual(counts)
  }

  it('SIGTERM during the first start leaves a folder that opens', async () => {
    mkdirSync(data)
    const { legacy, candidate } = systems.urls
    const ports = ['--port', '0', '--admin-port', '0']
    const first = launch(['serve', '--legacy', legacy, '--candidate', candidate, '--data', data, ...ports])
    await expect.poll(() => existsSync(join(data, 'store.new'))).toBe(true)
    expect(await first.stop()).toBe(0)
    serve = await open()
    await losesNothing('/first', async () => {})
  })

  it('a second serve on the folder is refused, even while the first is frozen for longer than its lock holds', () =>
    losesNothing('/shared', async () => {
      const frozen = open()
      serve.child.kill('SIGSTOP')
      const refusal = await frozen.then(({ stop }) => stop('SIGKILL'), String)
      serve.child.kill('SIGCONT')
      expect(refusal).toMatch(/exited with 2:.*is in use by another Understudy/s)
    }))

  it('after kill -9 it opens with all that it had recorded, and counts nothing twice', async () => {
    const name = 'GET /killed/:id'
    await serve.api.declare({ name, ratio: 1 })
    const load = startLoad(() => serve.proxy, '/killed')
    const recorded = await serve.api.settled(name, 100)
    await serve.stop('SIGKILL')
    await load.stop()

    serve = await open()
    const api = await serve.api.api(name)
    expect(total(api)).toBeGreaterThanOrEqual(recorded.match + recorded.mismatch)
    expect(total(api)).toBeLessThanOrEqual(systems.candidate.asked('/killed').length)
    expect(await serve.api.findings(name)).toMatchObject([{ count: api.counts.mismatch }])
    await losesNothing('/reopened', async () => {})
    expect((await serve.api.api(name)).counts).toEqual(api.counts)
  })
})
