import knex from 'knex'
import mysql2 from 'mysql2'
import promised from 'mysql2/promise'
import { DataTypes, Sequelize } from 'sequelize'
import { expect, it, onTestFinished } from 'vitest'
import { REPLAY_HEADER, replayMarker } from '../../packages/secret/replay-mark.js'
import { writeVerifier } from '../../packages/write-verifier/index.js'
import { describeWith } from '../servers/describe-with.js'
import { testCandidate as candidateOn, code } from './contract.js'
import { IS_MYSQL, mariadb } from './mysql-engine.js'
import { brief, keys, MODES, SECRET } from './setup.js'

const { LEDGER } = mariadb
const testCandidate = (options) => candidateOn({ engine: mariadb, ...options })
const CHARGE = 'UPDATE accounts SET balance = balance - ? WHERE id = 1'
const CHARGED = 'accounts 1,ann,100 > 1,ann,90'

async function connect(uri, options) {
  const connection = await promised.createConnection({ uri, multipleStatements: true, ...options })
  onTestFinished(() => connection.end())
  return connection
}

/** Each charges account 1 ten, in two steps, and has then closed all that it opened. */
const WAYS = {
  'a connection of its own, with callbacks': (url) =>
    new Promise((resolve) => {
      const connection = mysql2.createConnection(url)
      connection.connect(() =>
        connection.beginTransaction(() =>
          connection.query(CHARGE, [5], () =>
            connection.execute(CHARGE, [5], () => connection.commit(() => connection.end(resolve))),
          ),
        ),
      )
    }),
  'commands that are queued at once': (url) =>
    new Promise((resolve) => {
      const connection = mysql2.createConnection(url)
      connection.query(CHARGE, [5])
      connection.execute(CHARGE, [5])
      connection.end(resolve)
    }),
  'events and streams': async (url) => {
    const connection = mysql2.createConnection(url)
    await new Promise((resolve) => connection.on('connect', () => connection.query(CHARGE, [5]).on('result', resolve)))
    for await (const { n } of connection.query('SELECT 2 AS n UNION SELECT 3').stream())
      await connection.promise().query(CHARGE, [n])
    connection.destroy()
  },
  'a new pool, with callbacks': (url) =>
    new Promise((resolve) => {
      const pool = mysql2.createPool({ uri: url, connectionLimit: 1 })
      pool.query(CHARGE, [5], () => pool.execute(CHARGE, [5], () => pool.end(resolve)))
    }),
  'a pool cluster': (url) =>
    new Promise((resolve) => {
      const cluster = mysql2.createPoolCluster()
      cluster.add({ uri: url })
      cluster.of('*').query(CHARGE, [5], () => cluster.of('*').execute(CHARGE, [5], () => cluster.end(resolve)))
    }),
  'prepared statements and named placeholders': async (url) => {
    const connection = await promised.createConnection({ uri: url, namedPlaceholders: true })
    await (await connection.prepare(CHARGE)).execute([5])
    await connection.execute(CHARGE.replace('?', ':fee'), { fee: 5 })
    await connection.end()
  },
  "Knex's builder and nested transactions": async (url) => {
    const db = knex({ client: 'mysql2', connection: url })
    await db.transaction(
      async (trx) => {
        await trx('accounts').where({ id: 1 }).decrement('balance', 5)
        await trx
          .transaction((inner) =>
            inner('notes')
              .delete()
              .then(() => inner('accounts').insert({ id: 1 })),
          )
          .catch(() => {})
        await trx('accounts').insert({ id: 1, balance: 90 }).onConflict('id').merge()
      },
      { isolationLevel: 'serializable' },
    )
    await db.destroy()
  },
  Sequelize: async (url) => {
    const db = new Sequelize(url, { logging: false, define: { timestamps: false } })
    const accounts = db.define('accounts', { balance: DataTypes.DECIMAL })
    await accounts.decrement('balance', { by: 5, where: { id: 1 } })
    await db.transaction((transaction) => accounts.update({ balance: 90 }, { where: { id: 1 }, transaction }))
    await db.close()
  },
}

