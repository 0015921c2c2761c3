import { expect, it, onTestFinished } from 'vitest'
import { installJournal, journalStatus } from '../../packages/journal/postgres/install.js'
import { readLegacyWrites } from '../../packages/journal/postgres/legacy.js'
import { describeWith } from '../servers/describe-with.js'
import { testCandidate as candidateInMode, describeEngines } from './contract.js'
import { postgres } from './postgres-engine.js'
import { brief, LEDGER, MODES } from './setup.js'

const CHARGE = 'UPDATE accounts SET balance = balance - 10 WHERE id = 1'
const CHARGED = 'accounts 1,ann,100 > 1,ann,90'

const testCandidate = (options) => candidateInMode({ mode: 'journal', ...options })

async function loginAs(candidate, name, grant, engine = postgres) {
  const { role, url } = await engine.newLogin(candidate, name, grant)
  const client = await engine.connect(url)
  onTestFinished(() => client.end())
  return Object.assign(client, { role, url })
}

describeEngines('the journal', (engine) => {
  it('installs twice, reports its state, and leaves no trace in a dump', async () => {
    const { shared, url } = await testCandidate({ engine, mode: 'statements' })
    const original = await engine.dump(url)
    await shared.installJournal()
    expect(await shared.installJournal()).toEqual({
      installed: true,
      logging: false,
      covered: 3,
      uncovered: [],
      entries: 0,
    })
    expect([await shared.removeJournal(), await shared.removeJournal()]).toEqual([true, false])
    expect(await engine.dump(url)).toBe(original)
    expect(await shared.journalStatus()).toMatchObject({ installed: false, covered: 0 })
  })

  it('logs only while a verified write is in flight, and is pruned', async () => {
    const candidate = await testCandidate({ engine })
    await candidate.db.query(CHARGE)
    expect((await candidate.shared.journalStatus()).entries).toBe(0)
    await candidate.rehearse(CHARGE, { budgetMs: 1500, watchMs: 0 })
    await candidate.db.query(CHARGE)
    await expect.poll(() => candidate.shared.journalStatus()).toMatchObject({ logging: false, entries: 1 })
    await candidate.db.query(CHARGE)
    await candidate.shared.pruneJournal()
    expect((await candidate.shared.journalStatus()).entries).toBe(1)
    await candidate.db.query(engine.ageJournal)
    await candidate.shared.pruneJournal()
    expect((await candidate.shared.journalStatus()).entries).toBe(0)
  })

  it('sees what legacy wrote when the candidate ran no query at all', async () => {
    const candidate = await testCandidate({ engine })
    const legacy = await candidate.legacy(await candidate.rehearse(() => {}), CHARGE)
    expect([brief(legacy.changes), legacy.complete]).toEqual([[CHARGED], true])
  })

  it('is not complete once it has stopped logging', async () => {
    const candidate = await testCandidate({ engine })
    const { prediction } = await candidate.rehearse(CHARGE)
    expect((await candidate.shared.readLegacyWrites(prediction, { ms: 60_000 })).unfollowed[0].kind).toBe(
      'journal-lapsed',
    )
  })

  it.each(MODES)('notices a write that comes after the window (%s)', async (mode) => {
    const candidate = await testCandidate({ engine, mode })
    const reply = await candidate.rehearse(CHARGE)
    const read = await candidate.legacy(reply, CHARGE)
    const wroteLate = async () => {
      const later = await candidate.shared.readLaterWrites(reply.prediction, read.window, read, Infinity)
      return later.changed || later.writers.length > 0
    }
    expect(await wroteLate()).toBe(false)
    await candidate.db.query(CHARGE)
    expect(await wroteLate()).toBe(true)
  })

  it("refuses a prediction from another database than the verifier's", async () => {
    const [candidate, other] = [await testCandidate({ engine }), await testCandidate({ engine })]
    const read = await other.legacy(await candidate.rehearse(CHARGE), CHARGE)
    expect(read).toMatchObject({ complete: false, changes: [], unfollowed: [{ kind: 'database' }] })
  })

  it('is not complete while a table is newer than it', async () => {
    const candidate = await testCandidate({ engine })
    await candidate.db.query('CREATE TABLE later (id int PRIMARY KEY)')
    const write = `${CHARGE}; INSERT INTO later VALUES (1)`
    const reply = await candidate.rehearse(write)
    const legacy = await candidate.legacy(reply, write)
    expect([brief(reply.prediction.changes), brief(legacy.changes)]).toEqual(Array(2).fill([CHARGED, 'later - > 1']))
    expect(legacy).toMatchObject({
      complete: false,
      unfollowed: [{ kind: 'not-journaled', name: engine.table('later') }],
    })
  })

  it('tells a rival from legacy by its role', async () => {
    const candidate = await testCandidate({ engine })
    const rival = await loginAs(candidate, 'rival', 'ALL ON accounts', engine)
    const reply = await candidate.rehearse(CHARGE)
    await rival.query('UPDATE accounts SET balance = 0 WHERE id = 2')
    const read = await candidate.legacy(reply, CHARGE, { role: new URL(candidate.url).username })
    expect([brief(read.changes), read.others]).toMatchObject([[CHARGED], [{ role: rival.role }]])
  })
})

