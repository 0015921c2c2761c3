import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest'
import { int32 } from '../../packages/database/postgres/frames.js'
import { readLegacyWrites } from '../../packages/journal/postgres/legacy.js'
import { bind, execute, parse, rawClient, SYNC } from '../db-proxy/raw-client.js'
import { openRig } from '../db-proxy/rig.js'
import { describeWith } from '../servers/describe-with.js'
import { describeEngines } from './contract.js'
import { mariadb } from './mysql-engine.js'
import { postgres } from './postgres-engine.js'
import { startCandidate } from './setup.js'

const TABLES = `
  CREATE TABLE rates (code varchar(3) PRIMARY KEY, pct int); INSERT INTO rates VALUES ('EUR', 1), ('USD', 2);
  CREATE TABLE beats (id int PRIMARY KEY, n int); INSERT INTO beats VALUES (1, 0);
  CREATE TABLE users (id int PRIMARY KEY, email varchar(50) UNIQUE, since date);
  CREATE TABLE quotes (n int);
  CREATE VIEW best AS SELECT max(pct) AS pct FROM rates;`

const CODE = {
  postgres: `
    CREATE FUNCTION fee() RETURNS int LANGUAGE sql AS 'SELECT pct FROM best';
    CREATE FUNCTION refuse() RETURNS int LANGUAGE plpgsql AS $$ BEGIN RAISE 'no %', fee(); END $$;
    CREATE FUNCTION dynamic() RETURNS void LANGUAGE plpgsql AS $$ BEGIN EXECUTE 'SELECT 1 FROM ra' || 'tes'; END $$;
    CREATE FUNCTION quote() RETURNS trigger LANGUAGE plpgsql AS $$
      BEGIN NEW.n = fee(); INSERT INTO notes VALUES ('quoted', 0); RETURN NEW; END $$;
    CREATE TRIGGER quote BEFORE INSERT ON quotes FOR EACH ROW EXECUTE FUNCTION quote();
    CREATE TABLE priced (n int DEFAULT fee());
    CREATE TABLE "Shares" (id int PRIMARY KEY, n int) PARTITION BY HASH (id);
    CREATE TABLE shares_0 PARTITION OF "Shares" FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    INSERT INTO "Shares" VALUES (1, 0), (2, 0)`,
  mariadb: `
    CREATE FUNCTION fee() RETURNS int RETURN (SELECT pct FROM best);
    CREATE FUNCTION refuse() RETURNS int BEGIN IF fee() > 0 THEN SIGNAL SQLSTATE '45000'; END IF; RETURN 0; END;
    CREATE TRIGGER quote BEFORE INSERT ON quotes FOR EACH ROW
      BEGIN SET NEW.n = fee(); INSERT INTO notes VALUES ('quoted', 0); END`,
}

const charge = (id) => `UPDATE accounts SET balance = balance + 1 WHERE id = ${id}`
const RATE = "UPDATE rates SET pct = pct + 1 WHERE code = 'USD'"
const BEAT = 'UPDATE beats SET n = n + 1'
const ORDER = 'INSERT INTO orders (account_id, fee) VALUES (1, 5)'
const FROM = 'SELECT 1 FROM accounts'

/** What the candidate runs, what another writer then commits, and the table in which that matters. */
const CASES = [
  [`${charge(1)}; ${ORDER}`, BEAT, ''],
  [`${FROM} WHERE id = 1 FOR UPDATE; ${charge(1)}; ${ORDER}`, charge(2), ''],
  [charge(1), charge(1), 'accounts'],
  [ORDER, charge(1), ''],
  [ORDER, ORDER, ''],
  ["SELECT pct FROM rates WHERE code = 'EUR'", RATE, ''],
  ["SELECT pct FROM rates WHERE code = 'usd '", RATE, 'rates'],
  ["SELECT pct FROM rates WHERE code = 'USD'", `${RATE}; ${RATE.replace('+', '-')}`, 'rates'],
  ["SELECT pct FROM rates WHERE code = 'GBP'", "INSERT INTO rates VALUES ('GBP', 1)", 'rates'],
  ['SELECT sum(balance) FROM accounts', charge(2), 'accounts'],
  [`${FROM} WHERE id = '02'`, charge(2), 'accounts'],
  [`${FROM} WHERE id IN (1, 3) AND (balance > 0 OR owner = 'bo')`, charge(2), ''],
  [`${FROM} WHERE id IN (1, 2)`, charge(2), 'accounts'],
  [`${FROM} WHERE id = 1 AND balance > 0 OR owner = 'bo'`, charge(2), 'accounts'],
  [`${FROM} WHERE NOT id = 1`, charge(2), 'accounts'],
  [`${FROM} WHERE id = 1 + 1`, charge(2), 'accounts'],
  [`${FROM} WHERE id >= 1`, charge(2), 'accounts'],
  [`${FROM} WHERE id = 1 UNION ${FROM} WHERE id = 3`, charge(2), ''],
  [`${FROM} UNION ${FROM} WHERE id = 3`, charge(2), 'accounts'],
  [`${FROM} WHERE id = 1 AND balance < (SELECT max(balance) FROM accounts)`, charge(2), 'accounts'],
  [`${FROM} a JOIN orders o ON o.account_id = a.id WHERE (a.id = 1)`, charge(2), ''],
  [`${FROM}, accounts b WHERE accounts.id = 1`, charge(2), 'accounts'],
  ["SELECT 1 FROM users WHERE since = '2027-1-2'", "INSERT INTO users VALUES (9, NULL, '2027-01-02')", 'users'],
  [`BEGIN; ${charge(1)}; SELECT 1 FROM rates; ROLLBACK`, RATE, 'rates'],
  ['SELECT * FROM best', RATE, 'rates'],
  ["SELECT fee() FROM rates WHERE code = 'EUR'", RATE, 'rates'],
  ['SELECT fee()', BEAT, ''],
  ['SELECT refuse()', RATE, 'rates'],
  ['INSERT INTO quotes VALUES (0)', RATE, 'rates'],
  ['INSERT INTO quotes VALUES (0)', "INSERT INTO notes VALUES ('quoted', 0)", ''],
  ["INSERT INTO users VALUES (1, 'a@b', NULL)", "INSERT INTO users VALUES (2, 'c@d', NULL)", ''],
  ["INSERT INTO users VALUES (1, 'a@b', NULL)", "INSERT INTO users VALUES (3, 'A@b', NULL)", 'users'],
  ['DELETE FROM accounts WHERE id = 2', 'INSERT INTO orders (account_id) VALUES (2)', 'orders'],
  ['INSERT INTO orders (account_id) VALUES (3)', 'DELETE FROM accounts WHERE id = 3', 'accounts'],
]
const ON_POSTGRES = [
  ['SELECT dynamic()', RATE, 'rates'],
  ['SELECT dynamic()', BEAT, ''],
  ['INSERT INTO priced DEFAULT VALUES', RATE, 'rates'],
  ['SELECT n FROM "Shares" WHERE id = 1', 'UPDATE shares_0 SET n = n + 1 WHERE id = 2', ''],
  ['SELECT n FROM shares_0', 'UPDATE "Shares" SET n = n + 1 WHERE id = 2', 'shares'],
  [`${FROM} WHERE id = ANY ('{1,3}') FOR UPDATE OF accounts`, charge(2), ''],
  [`${FROM} WHERE id = ANY ('{1,2}')`, charge(2), 'accounts'],
]

