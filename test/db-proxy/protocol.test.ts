import { connect } from 'node:net'
import fc from 'fast-check'
import Cursor from 'pg-cursor'
import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { frame, int32 } from '../../packages/database/postgres/frames.js'
import { describeWith } from '../servers/describe-with.js'
import { brief, LEDGER } from '../writes/setup.js'
import { bind, describeIt, execute, parse, query, rawClient, SYNC } from './raw-client.js'
import { openRig, postgresProgram, psql, type Rig } from './rig.js'

const run = (sql, binding?) => [parse(sql), bind(binding), describeIt('P'), execute()]

const READS = {
  'a simple query of several statements': [query("SELECT 1 AS a; SELECT owner, 'é' FROM accounts ORDER BY id")],
  'an empty query': [query(' '), query('-- nothing'), ...run(''), SYNC],
  'an error in the middle of a simple query': [query('SELECT 1; SELECT 1/0; SELECT 2'), query('SELEC')],
  'a named statement, described and bound twice': [
    parse('SELECT owner FROM accounts WHERE id = $1', 's'),
    describeIt('Ss'),
    SYNC,
    ...['1', '2'].flatMap((id) => [bind({ statement: 's', values: [id] }), execute()]),
    SYNC,
  ],
  'binary parameters and mixed result formats': [
    ...run('SELECT id, balance, $2::bytea, NULL FROM accounts WHERE id = $1', {
      formats: [1],
      values: [int32(2), Buffer.from([0, 255, 200])],
      results: [1, 0, 1, 1],
    }),
    SYNC,
  ],
  'a portal that is described before it runs': [
    ...[
      parse('SELECT 1::int8, 2'),
      bind({ portal: 'p', results: [1] }),
      describeIt('Pp'),
      frame('H'),
      execute('p'),
      SYNC,
    ],
  ],
  'two portals that are read in turns': [
    query('BEGIN'),
    ...[parse('SELECT generate_series(1, 5)'), bind({ portal: 'a' }), bind({ portal: 'b' })],
    ...[execute('a', 2), execute('b', 3), SYNC, execute('a', 2), execute('a', 2), execute('b'), SYNC],
    query('COMMIT'),
    ...[execute('a'), SYNC],
  ],
  'a declared cursor that is described as a portal': [
    ...[query('BEGIN; DECLARE c CURSOR FOR SELECT 1 AS one'), describeIt('Pc'), SYNC, query('FETCH c; CLOSE c')],
    ...[describeIt('Pc'), SYNC, query('ROLLBACK')],
  ],
  'a fault that only Parse can show': [parse('SELECT nothing', 'n'), SYNC, bind({ statement: 'n' }), SYNC],
  'a name that is taken, closed and used again': [
    ...[parse('SELECT 1', 'x'), parse('SELECT 2', 'x'), SYNC, frame('C', 'Sx'), parse('SELECT 3', 'x'), SYNC],
    ...[query('DEALLOCATE x'), bind({ statement: 'x' }), SYNC, parse('SELECT 1; SELECT 2'), SYNC],
  ],
  'a failed transaction, and a savepoint that mends it': [
    ...['BEGIN', 'SAVEPOINT a', 'SELECT 1/0', 'SELECT 1', 'ROLLBACK TO a', 'SELECT 1', 'SELEC', 'COMMIT'].map(query),
  ],
  'savepoints outside a transaction': [query('SAVEPOINT a'), query('SELECT 1; SAVEPOINT a'), query('ROLLBACK')],
  'settings that last, and those that do not': [
    ...["SET TIME ZONE 'Asia/Seoul'", "SELECT '2020-01-01 00:00Z'::timestamptz", 'BEGIN', 'SET work_mem = 777'].map(
      query,
    ),
    ...['ROLLBACK', 'SHOW work_mem', 'BEGIN; SET LOCAL work_mem = 888; SHOW work_mem; COMMIT', 'SHOW work_mem'].map(
      query,
    ),
    ...[...run('SELECT set_config($1, $2, false)', { values: ['app.tenant', 'blue'] }), SYNC, query('SHOW app.tenant')],
    ...['DISCARD ALL', 'SHOW TimeZone'].map(query),
  ],
}

const WRITES = {
  'a batch that is one transaction': [
    ...[
      parse('INSERT INTO accounts (id) VALUES ($1)', 'i'),
      ...['7', '8'].flatMap((id) => [bind({ statement: 'i', values: [id] }), execute('', 1)]),
      SYNC,
    ],
    ...[...['9', '7', '10'].flatMap((id) => [bind({ statement: 'i', values: [id] }), execute()]), SYNC],
    query('SELECT id FROM accounts ORDER BY id'),
  ],
  'RETURNING in mixed formats': [
    ...run('UPDATE accounts SET id = id + 10 WHERE id = $1 RETURNING id, owner', {
      formats: [1],
      values: [int32(3)],
      results: [1, 0],
    }),
    ...run('DELETE FROM notes WHERE n = $1', { formats: [1], values: [int32(2)], results: [1] }),
    SYNC,
  ],
  'a deferred constraint that fails at the Sync': [
    ...[...run('INSERT INTO late VALUES (1)'), ...run('INSERT INTO late VALUES (1)'), SYNC, query('TABLE late')],
  ],
  'a simple query that commits half way': [
    query("INSERT INTO notes VALUES ('x', 7); COMMIT; INSERT INTO notes VALUES ('y', 8); SELECT 1/0"),
    query('SELECT * FROM notes WHERE n > 6'),
  ],
}

