import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest'
import { openSharedDatabase } from '../../packages/journal/shared-database.js'
import { beginUncommittable } from '../../packages/rehearsal/mysql/opening.js'
import { describeWith } from '../servers/describe-with.js'
import { type MariadbServer, startMariadb } from '../servers/index.js'
import { IS_MYSQL_9 } from '../servers/versions.js'
import { ROUTINES, WRITE } from './commit-attempts.js'
import { testCandidate as candidateOn, code } from './contract.js'
import { mariadb } from './mysql-engine.js'
import { brief, MODES } from './setup.js'

const { LEDGER } = mariadb
const FAMILY = `${LEDGER} INSERT INTO orders (account_id, fee) VALUES (3, 5), (2, 6);
  CREATE TABLE parts (order_id int, item text, FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE ON UPDATE CASCADE);
  CREATE TABLE moves (id int PRIMARY KEY, source int, target int,
    FOREIGN KEY (source) REFERENCES accounts (id) ON DELETE SET NULL, FOREIGN KEY (target) REFERENCES accounts (id) ON DELETE SET NULL);
  CREATE TABLE holds (account int PRIMARY KEY, FOREIGN KEY (account) REFERENCES accounts (id));
  CREATE TABLE tree (id int PRIMARY KEY, parent int, FOREIGN KEY (parent) REFERENCES tree (id) ON DELETE CASCADE);
  INSERT INTO parts VALUES (1, 'a'), (1, 'a'), (2, 'b'); INSERT INTO moves VALUES (1, 3, 3), (2, 2, 1); INSERT INTO holds VALUES (2);
  INSERT INTO tree VALUES (1, 1), (2, 1), (3, 2), (4, 3), (5, 4), (6, 5);`

async function connect(url) {
  const connection = await mariadb.connect(url)
  onTestFinished(() => connection.end())
  return connection
}

