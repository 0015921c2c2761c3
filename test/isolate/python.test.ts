import { chmodSync } from 'node:fs'
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest'
import { proxyTarget } from '../../packages/gateway/writes/proxy-target.js'
import { installJournal } from '../../packages/journal/postgres/install.js'
import { parseOrigin } from '../../packages/model/traffic/origin.js'
import { keys, openRig } from '../db-proxy/rig.js'
import { launch, run, scratchFolder } from '../harness/command.js'
import { startServe } from '../harness/serve.js'
import { startSystem } from '../harness/system.js'
import { describeWith } from '../servers/describe-with.js'
import { programOf, startPostgres } from '../servers/index.js'
import { connect, LEDGER } from '../writes/setup.js'
import { NO_LEAKS, watchLeaks } from './leaks.js'
import { fixture, isolating, startIsolated } from './rig.js'

const api = (name) => `POST /accounts/:id/${name}`
const cwd = fixture('python')

describeWith(['postgres', 'gunicorn', 'unshare'], 'a Python candidate on gunicorn', () => {
  const sockets = scratchFolder()
  let postgres: Awaited<ReturnType<typeof startPostgres>>
  beforeAll(async () => {
    chmodSync(sockets, 0o777)
    postgres = await startPostgres({ unix_socket_directories: sockets })
  })
  afterAll(() => postgres.close())

  it('gets true verdicts under isolate, and nothing that it tries gets out', async () => {
    const db = await connect(postgres.url)
    await db.query(LEDGER)
    const leaks = await watchLeaks(db, [
      postgres.url,
      `postgres://postgres@/postgres?host=${sockets}&port=${postgres.port}`,
    ])
    await installJournal(db)
    const legacy = await startSystem(async ({ url, body }) => {
      await db.query('UPDATE accounts SET balance = balance + $1 WHERE id = 1', [
        url.endsWith('deposits') ? +body : -body,
      ])
      return { ok: true }
    })
    const gunicorn = [programOf('gunicorn'), '--workers', '2', '--pid', 'server.pid', '--access-logfile', 'access.log']
    const isolated = await startIsolated(isolating(postgres.url, [...gunicorn, 'candidate']), '/accounts/1', {
      cwd,
      env: leaks.env,
    })
    const serve = await startServe({
      legacy: legacy.url,
      candidate: isolated.instance,
      config: { apis: ['deposits', 'withdrawals'].map((name) => ({ name: api(name), mode: 'write' })) },
      flags: ['--database', postgres.url, ...isolated.flags, '--rehearsal-timeout', '20s', '--turn-timeout', '20s'],
    })
    onTestFinished(() => Promise.all([serve.stop(), legacy.close(), leaks.close(), db.end()]))
    async function post(name, times) {
      for (let n = 1; n <= times; n++)
        await (await fetch(`${serve.proxy}/accounts/1/${name}`, { method: 'POST', body: String(n) })).text()
      return serve.api.settled(api(name), times)
    }

    expect([await post('deposits', 8), await post('withdrawals', 2)]).toEqual([{ match: 8 }, { mismatch: 2 }])
    expect((await db.query('SELECT balance FROM accounts WHERE id = 1')).rows).toEqual([{ balance: '133' }])
    expect([await isolated.stop(), await leaks.seen()]).toEqual([0, NO_LEAKS])

    await run(['candidate.py'], { cwd, env: leaks.env, program: ['/usr/bin/python3'] })
    expect(await leaks.seen()).toEqual({ connections: 1, rows: 2, file: 'deposit\n' })
  })

  it('has every write rehearsed after one proof when its operator contains it, though it keeps no connection', async () => {
    const rig = await openRig()
    const server = launch(['--bind', '127.0.0.1:0', '--access-logfile', '-', 'candidate'], {
      cwd,
      program: [programOf('gunicorn')],
      env: { DATABASE_URL: rig.url, PYTHONDONTWRITEBYTECODE: '1' },
    })
    const [, url] = await server.printed(/Listening at: (\S+) /)
    const options = { candidate: parseOrigin(url, ''), dbProxy: rig.origin, contained: true, probe: '/accounts/1' }
    const target = proxyTarget(options, keys, 40_000)
    onTestFinished(() => Promise.all([target.close(), server.stop(), rig.close()]))
    const deposit = { method: 'POST', url: '/accounts/1/deposits', headers: [], body: Buffer.from('1') }
    for (let i = 0; i < 8; i++) {
      const result = await target.rehearse(deposit, { budgetMs: 40_000, watchMs: 0, isAlone: async () => true })
      expect(result.reply?.response.status ?? result).toBe(200)
    }
    const [, ...between] = server.output.stdout.split('"POST ').map((lines) => lines.split('"GET ').length - 1)
    expect(between.length).toBeGreaterThan(6)
    expect(Math.max(...between)).toBeLessThan(12)
  })
})
