import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest'
import { REHEARSAL_PATH } from '../../packages/rehearsal/protocol/request.js'
import { type Ledger, placeOrder, startLedger, startScripted, write } from '../harness/ledger.js'
import { startServe } from '../harness/serve.js'
import { describeWith } from '../servers/describe-with.js'

describeWith(
  ['postgres'],
  'no write happens twice, and each reaches legacy, whatever becomes of its rehearsal:',
  () => {
    let ledger: Ledger
    let fee = 0
    beforeAll(async () => {
      ledger = await startLedger()
    })
    afterAll(() => ledger.close())

    async function attempt(side: string, env: object, harm: (candidate) => Promise<unknown>, before = '') {
      const candidate = await startScripted(side, [ledger.database], { env })
      const config = { apis: [{ name: 'POST /orders', mode: 'write' }] }
      const flags = ['--database', ledger.database, '--rehearsal-timeout', '1500ms']
      const serve = await startServe({ legacy: ledger.legacy.url, candidate: candidate.url, config, flags })
      onTestFinished(() => Promise.all([serve.stop('SIGKILL'), candidate.stop('SIGKILL')]))
      const sql = placeOrder(++fee)
      const [status] = await Promise.all([
        write(`${serve.proxy}/orders`, { legacy: sql, candidate: sql.replace('commit', `${before}commit`) }),
        harm(candidate),
      ])
      await write(serve.proxy + REHEARSAL_PATH, { legacy: 'select 1', candidate: sql })
      const counts = await serve.api.settled('POST /orders', 1)
      expect([status, await ledger.count(`orders where fee = ${fee}`)]).toEqual([200, 1])
      return counts
    }
    const unharmed = async () => {}
    const midway = (signal: string) => async (candidate) => {
      await expect
        .poll(() => ledger.count(`pg_stat_activity where wait_event = 'PgSleep' and datname = current_database()`), {
          interval: 5,
        })
        .toBe(1)
      candidate.child.kill(signal)
    }

    it('a candidate without the library', async () => {
      expect(await attempt('unguarded', {}, unharmed)).toEqual({ error: 1, 'no-library': 1 })
    })

    it('a candidate with another secret', async () => {
      const env = { UNDERSTUDY_SECRET: 'not the secret of the gateway' }
      expect(await attempt('candidate', env, unharmed)).toEqual({ error: 1, 'wrong-secret': 1 })
    })

    it('a candidate that is killed while it holds locks', async () => {
      expect(await attempt('candidate', {}, midway('SIGKILL'), 'select pg_sleep(9);')).toEqual({
        error: 1,
        unreachable: 1,
      })
    })

    it('a candidate that freezes while it holds locks', async () => {
      expect(await attempt('candidate', {}, midway('SIGSTOP'), 'select pg_sleep(0.7);')).toEqual({
        error: 1,
        timeout: 1,
      })
    })
  },
)