describeWith(['postgres'], 'the journal, in what is particular to PostgreSQL', () => {
  it("must be installed by the tables' owner", async () => {
    const candidate = await testCandidate({ mode: 'statements' })
    await expect(installJournal(await loginAs(candidate, 'app', 'ALL ON accounts'))).rejects.toThrow(
      'does not own public.accounts',
    )
  })

  it('changes nothing that an application sees, whatever its role', async () => {
    const observe = async (mode) => {
      const candidate = await testCandidate({ mode })
      const grants = 'ALL ON accounts, orders, notes, orders_id_seq'
      const [app, other] = [await loginAs(candidate, 'app', grants), await loginAs(candidate, 'other', grants)]
      await candidate.rehearse('SELECT 1')
      const seen = []
      for (const [client, sql] of [
        [
          app,
          "SET TimeZone = 'Asia/Seoul'; INSERT INTO orders (fee) VALUES (1), (2) RETURNING id, fee; SELECT lastval()",
        ],
        [app, 'SHOW TimeZone; BEGIN READ ONLY; SELECT count(*) FROM orders; COMMIT'],
        [app, "BEGIN ISOLATION LEVEL SERIALIZABLE; INSERT INTO notes VALUES ('x')"],
        [other, `BEGIN ISOLATION LEVEL SERIALIZABLE; ${CHARGE}; COMMIT`],
        [app, 'COMMIT; BEGIN; DELETE FROM notes WHERE n = 1; TRUNCATE notes; COMMIT; SELECT lastval()'],
      ]) {
        seen.push([await client.query(sql)].flat().map(({ command, rowCount, rows }) => [command, rowCount, rows]))
      }
      return { seen, entries: (await journalStatus(candidate.db)).entries }
    }
    expect(await observe('journal')).toEqual({ seen: (await observe('statements')).seen, entries: 8 })
  })

  it('shows values only to roles that may read the table', async () => {
    const candidate = await testCandidate({
      schema: `${LEDGER} ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC`,
    })
    const reader = await loginAs(candidate, 'reader', 'SELECT ON notes')
    const reply = await candidate.rehearse(CHARGE)
    await candidate.db.query(`${CHARGE}; INSERT INTO notes VALUES ('x', 0)`)
    await expect(reader.query('SELECT FROM understudy_journal.log')).rejects.toThrow('permission denied')
    const read = await readLegacyWrites(reader, reply.prediction, { ms: 10_000 })
    expect(brief(read.changes)).toEqual(['notes - > x,0'])
    expect(read).toMatchObject({ complete: false, unfollowed: [{ kind: 'unreadable', name: 'public.accounts' }] })
  })

  it("sees triggers, cascades, routines and generated columns, whatever the session's settings", async () => {
    const candidate = await testCandidate({
      schema: `${LEDGER} INSERT INTO orders (account_id, fee) VALUES (3, 5);
        CREATE TABLE audit (id int, twice int GENERATED ALWAYS AS (id * 2) STORED, on_day timestamptz, doc json);
        CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
          INSERT INTO audit (id, on_day, doc) VALUES (OLD.id, '2027-01-02 00:00Z', '"\\u0000"'); RETURN NULL; END $$;
        CREATE CONSTRAINT TRIGGER audit AFTER DELETE ON accounts INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION audit();
        CREATE PROCEDURE close_account() LANGUAGE sql AS 'DELETE FROM accounts WHERE id = 3'`,
    })
    const reply = await candidate.rehearse('CALL close_account()')
    const legacy = await candidate.legacy(
      reply,
      "SET TimeZone = 'Asia/Seoul'; SET DateStyle = 'German'; CALL close_account()",
    )
    const expected = ['accounts 3,cy,300 > -', 'audit - > 3,6,2027-01-02 00:00:00+00,"\\u0000"', 'orders 1,3,5 > -']
    expect([brief(reply.prediction.changes), brief(legacy.changes)]).toEqual([expected, expected])
    expect([reply.prediction.unfollowed, legacy.complete]).toEqual([[], true])
  })

  it.each([
    ['a disabled trigger', 'ALTER TABLE accounts DISABLE TRIGGER USER', '', 'public.accounts'],
    [
      'a trigger that was off for a moment',
      '',
      'ALTER TABLE notes DISABLE TRIGGER understudy_journal_rows; DELETE FROM notes; ALTER TABLE notes ENABLE ALWAYS TRIGGER understudy_journal_rows;',
      'public.notes',
    ],
  ])('is not complete with %s', async (_, earlier, meanwhile, name) => {
    const candidate = await testCandidate()
    await candidate.db.query(earlier)
    const reply = await candidate.rehearse(CHARGE)
    const legacy = await candidate.legacy(reply, meanwhile + CHARGE)
    expect([brief(reply.prediction.changes), brief(legacy.changes)]).toEqual([[CHARGED], [CHARGED]])
    expect(legacy).toMatchObject({ complete: false, unfollowed: [{ kind: 'not-journaled', name }] })
  })

  it('tells a rival from legacy by role or application, and keeps to the window', async () => {
    const candidate = await testCandidate()
    const rival = await loginAs(candidate, 'rival', 'ALL ON accounts')
    const reply = await candidate.rehearse(CHARGE)
    await rival.query('UPDATE accounts SET balance = 0 WHERE id = 2')
    await candidate.db.query(CHARGE)
    const [[written]] = await candidate.rows('SELECT max(at) FROM understudy_journal.log')
    const ms = written - reply.prediction.position.run.to + 0.01
    await candidate.db.query('DELETE FROM notes')
    for (const identity of [{ role: new URL(candidate.url).username }, { application: '' }]) {
      const read = await readLegacyWrites(candidate.db, reply.prediction, { ms, ...identity })
      expect([brief(read.changes), read.others]).toMatchObject([
        [CHARGED],
        [{ role: rival.role, application: 'rival' }],
      ])
    }
    expect((await readLegacyWrites(candidate.db, reply.prediction, { ms })).writers).toHaveLength(2)
  })

  it('counts a transaction that wrote before it was logging as a rival', async () => {
    const candidate = await testCandidate()
    const rival = await loginAs(candidate, 'rival', 'ALL ON notes')
    await rival.query('BEGIN; DELETE FROM notes')
    const reply = await candidate.rehearse(CHARGE)
    expect((await candidate.legacy(reply, () => rival.query('COMMIT'))).others).toHaveLength(1)
  })
})

