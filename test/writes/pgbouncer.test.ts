import pg from 'pg'
import { expect, it, onTestFinished } from 'vitest'
import { openSharedDatabase } from '../../packages/journal/shared-database.js'
import { openStore } from '../../packages/store/store.js'
import { openRig, psql } from '../db-proxy/rig.js'
import { describeWith } from '../servers/describe-with.js'
import { freshDatabase, startPgbouncer } from '../servers/index.js'
import { testCandidate } from './contract.js'
import { CHARGE } from './journal-faults.js'
import { brief, MODES } from './setup.js'

const ADVICE = 'connect to PostgreSQL directly'

/** All clients share one session, so whatever one of them leaves there is in the next one's way. */
async function pooled(url, settings) {
  const pooler = await startPgbouncer(url, { default_pool_size: 1, ...settings })
  onTestFinished(() => pooler.close())
  return pooler.url
}

describeWith(['postgres', 'pgbouncer'], 'behind PgBouncer in transaction mode', () => {
  it.each(MODES)('verifiers read what legacy left (%s)', async (mode) => {
    const candidate = await testCandidate()
    const url = await pooled(candidate.url)
    const verifiers = [openSharedDatabase(url), openSharedDatabase(url)]
    onTestFinished(() => Promise.all(verifiers.map((each) => each.close())))
    if (mode === 'journal') await verifiers[0].installJournal()
    const reply = await candidate.rehearse(CHARGE)
    const { window } = await candidate.legacy(reply, CHARGE)
    for (const verifier of [...verifiers, ...verifiers]) {
      const { changes, complete } = await verifier.readLegacyWrites(reply.prediction, window)
      expect([brief(changes), complete]).toEqual([['accounts 1,ann,100 > 1,ann,90'], mode === 'journal'])
    }
    await verifiers[1].clearJournal()
    expect(await verifiers[0].journalStatus()).toMatchObject({ logging: false, entries: 0 })
  })

  it('the store works', async () => {
    const store = openStore({ url: await pooled(await freshDatabase()) })
    onTestFinished(store.close)
    const migrated = () => store.transaction((sql) => sql('select count(*) > 0 as done from migrations'))
    expect(await Promise.all([migrated(), migrated()])).toEqual(Array(2).fill([{ done: true }]))
  })

  it.each([
    ['refuses', {}],
    ['drops', { ignore_startup_parameters: 'options' }],
  ])(
    "a candidate is told what to do, and writes nothing, if the pooler %s a connection's options",
    async (_, settings) => {
      const candidate = await testCandidate()
      const pool = new pg.Pool({ connectionString: await pooled(candidate.url, settings) })
      onTestFinished(() => pool.end())
      for (let time = 0; time < 2; time++) {
        const { stop } = await candidate.rehearse(() => pool.query(CHARGE))
        expect(stop).toEqual({ reason: 'unsafe-database', detail: expect.stringContaining(ADVICE) })
      }
      expect(await candidate.rows('SELECT balance FROM accounts WHERE id = 1')).toEqual([['100']])
    },
  )

  it.each([
    ['refuses', {}],
    ['drops', { ignore_startup_parameters: 'options' }],
  ])("the database proxy's clients are told the same, if the pooler %s them", async (_, settings) => {
    const database = await pooled(await freshDatabase(), settings)
    const rig = await openRig({ database })
    onTestFinished(rig.close)
    const url = database.replace(/:\d+\//, `:${rig.origin.port}/`)
    expect((await psql(url, 'SELECT 1')).stderr).toContain(ADVICE)
  })
})
