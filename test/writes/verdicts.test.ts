import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest'
import { describeEngines } from './contract.js'
import { mariadb } from './mysql-engine.js'
import { postgres } from './postgres-engine.js'
import { type Shop, startShop } from './shop.js'

/** `JOB_WRITES=300` makes a longer run, and prints the counts. */
const WRITES = Number(process.env.JOB_WRITES ?? 20)
const FEE = 'value $.rows.orders[*].fee'
const BEAT = 'UPDATE beats SET n = n + 1'
const RATE = 'UPDATE rates SET pct = pct + 1'
const NOTE = "INSERT INTO notes VALUES ('ordered', 1)"
const credit = (id) => `UPDATE accounts SET balance = balance + 1 WHERE id = ${id}`
const times = (count, body = {}) => Array(count).fill(body)
const everyTenth = (count, body) => times(count).map((_, n) => (n % 10 === 9 ? body : {}))

describeEngines(
  'the verdict of a write',
  (engine) => {
    let shop: Shop
    beforeAll(async () => {
      shop = await startShop(engine)
    })
    afterAll(() => shop.close())

    const startJob = async (login, sql) => onTestFinished(await shop.startJob(shop.logins[login], sql))
    /** Sends orders, of which the candidate gets every tenth wrong. */
    async function orders(name) {
      const counts = await shop.verified(name, everyTenth(WRITES, { wrong: true }))
      if (process.env.JOB_WRITES) console.log(engine.name, name, counts)
      return counts
    }
    const UNDISTURBED = { match: WRITES * 0.9, mismatch: WRITES * 0.1 }
    const readiness = async (name) => (await shop.api.api(`POST /${name}`)).readiness

    describe('with no name for legacy', () => {
      it('finds a row that legacy wrote on a second connection and the candidate forgot', async () => {
        expect(await shop.verified('forgetful', times(3, { also: NOTE }))).toEqual({ mismatch: 3 })
      })

      it('is inconclusive when an unknown role writes', async () => {
        expect(await shop.verified('stranger', [{ before: BEAT }])).toEqual({ inconclusive: 1, 'unknown-writer': 1 })
      })

      it('learns to leave out a job that has a role of its own', async () => {
        await startJob('job', BEAT)
        expect(await orders('unnamed')).toEqual(UNDISTURBED)
      })

      it("blames nobody for a job under legacy's role, and leaves it out once it has written unprompted", async () => {
        await startJob('legacy', 'UPDATE ticks SET n = n + 1')
        const { mismatch } = await shop.verified('learning', times(5))
        expect(mismatch).toBeUndefined()
        expect(await orders('same-role')).toEqual(UNDISTURBED)
      })
    })

    describe('with legacy named', () => {
      beforeAll(() => shop.api.changeGlobal({ legacyWriter: { role: shop.logins.legacy.role } }))

      it.each([
        ['unrelated', BEAT],
        ['other-rows', credit(2)],
      ])('counts every write beside a job (%s), and finds the wrong fee', async (name, sql) => {
        await startJob('job', sql)
        expect(await orders(name)).toEqual(UNDISTURBED)
        expect([await shop.findings(name), (await readiness(name)).state]).toEqual([[FEE], 'failing'])
      })

      it('is inconclusive when a rival changed its input, whether or not the two sides agree', async () => {
        const agreeing = { before: `${RATE}; ${RATE.replace('+', '-')}` }
        expect(await shop.verified('disturbed', [agreeing, { before: RATE }])).toEqual({ inconclusive: 2, rival: 2 })
        expect(await shop.findings('disturbed')).toEqual([])
      })

      it('makes a finding of a difference that recurs where the rival does not account for it', async () => {
        const bodies = times(6).flatMap(() => [{ before: credit(1), wrong: true }, {}])
        expect(await shop.verified('hidden', bodies)).toEqual({ match: 6, inconclusive: 6, 'before-images-differ': 6 })
        expect(await shop.findings('hidden')).toEqual(['disturbed $.rows.accounts[*].balance', FEE])
        const finding = (await shop.api.findings('POST /hidden')).find(({ noise }) => !noise)
        const { examples } = await shop.api.get(`/findings/${finding.id}`)
        expect(examples[0].write.inconclusive).toBe('before-images-differ')
        expect((await readiness('hidden')).state).toBe('unproven')
      })

      it('holds nothing against a candidate that differs only when a rival has changed its input', async () => {
        const bodies = times(6).flatMap(() => [{ before: RATE }, {}])
        expect(await shop.verified('innocent', bodies)).toEqual({ match: 6, inconclusive: 6, rival: 6 })
        expect((await shop.api.findings('POST /innocent')).map(({ noise }) => noise)).toEqual([true, true])
        expect((await readiness('innocent')).state).toBe('collecting')
      })

      it('is inconclusive about a late write, although all else agrees', async () => {
        expect(await shop.verified('late', [{ also: NOTE, lateMs: 600 }])).toEqual({ inconclusive: 1, 'late-write': 1 })
      })
    })

    for (const mode of ['with', 'without']) {
      describe(`${mode} the journal`, () => {
        const { server } = engine
        if (mode === 'without') beforeAll(() => shop.journal.removeJournal().then(() => {}))

        it('names a table that the verifier cannot read, and blames nobody', async () => {
          const { reader, legacy } = shop.logins
          const hidden = server === 'postgres' ? ['none', 'columns', 'policy', 'schema.t'] : ['none', 'columns']
          const tables = hidden.map((name) => `${mode}_${name}`)
          if (server === 'postgres') await shop.db.query(`CREATE SCHEMA ${mode}_schema`)
          for (const table of tables) await shop.db.query(`CREATE TABLE ${table} (id serial PRIMARY KEY, n int)`)
          await shop.db.query(`GRANT SELECT (id) ON ${tables[1]} TO ${reader.role}`)
          if (server === 'postgres') {
            await shop.db.query(`GRANT SELECT ON ${tables.slice(2)} TO ${reader.role};
              ALTER TABLE ${tables[2]} ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON ${tables[2]} TO ${legacy.role} USING (true);
              GRANT pg_read_all_data, pg_write_all_data TO ${legacy.role}`)
          }
          if (mode === 'with') await shop.journal.installJournal()
          const bodies = tables.map((table) => ({ sql: `INSERT INTO ${table} (n) VALUES (1)` }))
          const counts = await shop.verified(`unreadable-${mode}`, bodies)
          expect(counts).toEqual({ inconclusive: tables.length, 'unreadable-table': tables.length })
          const findings = await shop.api.findings(`POST /unreadable-${mode}`)
          expect(findings.map(({ kind }) => kind)).toEqual(times(tables.length, 'unfollowed'))
        })

        if (mode === 'with') return

        it('finds a wrong candidate when nobody else writes', async () => {
          const counts = await shop.verified('alone', [{ wrong: true }, {}])
          expect(counts).toEqual({ mismatch: 1, partial: 1, 'no-journal': 1 })
        })

        it('learns how often legacy commits', async () => {
          expect(await shop.verified('autocommit', times(12, { wrong: true, autocommit: true }))).toMatchObject({
            mismatch: expect.any(Number),
          })
        })

        it('is inconclusive after a single outside write, whether or not the two sides agree', async () => {
          const others = [credit(1), RATE, 'INSERT INTO orders (fee) VALUES (1)', BEAT]
          const counts = await shop.verified(
            'rare',
            others.map((before) => ({ before })),
          )
          expect(counts).toEqual({ inconclusive: 4, rival: 4 })
        })
      })
    }
  },
  [postgres, mariadb],
)
