import { describe, expect, it, onTestFinished } from 'vitest'
import { run } from '../harness/command.js'
import { startServe } from '../harness/serve.js'
import { inParallel, startSystem } from '../harness/system.js'
import { project } from './project.js'

describe('the gate on live verdicts', () => {
  it('opens once the contract is ready, and refuses what was loosened on the server', {
    timeout: 180_000,
  }, async () => {
    const system = await startSystem(({ url }) => ({ url }))
    onTestFinished(() => void system.close())
    const serve = await startServe({
      legacy: system.url,
      candidate: system.url,
      config: { apis: [{ name: 'GET /a/:id' }] },
    })
    const repo = project({ 'suite.yaml': { contract: { apis: ['GET /a/{key}'], samples: 10 } } })
    repo.commit()
    async function unmet(flags: string[] = [], env = {}) {
      const { code, stdout } = await run(['gate', '--json', '--base', 'main', '--admin', serve.admin, ...flags], {
        cwd: repo.folder,
        env,
      })
      const found = JSON.parse(stdout).conditions.filter(
        ({ state }: { state: string }) => state === 'failed' || state === 'unmeasured',
      )
      expect(code).toBe(found.length ? 1 : 0)
      return found
    }
    await inParallel(40, 4, async (n) => (await fetch(`${serve.proxy}/a/${n}`)).text())
    await serve.api.settled('GET /a/:id', 40)
    expect(await unmet()).toMatchObject([{ state: 'unmeasured', detail: expect.stringContaining('collecting') }])

    expect((await serve.api.call('PUT', '/settings/criteria', { maxMismatchRate: 0.2 })).status).toBe(200)
    const [loosened, ...others] = await unmet()
    expect([loosened.subject, others]).toEqual([expect.stringContaining('criteria-loosened'), []])
    const approval = ['--approve', loosened.id, '--approved-by', 'Ledger team']
    expect(await unmet(approval)).toEqual([])
    expect(await unmet([...approval, '--candidate-build', 'next'])).toMatchObject([{ state: 'unmeasured' }])
    expect(await unmet(approval, { UNDERSTUDY_ADMIN_TOKEN: 'a-token-that-is-wrong' })).toMatchObject([
      { detail: expect.stringContaining('401') },
    ])

    await serve.api.changeGlobal({ waivers: [{ at: '$.body', by: 'an-agent', reason: 'Noise' }] })
    expect(await unmet(approval)).toContainEqual(
      expect.objectContaining({ subject: 'waiver-added: $.body by an-agent, on the server' }),
    )
  })
})