const tablesOf = ({ conflicts }) => conflicts.map(({ table }) => table).join()

describeEngines(
  'another writer',
  (engine) => {
    let candidate: Awaited<ReturnType<typeof startCandidate>>
    let legacy: { role: string; client: Awaited<ReturnType<typeof engine.connect>> }
    beforeAll(async () => {
      candidate = await startCandidate({
        engine,
        mode: 'journal',
        schema: engine.LEDGER + TABLES + CODE[engine.server],
      })
      const { role, url } = await engine.newLogin(candidate, 'legacy', 'ALL ON accounts')
      legacy = { role, client: await engine.connect(url) }
    })
    afterAll(() => Promise.all([legacy.client.end(), candidate.close()]))
    const conflicts = async (act, other) =>
      tablesOf(await candidate.legacy(await candidate.rehearse(act), other, { role: legacy.role }))

    it.each([...CASES, ...(engine === postgres ? ON_POSTGRES : [])])(
      'after «%s», with «%s», is a rival in «%s»',
      async (sql, other, table) => expect(await conflicts(sql, other)).toBe(table),
    )

    it('is a rival only for the rows that parameters name', async () => {
      const read = (id) => async (pool) =>
        engine === postgres
          ? pool.query(`${FROM} WHERE id = $1 UNION ${FROM} WHERE id = ANY ($2)`, [3, [id, 4]])
          : pool
              .connect()
              .then((client) => client.execute(`${FROM} WHERE id = ?`, [id]).finally(() => client.release()))
      expect([await conflicts(read(1), charge(2)), await conflicts(read(2), charge(2))]).toEqual(['', 'accounts'])
    })

    it('is a rival in a row that legacy wrote, although the candidate never read it', async () => {
      const both = () => candidate.db.query(charge(1)).then(() => legacy.client.query(charge(1)))
      expect(await conflicts('SELECT 1', both)).toBe('accounts')
    })

    it('is judged by its rows when it was under way before the rehearsal', async () => {
      const underWay = async (sql) => {
        await candidate.db.query(`BEGIN; ${sql}`)
        return conflicts(`${FROM} WHERE id = 1`, 'COMMIT')
      }
      expect([await underWay(charge(2)), await underWay(charge(1))]).toEqual(['', 'accounts'])
    })
  },
  [postgres, mariadb],
)

describeWith(['postgres'], 'another writer, beside the database proxy', () => {
  it('is a rival only for the rows that parameters name, as text or in binary', async () => {
    const rig = await openRig({ mode: 'journal' })
    const client = await rawClient(rig.url)
    onTestFinished(() => {
      client.socket.destroy()
      return rig.close()
    })
    const found = []
    for (const [value, format, type] of [
      ['1', 0, 0],
      ['2', 0, 0],
      [int32(1), 1, 23],
      [int32(2), 1, 23],
      [int32(1), 1, 0],
      [int32(2), 1, 0],
    ]) {
      const messages = [parse(`${FROM} WHERE id = $1`, '', [type]), bind({ formats: [format], values: [value] })]
      const { prediction } = await rig.rehearse(() => client.send([...messages, execute(), SYNC]))
      await rig.db.query(charge(2))
      found.push(tablesOf(await readLegacyWrites(rig.db, prediction, { ms: 10_000, role: 'legacy' })))
    }
    expect(found).toEqual(['', 'accounts', '', 'accounts', '', 'accounts'])
  })
})