describeWith(['postgres'], 'the database proxy', () => {
  let rig: Rig
  const schema = `${LEDGER} CREATE TABLE late (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)`
  beforeAll(async () => {
    rig = await openRig({ schema })
  })
  afterAll(() => rig.close())

  /** The proxy says that a message was accepted even if its statement then fails, and may describe it later. */
  async function transcript(url, messages) {
    const { send, socket } = await rawClient(url)
    const answers = await send(messages)
    socket.destroy()
    const precedesError = (i) => /^[12Tn] /.test(answers[i]) && (answers[i + 1].startsWith('E') || precedesError(i + 1))
    return answers.filter((_, i) => !precedesError(i))
  }

  describe('answers as the server does, byte for byte', () => {
    it.each(Object.entries(READS))('%s', async (_, messages) => {
      const expected = await transcript(rig.direct, messages)
      expect(await transcript(rig.url, messages)).toEqual(expected)
      expect(await rig.rehearse(() => transcript(rig.url, messages))).toMatchObject({
        outcome: 'rehearsed',
        value: expected,
      })
    })

    it.each(Object.entries(WRITES))('%s', async (_, messages) => {
      const own = await openRig({ schema })
      const { value, outcome } = await own.rehearse(() => transcript(own.url, messages))
      expect([outcome, value]).toEqual(['rehearsed', await transcript(own.direct, messages)])
      await own.close()
    })

    it('random pipelines of transactions and writes', async () => {
      const sql = fc.constantFrom(
        ...['BEGIN', 'COMMIT', 'ROLLBACK', 'SAVEPOINT a', 'ROLLBACK TO a', 'RELEASE a', 'SELECT 1/0'],
        ...['INSERT INTO late VALUES (1)', 'INSERT INTO late VALUES (2) RETURNING n', 'DELETE FROM late'],
        'SELECT n FROM late ORDER BY n',
      )
      const step = fc.oneof(
        sql.map((text) => [query(text)]),
        fc.array(sql, { minLength: 1, maxLength: 3 }).map((texts) => [...texts.flatMap((text) => run(text)), SYNC]),
      )
      const last = [query('ROLLBACK'), query('SELECT n FROM late ORDER BY n')]
      // The server reports a single statement's tag before it checks deferred constraints, and the proxy after.
      const outcomes = (answers) =>
        answers.filter(
          (each, i) =>
            /^[EZ]/.test(each) ||
            !answers
              .slice(i)
              .find((a) => /^[EZ]/.test(a))
              .startsWith('E 23505'),
        )
      await fc.assert(
        fc.asyncProperty(fc.array(step, { maxLength: 10, size: 'max' }), async (steps) => {
          const messages = [...steps.flat(), ...last]
          const { value } = await rig.rehearse(() => transcript(rig.url, messages))
          const expected = await transcript(rig.direct, messages)
          await rig.db.query('DELETE FROM late')
          expect(outcomes(value)).toEqual(outcomes(expected))
        }),
        { seed: 5, numRuns: 100 },
      )
    })
  })

  it('joins pooled connections in one transaction, though they name their statements alike', async () => {
    const [one, two] = [await rig.client(), await rig.client({ options: '-c TimeZone=Asia/Seoul' })]
    const debit = { name: 's', text: 'UPDATE accounts SET balance = balance - $1 WHERE id = 1', values: [5] }
    const look = { name: 's', text: "SELECT balance, current_setting('TimeZone') AS zone FROM accounts WHERE id = 1" }
    await two.query(look)
    const { value, prediction } = await rig.rehearse(async () => {
      await one.query('BEGIN')
      await one.query(debit)
      const { rows } = await two.query(look)
      await one.query(debit)
      const [{ TimeZone }] = (await one.query('SHOW TimeZone')).rows
      await one.query('COMMIT')
      return [...rows, TimeZone === 'Asia/Seoul']
    })
    expect(value).toEqual([{ balance: '95', zone: 'Asia/Seoul' }, false])
    expect(brief(prediction.changes)).toEqual(['accounts 1,ann,100 > 1,ann,90'])
    expect((await two.query(look)).rows).toEqual([{ balance: '100', zone: 'Asia/Seoul' }])
  })

  it('serves a cursor object', async () => {
    const cursor = (await rig.client()).query(new Cursor('SELECT generate_series(1, 3) AS n'))
    expect([await cursor.read(2), await cursor.read(2)]).toEqual([[{ n: 1 }, { n: 2 }], [{ n: 3 }]])
  })

  it('lets psql read, look at the catalogue and rehearse', async () => {
    expect((await psql(rig.url, '\\d accounts\nSELECT count(*) FROM accounts;')).stdout).toMatch(
      /balance\|numeric.*^3$/ms,
    )
    const { value, prediction } = await rig.rehearse(() =>
      psql(
        rig.url,
        "BEGIN; UPDATE accounts SET owner = 'di' WHERE id = 2; COMMIT;\nDO $$BEGIN RAISE NOTICE 'hi'; END$$;",
      ),
    )
    expect(value).toEqual({ failed: false, stdout: 'BEGIN\nUPDATE 1\nCOMMIT\nDO\n', stderr: 'NOTICE:  hi\n' })
    expect(brief(prediction.changes)).toEqual(['accounts 2,bo,200 > 2,di,200'])
  })

  it("serves libpq's pipeline mode with prepared statements", async () => {
    const input = '\\startpipeline\nUPDATE accounts SET balance = balance + 1 WHERE id = 1;\nSELECT 1;\n\\endpipeline\n'
    const args = ['--no-vacuum', '--protocol=prepared', '--client=2', '--transactions=10', '--file=-', rig.url]
    const { value, prediction } = await rig.rehearse(() => postgresProgram('pgbench', args, { input }))
    expect(value.stderr).toBe('')
    expect(brief(prediction.changes)).toEqual(['accounts 1,ann,100 > 1,ann,120'])
  })

  it('cancels the statement of the client that asks, and a rehearsal goes on', async () => {
    const client = await rig.client()
    const request = Buffer.concat([16, 80877102, client.processID, client.secretKey].map(int32))
    async function cancelled() {
      const sleeping = client.query('SELECT pg_sleep(30)').catch(({ code }) => code)
      const asleep = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'"
      await expect.poll(async () => (await rig.db.query(asleep)).rowCount).toBe(1)
      connect(Number(rig.origin.port), '127.0.0.1').end(request).resume()
      return [await sleeping, (await client.query('SELECT 1')).rowCount]
    }
    expect(await cancelled()).toEqual(['57014', 1])
    expect(await rig.rehearse(cancelled)).toMatchObject({ outcome: 'rehearsed', value: ['57014', 1] })
  })

  it.each([
    ['COPY', [query('COPY notes TO STDOUT')], '0A000'],
    ['COPY with data', [query('COPY notes FROM STDIN'), frame('d', 'a\t1'), frame('c')], '0A000'],
    ['LISTEN', [query('LISTEN news')], '0A000'],
    ['a fast-path call', [frame('F', int32(1))], '0A000'],
    ['a message that is cut short', [frame('B', ''), SYNC], '08P01'],
    ['text that is not UTF-8', [frame('Q', Buffer.from("SELECT '\xe9'\0", 'latin1'))], '22021'],
    ['nesting past the limit', [query(`SELECT ${'('.repeat(50_000)}1${')'.repeat(50_000)}`)], '42601'],
    ['a very long chain of operators', [query(`SELECT 1${'+1'.repeat(100_000)}`)], '42601'],
  ])('answers %s with an SQL error, and goes on', async (_, messages, code) => {
    const answers = await transcript(rig.url, [...messages, query('SELECT 7')])
    expect([answers[0], answers.at(-2)]).toEqual([`E ${code}`, 'C SELECT 1\0'])
  })

  it.each([
    ['an unknown message', frame('?'), '08P01'],
    ['a message of 100 MB', Buffer.concat([Buffer.from('Q'), int32(100e6)]), '54000'],
  ])('ends the connection at %s, and says why', async (_, message, code) => {
    expect(await (await rawClient(rig.url)).send([message], 1)).toEqual([`E ${code}`])
  })

  it('offers protocol 3.0 to a newer client, and refuses an older one', async () => {
    const { greeting, socket } = await rawClient(rig.url, (3 << 16) + 2)
    socket.destroy()
    expect([greeting[0], greeting.at(-1)]).toEqual(['v \0\x03\0\0\0\0\0\0', 'Z I'])
    expect((await rawClient(rig.url, 2 << 16)).greeting).toEqual(['E 0A000'])
  })

  it("ends a client's connection when the database ends its own, and serves the next", async () => {
    const own = await openRig()
    const client = await own.client()
    await own.rehearse(() => client.query('SELECT 1'))
    const ended = new Promise((resolve) => client.once('error', resolve))
    await own.db.query(`SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
      WHERE datname = current_database() AND pid <> pg_backend_pid()`)
    expect(await ended).toMatchObject({ code: '57P01' })
    const next = await own.client()
    await expect.poll(async () => (await own.rehearse(() => next.query('DELETE FROM notes'))).value?.rowCount).toBe(3)
    await own.close()
  })
})
