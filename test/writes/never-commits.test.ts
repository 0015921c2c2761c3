import { fork } from 'node:child_process'
import { once } from 'node:events'
import express from 'express'
import pg from 'pg'
import Cursor from 'pg-cursor'
import { afterAll, afterEach, beforeAll, expect, it, onTestFinished } from 'vitest'
import { BEGIN_UNCOMMITTABLE, STARTUP_OPTIONS } from '../../packages/rehearsal/postgres/opening.js'
import { deriveKeys } from '../../packages/secret/keys.js'
import { inScope } from '../../packages/write-verifier/scope.js'
import { describeWith } from '../servers/describe-with.js'
import { ATTEMPTS, ROUTINES, WRITE } from './commit-attempts.js'
import { code, describeEngines } from './contract.js'
import { mariadb } from './mysql-engine.js'
import { postgres } from './postgres-engine.js'
import { type Candidate, commandFor, connect, LEDGER, listen, SECRET, send, signal, startCandidate } from './setup.js'

let candidate: Candidate

/** Gives the suite a candidate, whose database each test must leave as it was. */
function watchDump(engine) {
  let original: string
  beforeAll(async () => {
    candidate = await startCandidate({ engine, schema: engine.LEDGER + ROUTINES[engine.server] })
    original = await engine.dump(candidate.url)
  })
  afterEach(async () => expect(await engine.dump(candidate.url)).toBe(original))
  afterAll(() => candidate.close())
}

const stored = (name, sql) =>
  `CREATE OR REPLACE FUNCTION ${name}() RETURNS void LANGUAGE plpgsql AS $$ BEGIN ${sql}; END $$`

const isLocked = async () =>
  (await code(candidate.db.query('SELECT 1 FROM accounts WHERE id = 1 FOR UPDATE NOWAIT'))) !== 'ok'

describeEngines('a rehearsal never commits', (engine) => {
  watchDump(engine)

  it.each(ATTEMPTS[engine.server])('not by %j', async (statements, reason) => {
    const reply = await candidate.rehearse(async (pool) => {
      const client = await pool.connect()
      for (const sql of statements) await client.query(sql).catch(() => {})
      client.release()
    })
    expect([reply.outcome, reply.stop?.reason]).toEqual([reason ? 'stopped' : 'rehearsed', reason])
    expect(await isLocked()).toBe(false)
  })

  it('not by a query after the response', async () => {
    const { fire, fired } = signal()
    const { value } = await candidate.rehearse((pool) => ({ late: fired.then(() => pool.query(WRITE)) }))
    fire()
    expect(await code(value.late)).toBe('25006')
  })

  it('not when the handler throws', async () => {
    candidate.act = (pool) => pool.query(WRITE).then(() => Promise.reject(new Error('a bug')))
    expect((await send(candidate.origin)).stop.reason).toBe('handler-failed')
  })

  it.each([
    ['the handler hangs', () => new Promise(() => {})],
    ['a statement hangs', (pool) => pool.query(engine.sleep(30))],
  ])('not when %s, and its locks are gone with the reply', async (_, hang) => {
    const reply = await candidate.rehearse((pool) => pool.query(WRITE).then(() => hang(pool)), { budgetMs: 300 })
    expect([reply.stop.reason, await isLocked()]).toEqual(['deadline', false])
  })

  it.each([
    ['killed', 'SIGKILL', 20_000],
    ['made to exit', 'SIGTERM', 20_000],
    ['frozen past its deadline', 'SIGSTOP', 2000],
  ])('not when the candidate is %s', async (_, signal, budgetMs) => {
    const env = { ...process.env, DATABASE_URL: candidate.url, ENGINE: engine.name, UNDERSTUDY_SECRET: SECRET }
    const child = fork(new URL('hanging-candidate.ts', import.meta.url), {
      env,
      silent: true,
      execArgv: ['--import', 'tsx'],
    })
    onTestFinished(() => child.kill('SIGKILL'))
    const [port] = await once(child, 'message')
    send(`http://127.0.0.1:${port}`, commandFor({}, { budgetMs })).catch(() => {})
    await once(child.stdout, 'data')
    expect(await isLocked()).toBe(true)
    child.kill(signal)
    await expect.poll(isLocked, { timeout: 10_000 }).toBe(false)
  })

  it('not on a candidate without the library, whatever its routes', async () => {
    const app = express().use(express.json(), async (request, response) => {
      if (request.body?.amount || request.url.includes('orders')) await candidate.pool.query(WRITE)
      response.json({})
    })
    const bare = await listen(app)
    onTestFinished(bare.close)
    const command = commandFor({ headers: ['Content-Type', 'application/json'], body: Buffer.from('{"amount":1}') })
    expect(await send(bare.origin, command)).toMatchObject({ outcome: 'refused', reason: 'no-library' })
    expect(command.body.includes('amount')).toBe(false)
  })

  it('not with a wrong secret, or a damaged, expired or reused request', async () => {
    let runs = 0
    candidate.act = (pool) => pool.query(WRITE).then(() => runs++)
    const good = commandFor()
    const commands = [
      commandFor({}, {}, deriveKeys('quite another long secret')),
      { ...good, body: good.body.subarray(1) },
      commandFor({}, { budgetMs: -1 }),
      good,
      good,
    ]
    const reasons = []
    for (const command of commands) reasons.push((await send(candidate.origin, command)).reason)
    expect([reasons, runs]).toEqual([['wrong-secret', 'wrong-secret', 'expired', undefined, 'reused'], 1])
  })
})