// TRUNCATE is counted for the whole server, so it would disturb the tests on the shared one.
describeWith(['mariadb'], 'a MariaDB with a binary log', () => {
  let server: MariadbServer | undefined
  beforeAll(async () => {
    server = await startMariadb({ log_bin: 'log', log_bin_trust_function_creators: 1 })
  })
  afterAll(() => server?.close())
  const testCandidate = (options) => candidateOn({ engine: mariadb, server: server?.url, mode: 'journal', ...options })

  /** Both sides' changes, which must agree. */
  async function changedBy(candidate, write) {
    const reply = await candidate.rehearse(write)
    const legacy = await candidate.legacy(reply, write)
    expect([reply.error, brief(reply.prediction.changes)]).toEqual([undefined, brief(legacy.changes)])
    return { ...legacy, lines: brief(legacy.changes) }
  }

  it.each(['COMMIT', 'BEGIN', 'CREATE TABLE more (id int)', 'TRUNCATE notes', 'LOCK TABLES notes WRITE', 'CALL pay()'])(
    'itself refuses %s in a rehearsal',
    async (sql) => {
      const candidate = await testCandidate({ mode: 'statements', schema: LEDGER + ROUTINES.mariadb })
      const original = await mariadb.dump(candidate.url)
      const connection = await connect(candidate.url)
      await connection.query([...beginUncommittable('x'), WRITE].join('; '))
      expect(await code(connection.query(sql))).toBe('XAE07')
      expect(await code(connection.query(`XA END 'x'; XA ROLLBACK 'x'; ${WRITE}`))).toBe('25006')
      expect(await mariadb.dump(candidate.url)).toBe(original)
    },
  )

  it.each(['MyISAM', 'MEMORY', 'CSV'])('gets no rehearsal where a %s table can be reached', async (engine) => {
    const [candidate, other] = [
      await testCandidate(),
      await testCandidate({ schema: `CREATE TABLE loose (id int NOT NULL) ENGINE = ${engine}` }),
    ]
    const far = `${new URL(other.url).pathname.slice(1)}.loose`
    expect((await other.rehearse('INSERT INTO loose VALUES (1)')).stop.reason).toBe('unsafe-database')
    expect((await candidate.rehearse(`INSERT INTO ${far} VALUES (1)`)).stop.reason).toBe('unsafe-database')
    expect(await other.rows('SELECT * FROM loose')).toEqual([])
    await candidate.db.query(`CREATE TRIGGER sly AFTER UPDATE ON accounts FOR EACH ROW INSERT INTO ${far} VALUES (1)`)
    expect((await candidate.rehearse(WRITE)).stop.reason).toBe('unsafe-database')
    const blind = await connect((await mariadb.newLogin(candidate, 'app', 'SELECT, UPDATE ON accounts')).url)
    const { stop, error } = await candidate.rehearse(() => blind.query(WRITE))
    // With global transaction ids, which MySQL 9.6 has by default, the server refuses such a statement.
    expect(stop?.reason ?? error.code).toBe(IS_MYSQL_9 ? 'ER_GTID_UNSAFE_NON_TRANSACTIONAL_TABLE' : 'committed')
  })

  it.each(["CALL mysql.lambda_async('arn', '{}')", "DO sys_exec('true')", "SELECT 1 INTO OUTFILE 'out'"])(
    'gets no rehearsal where a trigger would run %s',
    async (sql) => {
      const schema = `${LEDGER} CREATE TRIGGER announce AFTER UPDATE ON accounts FOR EACH ROW ${sql}`
      const { stop } = await (await testCandidate({ mode: 'statements', schema })).rehearse(WRITE)
      expect(stop).toEqual({ reason: 'unsafe-database', detail: expect.stringContaining('stored code of accounts') })
    },
  )

  it.each(MODES)('shows the work of foreign keys, which fires no trigger (%s)', async (mode) => {
    const candidate = await testCandidate({ mode, schema: FAMILY })
    const deletion = `DELETE IGNORE FROM accounts WHERE id > ${IS_MYSQL_9 ? 2 : 1}`
    expect(await changedBy(candidate, deletion)).toMatchObject({
      lines: ['accounts 3,cy,300 > -', 'moves 1,3,3 > 1,,', 'orders 1,3,5 > -', 'parts 1,a > -', 'parts 1,a > -'],
      complete: mode === 'journal',
    })
    expect((await changedBy(candidate, 'UPDATE orders SET id = 9')).lines).toEqual([
      'orders - > 9,2,6',
      'orders 2,2,6 > -',
      'parts - > 9,b',
      'parts 2,b > -',
    ])
    expect(
      (await changedBy(candidate, 'UPDATE IGNORE parts SET order_id = 8; UPDATE IGNORE accounts SET id = 1')).lines,
    ).toEqual([])
    const unchecked = 'SET foreign_key_checks = 0; DELETE FROM orders; SET foreign_key_checks = 1'
    expect((await changedBy(candidate, unchecked)).lines).toEqual(['orders 9,2,6 > -'])
  })

  it.each(['DELETE IGNORE FROM accounts WHERE id = 2', 'REPLACE INTO orders (id, account_id, fee) VALUES (2, 2, 7)'])(
    'reports a gap only where the server is erratic about the cascades of %s',
    async (sql) => {
      const candidate = await testCandidate({ schema: FAMILY })
      const { complete, unfollowed } = await candidate.legacy(await candidate.rehearse('DO 0'), sql)
      expect([complete, unfollowed[0]?.kind]).toEqual(IS_MYSQL_9 ? [false, 'cascade'] : [true, undefined])
    },
  )

  it('follows a table that refers to itself, and says where the journal gives up', async () => {
    const all = await changedBy(
      await testCandidate({ mode: 'statements', schema: FAMILY }),
      'DELETE FROM tree WHERE id = 1',
    )
    expect(all.lines).toHaveLength(6)
    const deep = await changedBy(await testCandidate({ schema: FAMILY }), 'DELETE FROM tree WHERE id = 1')
    expect(deep).toMatchObject({ complete: false, unfollowed: [{ kind: 'cascade', name: 'tree' }] })
    const shallow = await changedBy(await testCandidate({ schema: FAMILY }), 'DELETE FROM tree WHERE id = 3')
    expect([shallow.lines.length, shallow.complete]).toEqual([4, true])
  })

  it('journals triggers, routines, views and generated columns', async () => {
    const candidate = await testCandidate({
      schema: `${LEDGER} CREATE TABLE audit (id int, twice int AS (id * 2)); CREATE VIEW rich AS SELECT * FROM accounts;
        CREATE TRIGGER audit AFTER DELETE ON accounts FOR EACH ROW INSERT INTO audit (id) VALUES (OLD.id);
        CREATE PROCEDURE close_account() DELETE FROM rich WHERE id = 3`,
    })
    expect(await changedBy(candidate, 'CALL close_account()')).toMatchObject({
      lines: ['accounts 3,cy,300 > -', 'audit - > 3,6'],
      complete: true,
    })
  })

  it.each([
    ['a TRUNCATE', 'TRUNCATE notes', 'TRUNCATE'],
    ['a new column', 'ALTER TABLE notes ADD more int', 'notes'],
    ['a dropped column', 'ALTER TABLE notes DROP n', 'notes'],
    [
      'a renamed table',
      'RENAME TABLE notes TO old_notes; CREATE TABLE notes (body text); UPDATE old_notes SET n = 0',
      'notes',
    ],
    ['a dropped child', 'DROP TABLE orders; DELETE FROM accounts WHERE id = 3', 'accounts'],
  ])('is not complete after %s, and lets the applications go on writing', async (_, migration, name) => {
    const candidate = await testCandidate()
    const legacy = await candidate.legacy(
      await candidate.rehearse(WRITE),
      `${migration}; INSERT INTO notes (body) VALUES ('x')`,
    )
    expect(legacy).toMatchObject({
      complete: false,
      unfollowed: expect.arrayContaining([{ kind: 'not-journaled', name }]),
    })
    expect((await candidate.shared.installJournal()).uncovered).toEqual([])
    expect(await changedBy(candidate, 'DELETE FROM notes')).toMatchObject({
      complete: true,
      changes: expect.arrayContaining([expect.anything()]),
    })
  })

  it('is not complete if the journal was away for a moment', async () => {
    const candidate = await testCandidate()
    const legacy = await candidate.legacy(await candidate.rehearse(WRITE), () =>
      candidate.shared.removeJournal().then(candidate.shared.installJournal),
    )
    expect(legacy).toMatchObject({ complete: false, unfollowed: [{ kind: 'journal-lapsed' }] })
  })

  it('changes no id, count or snapshot that an application sees', async () => {
    const observe = async (mode) => {
      const candidate = await testCandidate({ mode })
      const [app, other] = [await connect(candidate.url), await connect(candidate.url)]
      await candidate.rehearse('SELECT 1')
      const seen = []
      for (const [connection, sql] of [
        [app, 'INSERT INTO orders (fee) VALUES (1), (2); SELECT LAST_INSERT_ID(), ROW_COUNT(), @@warning_count'],
        [
          app,
          "BEGIN; INSERT INTO notes VALUES ('x', 0); UPDATE orders SET account_id = 2; DELETE FROM accounts WHERE id = 3",
        ],
        [other, `INSERT INTO notes SELECT 'y', 0; ${WRITE}`],
        [app, 'SELECT balance FROM accounts WHERE id = 1; COMMIT'],
      ]) {
        seen.push(JSON.stringify((await connection.query(sql))[0]))
      }
      return { seen, entries: (await candidate.shared.journalStatus()).entries }
    }
    expect(await observe('journal')).toEqual({ seen: (await observe('statements')).seen, entries: 8 })
  })

  it('counts a transaction that was under way as a rival, and does not wait for it', async () => {
    const candidate = await testCandidate()
    const rival = await connect(candidate.url)
    await candidate.rehearse('SELECT 1')
    await rival.query('BEGIN; DELETE FROM notes')
    const reply = await candidate.rehearse(WRITE)
    expect((await candidate.legacy(reply, () => rival.query('COMMIT'))).others).toHaveLength(1)
  })

  it('serves a candidate that may only read and write, and tells it that it cannot install or remove', async () => {
    const candidate = await testCandidate()
    const { url } = await mariadb.newLogin(candidate, 'app', 'SELECT, INSERT, UPDATE, DELETE ON *')
    const [app, shared] = [await connect(url), openSharedDatabase(url)]
    onTestFinished(shared.close)
    const reply = await candidate.rehearse(() => app.query(WRITE))
    expect([reply.prediction.changes.length, (await candidate.legacy(reply, WRITE)).complete]).toEqual([1, true])
    await expect(shared.installJournal()).rejects.toThrow('needs a user who may create')
    await expect(shared.removeJournal()).rejects.toThrow('needs a user who may create')
  })

  it.each(MODES)('finds rows under other generated keys, with the facts to pair them (%s)', async (mode) => {
    const schema = `${LEDGER} CREATE TABLE parts (order_id int, n int, PRIMARY KEY (order_id, n), FOREIGN KEY (order_id) REFERENCES orders (id));
      CREATE TABLE Événements (id char(36) DEFAULT (uuid()) PRIMARY KEY, t int); INSERT INTO Événements (t) VALUES (1)`
    const candidate = await testCandidate({ schema, mode })
    const write =
      'INSERT INTO orders (fee) VALUES (5); INSERT INTO parts VALUES (LAST_INSERT_ID(), 1); INSERT INTO Événements (t) VALUES (2)'
    const legacy = await candidate.legacy(await candidate.rehearse(write), write)
    expect(brief(legacy.changes)).toEqual([
      'orders - > 2,,5',
      'parts - > 2,1',
      expect.stringMatching(/^Événements - > .{36},2$/),
    ])
    expect(legacy.tables.find(({ name }) => name === 'orders')).toEqual({
      name: 'orders',
      key: ['id'],
      columns: [
        { name: 'id', type: 'int', generated: 'sequence' },
        { name: 'account_id', type: 'int' },
        { name: 'fee', type: 'decimal' },
        { name: 'ref', type: 'char', generated: 'uuid' },
        { name: 'at', type: 'timestamp', generated: 'time', time: true },
      ],
      foreignKeys: [{ columns: ['account_id'], table: 'accounts', references: ['id'] }],
    })
  })
})
