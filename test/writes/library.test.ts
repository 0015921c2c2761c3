import pg from 'pg'
import Cursor from 'pg-cursor'
import { expect, it, onTestFinished } from 'vitest'
import { redisPredictions } from '../../packages/coordination/redis/predictions.js'
import { openPrediction } from '../../packages/rehearsal/protocol/reply.js'
import { REPLAY_HEADER, replayMarker } from '../../packages/secret/replay-mark.js'
import { describeWith } from '../servers/describe-with.js'
import { freePort, freshRedis } from '../servers/index.js'
import { recordingLog } from '../servers/recording-log.js'
import { code, describeEngines, testCandidate } from './contract.js'
import { IS_MYSQL } from './mysql-engine.js'
import { brief, commandFor, connect, keys, LEDGER, MODES, send, signal } from './setup.js'

const note = (body) => `INSERT INTO notes (body, n) VALUES ('${body}', 0)`

describeEngines('the library', (engine) => {
  it('gives the handler the original request, and the gateway its response', async () => {
    const candidate = await testCandidate({ engine })
    candidate.act = async (_, request, response) => {
      const { method, url, headers, socket } = request
      response.writeHead(201, { 'X-Seen': [method, url, headers['x-a'], socket.remoteAddress].join(' ') })
      for await (const chunk of request) response.write(chunk)
    }
    const body = Buffer.from([0, 10, 255])
    const command = commandFor({ method: 'PUT', url: '/a%2Fb?x=1', headers: ['X-A', '1', 'X-A', '2'], body })
    const { response, prediction } = await send(candidate.origin, command)
    expect(response).toMatchObject({
      status: 201,
      body,
      headers: expect.arrayContaining(['PUT /a%2Fb?x=1 1, 2 127.0.0.1']),
    })
    expect(prediction.changes).toEqual([])
  })

  it('joins pooled connections in one transaction, and stops if a rollback would cross them', async () => {
    const candidate = await testCandidate({ engine })
    const withTwo = (end) => async (pool) => {
      const client = await pool.connect()
      await client.query('BEGIN; UPDATE accounts SET balance = 1 WHERE id = 1')
      await pool.query('UPDATE accounts SET balance = balance + 1 WHERE id = 1')
      await client.query(end).finally(() => client.release())
    }
    expect(brief((await candidate.rehearse(withTwo('COMMIT'))).prediction.changes)).toEqual([
      'accounts 1,ann,100 > 1,ann,2',
    ])
    expect((await candidate.rehearse(withTwo('ROLLBACK'))).stop.reason).toBe('unsupported')
  })

  it('counts a commit just after the response, but not a transaction that is left open', async () => {
    const candidate = await testCandidate({ engine })
    const answerFirst = (end) => async (pool, _, response) => {
      const client = await pool.connect()
      onTestFinished(() => client.release())
      await client.query(`BEGIN; ${note('x')}`)
      response.end()
      await client.query(engine.sleep(0.02))
      await client.query(end)
    }
    expect((await candidate.rehearse(answerFirst('COMMIT'))).prediction.changes).toHaveLength(1)
    expect((await candidate.rehearse(answerFirst('SELECT 1'))).prediction.changes).toEqual([])
  })

  it('keeps rehearsals and replays apart on a crowded pool', async () => {
    const candidate = await testCandidate({ engine })
    candidate.act = (pool, { url }) =>
      new Promise((resolve) => pool.query(note(url), () => code(pool.query(note(url))).then(resolve)))
    const replies = await Promise.all(
      Array.from({ length: 60 }, (_, i) =>
        i % 4
          ? fetch(`${candidate.origin}/read`, { headers: { [REPLAY_HEADER]: replayMarker(keys)() } })
          : send(candidate.origin, commandFor({ url: `/${i}` })),
      ),
    )
    expect(await candidate.rows('SELECT body FROM notes WHERE n = 0')).toEqual([])
    for (let i = 0; i < 60; i += 4)
      expect(brief(replies[i].prediction.changes)).toEqual(Array(2).fill(`notes - > /${i},0`))
  })

  it('gives way to a rival that changes its row', async () => {
    const candidate = await testCandidate({ engine, mode: IS_MYSQL ? 'journal' : 'statements' })
    const { fire: seen, fired } = signal()
    const rival = fired.then(() => candidate.db.query('UPDATE accounts SET balance = 5'))
    const reply = await candidate.rehearse(async (pool) => {
      seen(await pool.query('SELECT 1'))
      await rival
      await pool.query('UPDATE accounts SET balance = 6')
    })
    if (!IS_MYSQL) return expect(reply.stop.reason).toBe('rival')
    // MySQL lets the rehearsal build on the rival's row, and the verifier finds the conflict.
    expect((await candidate.legacy(reply, 'UPDATE accounts SET balance = 6')).conflicts).not.toEqual([])
  })

  it('follows a change of schema between two rehearsals', async () => {
    const candidate = await testCandidate({ engine })
    await candidate.rehearse(note('x'))
    await candidate.db.query('DELETE FROM notes; ALTER TABLE notes ADD id int DEFAULT 4 PRIMARY KEY')
    expect((await candidate.rehearse(note('x'))).prediction.changes[0].key).toEqual({ id: '4' })
  })

  it.each(MODES)('predicts 10,000 rows, and stops past the limit (%s)', async (mode) => {
    const candidate = await testCandidate({ engine, mode })
    const insert = (rows) => `INSERT INTO orders (fee) ${engine.series(rows)}`
    const reply = await candidate.rehearse(insert(10_000))
    expect(reply.prediction.changes).toHaveLength(10_000)
    expect((await candidate.legacy(reply, insert(10_000))).changes).toHaveLength(10_000)
    expect((await candidate.rehearse(insert(50_001))).stop.reason).toBe('too-large')
  })

  it('works with no rights beyond those to write', async () => {
    const candidate = await testCandidate({ engine })
    const { url } = await engine.newLogin(candidate, 'app', 'SELECT, UPDATE ON accounts', 'INSERT ON notes')
    const pool = engine.pool(url)
    onTestFinished(() => pool.end())
    const { prediction } = await candidate.rehearse(() =>
      pool.query(`UPDATE accounts SET id = 7 WHERE id = 3; ${note('x')}`),
    )
    expect(brief(prediction.changes)).toEqual(['accounts - > 7,cy,300', 'accounts 3,cy,300 > -'])
    expect(prediction.unfollowed).toContainEqual({ kind: 'unreadable', name: engine.table('notes') })
  })

  it('lets a replayed read change nothing, and leaves the connection as it was', async () => {
    const candidate = await testCandidate({
      engine,
      schema: engine.LEDGER + engine.routine('tidy', 'DELETE FROM notes WHERE n = 2'),
    })
    const seen = []
    candidate.act = async (pool) => {
      const client = await pool.connect()
      const attempts = [
        note('x'),
        'SELECT tidy()',
        'BEGIN',
        note('x'),
        'ROLLBACK',
        `START TRANSACTION READ WRITE; ${note('x')}`,
        'ROLLBACK',
        `COMMIT; ${note('x')}`,
        'SELECT 1',
      ]
      for (const sql of attempts) seen.push(await code(client.query(sql)))
      client.release()
    }
    await fetch(candidate.origin, { headers: { [REPLAY_HEADER]: replayMarker(keys)() } })
    expect(seen.splice(0).join(' ')).toBe('25006 25006 ok 25006 ok 25006 ok 25006 ok')
    await candidate.act(candidate.pool)
    expect(seen).toEqual(Array(9).fill('ok'))
    expect(await candidate.rows('SELECT n FROM notes ORDER BY n')).toEqual([[0], [0], [1], [1]])
  })
})