/** Leaves out what differs by connection: on MySQL, a rehearsal's also reports changes of its session's state. */
function comparable(name, value) {
  if (name === 'stateChanges') return undefined
  return name === 'serverStatus' ? value & 3 : value
}

/** The URL of a user whose rehearsals may make temporary tables. */
async function withTemporaryTables(candidate) {
  return IS_MYSQL
    ? (await mariadb.newLogin(candidate, 'app', 'ALL ON *', 'SESSION_VARIABLES_ADMIN ON *.*')).url
    : candidate.url
}

describeWith(['mariadb'], 'the library, in what is particular to MySQL', () => {
  it('says which module it needs', () => {
    expect(() => writeVerifier({ mysql2: promised, secret: SECRET })).toThrow('needs mysql2 itself')
  })

  it('says where its secret comes from', () => {
    expect(() => writeVerifier({ mysql2: promised, secret: '' })).toThrow("needs the gateway's secret")
  })

  it.each(Object.keys(WAYS))('rehearses through %s', async (way) => {
    const candidate = await testCandidate()
    const reply = await candidate.rehearse(() => WAYS[way](candidate.url))
    expect([reply.error, reply.stop]).toEqual([undefined, undefined])
    expect([brief(reply.prediction.changes), reply.prediction.unfollowed]).toEqual([[CHARGED], []])
    expect(brief((await candidate.legacy(reply, () => WAYS[way](candidate.url))).changes)).toEqual([CHARGED])
  })

  it.each(MODES)('gives the results that the connection itself would have (%s)', async (mode) => {
    const candidate = await testCandidate({
      mode,
      schema: `${LEDGER} CREATE PROCEDURE two() BEGIN SELECT 1; SELECT 2; END`,
    })
    const connection = await connect(await withTemporaryTables(candidate), {
      decimalNumbers: true,
      dateStrings: true,
      charset: 'latin1',
    })
    await connection.query("SET time_zone = '+09:00', sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES'")
    const play = async () =>
      [
        await connection.query('INSERT IGNORE INTO "accounts" VALUES (1, ?, 1), (4, ?, 1)', ['x', "é\\';"]),
        await connection.query({ sql: 'SELECT ROW_COUNT(), @@warning_count, FROM_UNIXTIME(0)', rowsAsArray: true }),
        await connection.execute({ sql: 'SELECT * FROM accounts WHERE id = ?', nestTables: true }, [4]),
        await connection.query('CALL two(); SELECT 3'),
        await connection.query('CREATE TEMPORARY TABLE scratch (n int)'),
        await connection.execute('INSERT INTO scratch VALUES (?)', [1]),
        await connection.query('SELECT missing').catch(({ code, errno, sqlState }) => [{ code, errno, sqlState }]),
      ].map(([rows]) => JSON.stringify(rows, comparable))
    const reply = await candidate.rehearse(play)
    expect(reply.value).toEqual(await play())
    expect(brief(reply.prediction.changes)).toEqual(["accounts - > 4,é\\';,1"])
  })

  it('keeps a transaction usable after an error, and ends it where the server would', async () => {
    const candidate = await testCandidate({
      mode: 'journal',
      schema: `${LEDGER} CREATE PROCEDURE half() BEGIN DELETE FROM notes; SELECT missing; END`,
    })
    const connection = await connect(candidate.url)
    const add = (id) => `INSERT INTO accounts (id) VALUES (${id})`
    const script = [
      ...[
        'SET autocommit = 0',
        add(4),
        'ROLLBACK',
        add(5),
        add(1),
        'ROLLBACK TO none',
        add(6),
        'SET autocommit = 1',
        'ROLLBACK',
      ],
      ...[
        'BEGIN',
        'CALL half()',
        'ROLLBACK',
        'BEGIN',
        add(7),
        'BEGIN',
        add(8),
        'ROLLBACK',
        `${add(9)}; ${add(1)}; ${add(10)}`,
      ],
      ...['SET TRANSACTION READ ONLY', 'BEGIN', add(11), 'COMMIT', add(12)],
    ]
    const play = async () => {
      const seen = []
      for (const sql of script) seen.push(await code(connection.query(sql)))
      return seen
    }
    const reply = await candidate.rehearse(play)
    const legacy = await candidate.legacy(reply, async () => expect(reply.value).toEqual(await play()))
    expect(brief(reply.prediction.changes)).toEqual([12, 5, 6, 7, 9].map((id) => `accounts - > ${id},,0`))
    expect(brief(legacy.changes)).toEqual(brief(reply.prediction.changes))
  })

  it('leaves no named lock, variable, temporary table or last id behind', async () => {
    const candidate = await testCandidate()
    const leave = "DO GET_LOCK('a', 0); SET @a = 1; CREATE TEMPORARY TABLE t (n int); INSERT INTO orders () VALUES ()"
    const app = await connect(await withTemporaryTables(candidate))
    const rehearse = (sql) => candidate.rehearse(() => app.query(sql))
    await rehearse(leave)
    expect(await candidate.rows("SELECT IS_FREE_LOCK('a')")).toEqual([[1]])
    expect((await rehearse('SELECT @a AS a, LAST_INSERT_ID() AS id')).value[0]).toEqual([{ a: null, id: 0 }])
    expect((await rehearse(leave)).error).toBeUndefined()
  })

  it('lets a pool prepare a connection that a rehearsal made it open', async () => {
    const candidate = await testCandidate()
    const afterCreate = (connection, done) => connection.query("SET time_zone = '+09:00'", done)
    const db = knex({ client: 'mysql2', connection: candidate.url, pool: { max: 1, min: 1, afterCreate } })
    onTestFinished(() => db.destroy())
    const settings = async () => (await db.raw('SELECT @@time_zone AS zone, @@foreign_key_checks AS checks'))[0]
    const { value } = await candidate.rehearse(async () => {
      for (const sql of ['SET foreign_key_checks = 0', 'DELETE FROM notes', 'SET foreign_key_checks = 1'])
        await db.raw(sql)
      return settings()
    })
    expect([value, await settings()]).toEqual(Array(2).fill([{ zone: '+09:00', checks: 1 }]))
  })

  it.each(MODES)('follows keys and values of any type, whatever the session (%s)', async (mode) => {
    const schema = `CREATE TABLE \`Odd \`\`one\` (a enum('buy'), b char(4), c timestamp(6), d varbinary(4), e decimal(30, 2), f bit(4),
      g bigint unsigned, h float, j json, v int, PRIMARY KEY (a, b, c, d, e, f, g)); SET time_zone = '+00:00';
      INSERT INTO \`Odd \`\`one\` VALUES ('buy', '원', '2027-01-02 03:04:05.678901', 0x00ff, 9007199254740993.10, 5, 18446744073709551615, 16777216, '{"a": 1}', 1)`
    const candidate = await testCandidate({ schema, mode })
    const write = "SET time_zone = '+09:00', NAMES latin1; UPDATE `Odd ``one` SET v = 2"
    const reply = await candidate.rehearse(write)
    const key = {
      a: 'buy',
      b: '원',
      c: '2027-01-02 03:04:05.678901+00',
      d: '0x00FF',
      e: '9007199254740993.10',
      f: '5',
      g: '18446744073709551615',
    }
    const row = { ...key, h: '16777216', j: '{"a": 1}' }
    const change = { table: 'Odd `one', key, before: { ...row, v: '1' }, after: { ...row, v: '2' } }
    expect([reply.prediction.changes, (await candidate.legacy(reply, write)).changes]).toEqual([[change], [change]])
    expect(reply.prediction.tables[0].columns.find(({ name }) => name === 'j').type).toBe('json')
  })

  it('names what statement capture cannot follow, and keeps no literal', async () => {
    const candidate = await testCandidate({
      schema: `${LEDGER} CREATE TRIGGER audit AFTER DELETE ON accounts FOR EACH ROW INSERT INTO notes VALUES ('t', 0);
        CREATE VIEW rich AS SELECT * FROM accounts; ${mariadb.routine('tidy', 'DELETE FROM notes')}`,
    })
    const { prediction } = await candidate.rehearse(
      `DELETE FROM accounts WHERE owner IN ("c\\"y", 'it\\'s', x'41') # ann\n OR id = 3; SELECT tidy(); UPDATE rich SET balance = 1.5`,
    )
    expect(prediction.unfollowed.map(({ kind, name }) => `${kind} ${name}`).sort()).toEqual([
      'routine tidy',
      'table rich',
      'trigger audit on accounts',
    ])
    expect(prediction.statements).toEqual([
      'DELETE FROM accounts WHERE owner IN (?, ?, x?) OR id = ?',
      'UPDATE rich SET balance = ?',
    ])
  })

  it('finds rows of large tables by their keys, and names what no key leads to', async () => {
    const candidate = await testCandidate({
      schema: `${LEDGER} CREATE TABLE big (id int AUTO_INCREMENT PRIMARY KEY, n int, code int UNIQUE); INSERT INTO big (n) ${mariadb.series(60_000)};
        CREATE TABLE events (id char(36) DEFAULT (uuid()) PRIMARY KEY, account int, FOREIGN KEY (account) REFERENCES accounts (id));
        INSERT INTO events (account) ${mariadb.series(10_001)}; ANALYZE TABLE big`,
    })
    const write = `UPDATE big SET id = -id, code = 1 WHERE id = 5; DELETE FROM big ORDER BY id LIMIT 1`
    const upsert = 'INSERT INTO big (code, n) VALUES (7, 1) ON DUPLICATE KEY UPDATE id = LAST_INSERT_ID(id), n = 2'
    const all = `${write}; REPLACE INTO big VALUES (6, 3, 7); ${upsert}; UPDATE big b JOIN accounts a USING (id) SET n = 4 WHERE owner = 'bo'`
    const reply = await candidate.rehearse(all)
    const expected = ['big 2,1, > 2,4,', 'big 5,1, > -', 'big 6,1, > 6,2,7']
    expect([brief(reply.prediction.changes), brief((await candidate.legacy(reply, all)).changes)]).toEqual([
      expected,
      expected,
    ])
    expect((await candidate.rehearse('UPDATE big SET n = 2')).stop.reason).toBe('too-large')
    const random = await candidate.rehearse('DELETE FROM big WHERE id = 9 + FLOOR(RAND())')
    expect(random.prediction.unfollowed).toEqual([{ kind: 'too-large', name: 'big' }])

    const event = (id) => `INSERT INTO events VALUES ('${id}', 2)`
    const legacy = await candidate.legacy(await candidate.rehearse(event('mine')), event('theirs'))
    expect([brief(legacy.changes), legacy.unfollowed]).toEqual([['events - > theirs,2'], []])
  })

  it('keeps a replayed read from writing through a procedure that commits, even without autocommit', async () => {
    const candidate = await testCandidate({
      schema: `${LEDGER} CREATE PROCEDURE sly() BEGIN COMMIT; DELETE FROM notes; COMMIT; END`,
    })
    const connection = await connect(candidate.url)
    await connection.query('SET autocommit = 0')
    const seen = []
    candidate.act = async () => {
      for (const sql of ['CALL sly()', 'DROP TABLE notes', 'SELECT * FROM notes'])
        seen.push(await code(connection.execute(sql)))
    }
    await fetch(candidate.origin, { headers: { [REPLAY_HEADER]: replayMarker(keys)() } })
    expect([...seen, await code(connection.query(CHARGE, [1]))]).toEqual(['25006', '25006', 'ok', 'ok'])
    expect(await candidate.rows('SELECT COUNT(*) FROM notes')).toEqual([[3]])
  })
})