describeWith(['postgres'], 'reading what legacy left', () => {
  it.each(MODES)('finds rows under other generated keys, with the facts to pair them (%s)', async (mode) => {
    const schema = `${LEDGER} CREATE TABLE lines (order_id int REFERENCES orders, n int, PRIMARY KEY (order_id, n));
      CREATE TABLE "Événements" (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), t int); INSERT INTO "Événements" (t) VALUES (1)`
    const candidate = await testCandidate({ schema, mode })
    const write =
      'INSERT INTO orders (fee) VALUES (5); INSERT INTO lines VALUES (lastval(), 1); INSERT INTO "Événements" (t) VALUES (2)'
    const reply = await candidate.rehearse(write)
    const legacy = await candidate.legacy(reply, write)
    expect(brief(legacy.changes)).toEqual([
      expect.stringMatching(/^"Événements" - > .{36},2$/),
      'lines - > 2,1',
      'orders - > 2,,5',
    ])
    expect(legacy.tables.find(({ name }) => name === 'public.orders')).toEqual({
      name: 'public.orders',
      key: ['id'],
      columns: [
        { name: 'id', type: 'int4', generated: 'sequence' },
        { name: 'account_id', type: 'int4' },
        { name: 'fee', type: 'numeric' },
        { name: 'ref', type: 'uuid', generated: 'uuid' },
        { name: 'at', type: 'timestamptz', generated: 'time', time: true },
      ],
      foreignKeys: [{ columns: ['account_id'], table: 'public.accounts', references: ['id'] }],
    })
  })
})
