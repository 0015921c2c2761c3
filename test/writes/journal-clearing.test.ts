import { expect, it, onTestFinished } from 'vitest'
import { startServe } from '../harness/serve.js'
import { currentVersion } from '../servers/versions.js'
import { describeEngines, testCandidate } from './contract.js'
import { CHARGE, FORGOTTEN } from './journal-faults.js'
import { mariadb } from './mysql-engine.js'
import { postgres } from './postgres-engine.js'

describeEngines(
  "the journal's entries",
  (engine) => {
    /** A journal that holds an entry, and would go on logging for longer than the test. */
    async function logging() {
      const candidate = await testCandidate({ engine, mode: 'journal' })
      const reply = await candidate.rehearse(CHARGE, { watchMs: 100_000 })
      const read = await candidate.legacy(reply, CHARGE)
      const count = async () => (await candidate.rows(engine.entries)).length
      expect([read.complete, await count()]).toEqual([true, 1])
      return { candidate, reply, read, count }
    }

    it('are cleared, and a write whose entries are gone has lapsed, even once it logs again', async () => {
      const { candidate, reply, read, count } = await logging()
      await candidate.shared.clearJournal()
      await candidate.db.query(CHARGE)
      expect(await count()).toBe(0)
      const next = await candidate.rehearse(CHARGE, { watchMs: 100_000 })
      expect((await candidate.legacy(next, CHARGE)).complete).toBe(true)
      expect((await candidate.shared.readLegacyWrites(reply.prediction, read.window)).unfollowed).toMatchObject([
        { kind: 'journal-lapsed' },
      ])
      expect((await candidate.shared.readLaterWrites(reply.prediction, read.window, read, 0)).lapsed).toBe(true)
    })

    it('of an open transaction are cleared once it commits, and the others at once', async () => {
      const { candidate, count } = await logging()
      const slow = await engine.connect(candidate.url)
      onTestFinished(() => slow.end())
      await slow.query(`BEGIN; ${FORGOTTEN}`)
      await candidate.db.query(CHARGE)
      const clearing = candidate.shared.clearJournal()
      await expect.poll(count).toBe(0)
      await slow.query('COMMIT')
      await clearing
      expect(await count()).toBe(0)
    })

    if (currentVersion) return
    it.each(['SIGTERM', 'SIGKILL'])(
      'do not outlive serve (%s)',
      async (signal) => {
        const { candidate, count } = await logging()
        const flags = ['--database', candidate.url]
        await (await startServe({ legacy: candidate.origin, candidate: candidate.origin, flags })).stop(signal)
        if (signal === 'SIGKILL') await expect.poll(count).toBe(0)
        await candidate.db.query(CHARGE)
        expect(await count()).toBe(0)
      },
      120_000,
    )
  },
  [postgres, mariadb],
)