describeWith(['postgres'], 'the library, in what is particular to PostgreSQL', () => {
  it("keeps the client's type parsers, row mode, named statements and session settings", async () => {
    const candidate = await testCandidate({
      schema: `${LEDGER} CREATE SCHEMA other; CREATE TABLE other.notes (id int PRIMARY KEY)`,
    })
    const client = await connect(candidate.url)
    onTestFinished(() => client.end())
    client.setTypeParser(23, (text) => `int ${text}`)
    await client.query('SET search_path TO other')
    const { value, prediction } = await candidate.rehearse(async () => [
      (await client.query({ name: 'add', text: 'INSERT INTO notes VALUES ($1) RETURNING id', values: [1] })).rows,
      (await client.query({ name: 'add', values: [2], rowMode: 'array' })).rows,
    ])
    expect(value).toEqual([[{ id: 'int 1' }], [['int 2']]])
    expect(brief(prediction.changes)).toEqual(['other.notes - > 1', 'other.notes - > 2'])
  })

  it('ends SET LOCAL and READ ONLY with the transaction', async () => {
    const candidate = await testCandidate()
    const { value } = await candidate.rehearse(async (pool) => {
      await pool.query("BEGIN; SET LOCAL TimeZone = 'Asia/Seoul'; COMMIT")
      const refused = await code(pool.query(`BEGIN READ ONLY; ${note('x')}`))
      return [refused, await code(pool.query(note('y'))), (await pool.query('SHOW TimeZone')).rows[0].TimeZone]
    })
    expect(value).toEqual(['25006', 'ok', (await candidate.rows('SHOW TimeZone'))[0][0]])
  })

  it.each(MODES)('checks deferred constraints at each commit (%s)', async (mode) => {
    const schema = `${LEDGER} CREATE TABLE holds (account int REFERENCES accounts DEFERRABLE INITIALLY DEFERRED)`
    const candidate = await testCandidate({ schema, mode })
    const { value, prediction } = await candidate.rehearse(async (pool) => [
      await code(pool.query('INSERT INTO holds VALUES (8)')),
      await code(pool.query('BEGIN; INSERT INTO holds VALUES (8); COMMIT')),
      await code(pool.query('BEGIN; INSERT INTO holds VALUES (9); INSERT INTO accounts VALUES (9); COMMIT')),
    ])
    expect(value).toEqual(['23503', '23503', 'ok'])
    expect(brief(prediction.changes)).toEqual(['accounts - > 9,,0', 'holds - > 9'])
  })

  it('leaves no advisory lock, prepared statement or lastval behind', async () => {
    const candidate = await testCandidate()
    await candidate.rehearse('SELECT pg_advisory_lock(7); INSERT INTO orders DEFAULT VALUES')
    expect(await candidate.rows('SELECT pg_try_advisory_lock(7)')).toEqual([[true]])
    expect((await candidate.rehearse('SELECT lastval()')).error.code).toBe('55000')
    for (const _ of [1, 2]) expect((await candidate.rehearse('PREPARE p AS SELECT 1')).error).toBeUndefined()
  })

  it('follows keys of any type, whatever the session prints them as', async () => {
    const schema = `CREATE TYPE side AS ENUM ('buy'); CREATE DOMAIN code AS char(4) NOT NULL;
      CREATE TABLE "Odd ""one" (a side, b code, c timestamptz, d bytea, e numeric, f int[], g float8, v int,
        PRIMARY KEY (a, b, c, d, e, f, g));
      INSERT INTO "Odd ""one" VALUES ('buy', 'x', '2027-01-02 03:04:05.678901Z', '\\x00ff', 9007199254740993.10, '{1,2}', 0.1, 1)`
    const candidate = await testCandidate({ schema })
    const write = `SET DateStyle = 'SQL, DMY'; SET TimeZone = 'Asia/Seoul'; UPDATE "Odd ""one" SET v = 2`
    const reply = await candidate.rehearse(write)
    const key = {
      a: 'buy',
      b: 'x   ',
      c: '2027-01-02 03:04:05.678901+00',
      d: '\\x00ff',
      e: '9007199254740993.10',
      f: '{1,2}',
      g: '0.1',
    }
    const change = { table: 'public."Odd ""one"', key, before: { ...key, v: '1' }, after: { ...key, v: '2' } }
    expect([reply.prediction.changes, (await candidate.legacy(reply, write)).changes]).toEqual([[change], [change]])
  })

  it('reads rows as the role that the application switched to', async () => {
    const candidate = await testCandidate()
    const role = `${new URL(candidate.url).pathname.slice(1)}_app`
    await candidate.db.query(
      `CREATE ROLE ${role}; GRANT ALL ON accounts TO ${role}; CREATE ROLE ${role}_login LOGIN NOINHERIT IN ROLE ${role}`,
    )
    const pool = new pg.Pool({ connectionString: candidate.url.replace('postgres@', `${role}_login@`) })
    onTestFinished(() => pool.end())
    const reply = await candidate.rehearse(() =>
      pool.query(`BEGIN; SET LOCAL ROLE ${role}; UPDATE accounts SET balance = 1 WHERE id = 1; COMMIT`),
    )
    expect(reply.stop).toBeUndefined()
    expect(brief(reply.prediction.changes)).toEqual(['accounts 1,ann,100 > 1,ann,1'])
  })

  it('names what statement capture cannot follow', async () => {
    const candidate = await testCandidate({
      schema: `${LEDGER} CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ${note('t')}; RETURN NULL; END $$;
        CREATE TRIGGER audit AFTER DELETE ON accounts EXECUTE FUNCTION audit();
        CREATE FUNCTION tidy() RETURNS void LANGUAGE sql AS 'DELETE FROM notes'`,
    })
    const { prediction } = await candidate.rehearse('DELETE FROM accounts WHERE id = 3; SELECT tidy()')
    expect(prediction.unfollowed.map(({ kind, name }) => `${kind} ${name}`).sort()).toEqual([
      'cascade public.orders',
      'routine tidy',
      'table public.notes',
      'trigger audit on public.accounts',
    ])
  })

  it.each(MODES)('refuses to change too many rows of a large table before it writes one (%s)', async (mode) => {
    const schema = `CREATE TABLE big AS SELECT generate_series(1, 60000) AS id; CREATE SEQUENCE touched; ANALYZE`
    const candidate = await testCandidate({ schema, mode })
    expect((await candidate.rehearse("UPDATE big SET id = nextval('touched')")).stop.reason).toBe('too-large')
    expect(await candidate.rows('SELECT is_called FROM touched')).toEqual([[false]])
    const { prediction } = await candidate.rehearse((pool) => pool.query('DELETE FROM big WHERE id = $1', [5]))
    expect(brief(prediction.changes)).toEqual(['big 5 > -'])
  })

  it("runs a replayed read's cursor read-only", async () => {
    const candidate = await testCandidate()
    candidate.act = async (pool, _, response) => {
      const client = await pool.connect()
      response.write((await client.query(new Cursor('SHOW transaction_read_only')).read(5))[0].transaction_read_only)
      client.release()
    }
    const answer = await fetch(candidate.origin, { headers: { [REPLAY_HEADER]: replayMarker(keys)() } })
    expect(await answer.text()).toBe('on')
  })
})

describeWith(['postgres', 'redis'], 'predictions', () => {
  it('go to Redis sealed, where a second instance also learns that the request was used', async () => {
    const redis = await freshRedis()
    const [first, second] = [await testCandidate({ redis }), await testCandidate({ redis })]
    const predictions = redisPredictions(redis, recordingLog())
    onTestFinished(predictions.close)
    first.act = (pool) => pool.query(note('private'))
    const command = commandFor()
    expect((await send(first.origin, command)).sealedPrediction).toBeUndefined()
    const sealed = await predictions.get(command.id)
    expect(sealed.includes('private')).toBe(false)
    expect(brief(openPrediction(keys, command.id, sealed).changes)).toEqual(['notes - > private,0'])
    expect((await send(second.origin, command)).reason).toBe('reused')
  })

  it('travel in the reply while Redis is away', async () => {
    const candidate = await testCandidate({ redis: `redis://127.0.0.1:${await freePort()}` })
    expect((await candidate.rehearse(note('x'))).prediction.changes).toHaveLength(1)
  })
})