describeEngines(
  "a rehearsal never commits from the driver's own pool",
  (engine) => {
    watchDump(engine)

    it('not when its context is lost while it holds a client', async () => {
      const reply = await candidate.rehearse(async (pool) => {
        const client = await pool.connect()
        await inScope(undefined, () => client.query(WRITE).finally(() => client.release()))
      })
      expect(reply.prediction.changes).toHaveLength(1)
    })
  },
  [postgres, mariadb],
)

describeWith(['postgres'], 'a rehearsal never commits, in what is particular to PostgreSQL', () => {
  watchDump(postgres)

  it.each(['COMMIT', 'END', 'COMMIT AND CHAIN', `COMMIT; ${WRITE}`, `ROLLBACK; ${WRITE}`])(
    'the server itself refuses %s',
    async (sql) => {
      const client = await connect({ connectionString: candidate.url, options: STARTUP_OPTIONS })
      onTestFinished(() => client.end())
      await client.query(`${BEGIN_UNCOMMITTABLE}; ${WRITE}`)
      await expect(client.query(sql)).rejects.toThrow(/division by zero|read-only/)
    },
  )

  it('not through a client of its own, with callbacks', async () => {
    const reply = await candidate.rehearse(
      () =>
        new Promise((resolve) => {
          const client = new pg.Client(candidate.url)
          client.connect(() => client.query(WRITE, () => client.query(WRITE, [], () => client.end(resolve))))
        }),
    )
    expect(reply.prediction.changes[0].after.balance).toBe('102')
  })

  it('not through a cursor object', async () => {
    const reply = await candidate.rehearse(async (pool) => {
      const client = await pool.connect()
      await client
        .query(new Cursor(`${WRITE} RETURNING id`))
        .read(1)
        .finally(() => client.release())
    })
    expect(reply.stop.reason).toBe('unsupported')
  })

  it('not through a second login', async () => {
    const other = new pg.Pool({ connectionString: candidate.url, options: '-c work_mem=8MB' })
    onTestFinished(() => other.end())
    const reply = await candidate.rehearse((pool) => pool.query(WRITE).then(() => other.query(WRITE)))
    expect(reply.stop.reason).toBe('second-database')
  })

  it.each([
    ['dblink', 'CREATE EXTENSION dblink'],
    [
      'dblink under another name',
      "CREATE FUNCTION tell(text, text) RETURNS text LANGUAGE c AS '$libdir/dblink', 'dblink_exec'",
    ],
    ['an untrusted language', 'CREATE LANGUAGE plshell HANDLER plpgsql_call_handler'],
    ['a program', stored('public.tell', "COPY (SELECT 1) TO PROGRAM 'true'")],
    ['a file', stored('public.tell', "EXECUTE format('copy notes to %L', '/dev/null')")],
    ['a message outside the transaction', stored('public.tell', "PERFORM pg_logical_emit_message(false, 'a', 'b')")],
    [
      'a foreign table',
      `CREATE EXTENSION postgres_fdw; CREATE SERVER s FOREIGN DATA WRAPPER postgres_fdw;
      CREATE FOREIGN TABLE far (id int) SERVER s`,
    ],
  ])('not where %s can be reached', async (_, sql) => {
    const other = await startCandidate()
    onTestFinished(other.close)
    await postgres.administer(other.url, sql)
    expect((await other.rehearse(WRITE)).stop.reason).toBe('unsafe-database')
  })

  // These extensions are not at hand, so each function advances a sequence, which no rollback undoes either.
  it.each([
    'aws_lambda.invoke',
    'aws_s3.query_export_to_s3',
    'net.http_post',
    'extensions.http_get',
    'utl_http.request',
  ])('not where a trigger calls %s', async (name) => {
    const other = await startCandidate({
      schema: `${LEDGER} CREATE SEQUENCE calls; CREATE SCHEMA ${name.split('.')[0]}; ${stored(name, "PERFORM nextval('calls')")};
          CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM ${name}(); RETURN NULL; END $$;
          CREATE TRIGGER announce AFTER UPDATE ON accounts FOR EACH ROW EXECUTE FUNCTION announce()`,
    })
    onTestFinished(other.close)
    expect((await other.rehearse(WRITE)).stop).toEqual({
      reason: 'unsafe-database',
      detail: expect.stringContaining(name),
    })
    await other.db.query(WRITE)
    expect(await other.rows('SELECT last_value, is_called FROM calls')).toEqual([['1', true]])
  })

  it('but runs where stored code only speaks of copies, until that code is replaced', async () => {
    const other = await startCandidate({ schema: LEDGER + stored('invoke', "RAISE 'cannot copy % to %', 1, 2") })
    onTestFinished(other.close)
    expect((await other.rehearse(WRITE)).outcome).toBe('rehearsed')
    await other.db.query(stored('invoke', "COPY notes TO PROGRAM 'true'"))
    expect((await other.rehearse(WRITE)).stop.reason).toBe('unsafe-database')
  })
})
