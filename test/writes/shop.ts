import { json } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { openSharedDatabase } from '../../packages/journal/shared-database.js'
import { writeVerifier } from '../../packages/write-verifier/index.js'
import { SECRET } from '../harness/command.js'
import { write } from '../harness/ledger.js'
import { startServe } from '../harness/serve.js'
import { listen } from './setup.js'

const TABLES = `
  CREATE TABLE rates (id int PRIMARY KEY, pct int); INSERT INTO rates VALUES (1, 7);
  CREATE TABLE beats (id int PRIMARY KEY, n int); INSERT INTO beats VALUES (1, 0);
  CREATE TABLE ticks (id int PRIMARY KEY, n int); INSERT INTO ticks VALUES (1, 0);`
const NAMES = ['accounts', 'orders', 'notes', 'rates', 'beats', 'ticks']
const JOURNAL_TABLES = ['log', 'switch', 'triggers'].map((name) => `understudy_journal_${name}`)

export type Shop = Awaited<ReturnType<typeof startShop>>

/**
 * A legacy system, a candidate and `understudy serve` on a database server of their own. Legacy, the verifier and an
 * outside writer each have a role. An order charges account 1 the current rate. The request's body can add:
 *
 * - `wrong`: the candidate stores a fee that is too high;
 * - `before`: SQL that the outside writer commits just before legacy begins;
 * - `also`: SQL that only legacy runs, on a second connection, `lateMs` after its answer if that is given;
 * - `sql`: an INSERT to run in place of the order;
 * - `autocommit`: legacy uses no transaction.
 */
export async function startShop(engine) {
  const isPostgres = engine.server === 'postgres'
  const server = await engine.startServer()
  const url = await engine.freshDatabase(server.url)
  const db = await engine.connect(url)
  // MariaDB hides a foreign key's actions from a user who has rights only on single tables.
  await db.query(engine.LEDGER.replace('ON DELETE CASCADE', '') + TABLES)
  const journal = openSharedDatabase(url)
  await journal.installJournal()
  const all = isPostgres
    ? ['ALL ON ALL TABLES IN SCHEMA public', 'ALL ON ALL SEQUENCES IN SCHEMA public']
    : ['SELECT, INSERT, UPDATE, DELETE ON *']
  const reading = isPostgres
    ? [`SELECT ON ${NAMES}`]
    : [...NAMES, ...JOURNAL_TABLES].map((name) => `SELECT, DELETE ON ${name}`)
  const logins = {
    legacy: await engine.newLogin({ url }, 'legacy', ...all),
    job: await engine.newLogin({ url }, 'job', ...all),
    reader: await engine.newLogin({ url }, 'reader', ...reading),
  }
  const verifier = writeVerifier({ ...engine.driver, secret: SECRET })
  const [legacyDb, second, outside, candidateDb] = await Promise.all(
    [logins.legacy.url, logins.legacy.url, logins.job.url, url].map((each) => engine.connect(each)),
  )

  async function order(client, { wrong, sql, autocommit }) {
    if (sql) return engine.rows(client, `${sql} RETURNING id`)
    if (!autocommit) await client.query('BEGIN')
    const [[fee]] = await engine.rows(client, 'SELECT pct FROM rates WHERE id = 1')
    await client.query(`UPDATE accounts SET balance = balance - ${fee} WHERE id = 1`)
    const insert = `INSERT INTO orders (account_id, fee) VALUES (1, ${wrong ? fee + 1 : fee}) RETURNING id`
    const ids = await engine.rows(client, insert)
    if (!autocommit) await client.query('COMMIT')
    return ids
  }
  const answer = (response, [[id]]) => response.setHeader('content-type', 'application/json').end(`{"id":${id}}`)
  const legacy = await listen(async (request, response) => {
    const { before, also, lateMs, sql, autocommit } = await json(request)
    if (before) await outside.query(before)
    const ids = await order(legacyDb, { sql, autocommit })
    if (lateMs) void sleep(lateMs).then(() => second.query(also))
    else if (also) await second.query(also)
    answer(response, ids)
  })
  const candidate = await listen(
    verifier.wrap(async (request, response) => {
      const { wrong, sql } = await json(request)
      answer(response, await order(candidateDb, { wrong, sql }))
    }),
  )
  const flags = ['--database', logins.reader.url, '--rehearsal-timeout', '10s', '--turn-timeout', '10s']
  const serve = await startServe({ legacy: legacy.origin, candidate: candidate.origin, flags })
  let sent = 0

  return {
    db,
    journal,
    logins,
    api: serve.api,
    /** Makes writes on a new API, one after another, and gives its counts. */
    async verified(name, bodies) {
      await serve.api.declare({ name: `POST /${name}`, mode: 'write' })
      for (const body of bodies) await write(`${serve.proxy}/${name}`, { ...body, n: sent++ })
      return serve.api.settled(`POST /${name}`, bodies.length)
    },
    findings: async (name) =>
      (await serve.api.findings(`POST /${name}`)).map(({ kind, place }) => `${kind} ${place}`).sort(),
    /** Runs `sql` over and over on a connection of its own. Gives the function that ends it. */
    async startJob(login, sql, pauseMs = 5) {
      const client = await engine.connect(login.url)
      let running = true
      const done = (async () => {
        while (running) await client.query(sql).then(() => sleep(pauseMs))
        await client.end()
      })()
      return () => {
        running = false
        return done
      }
    },
    async close() {
      await serve.stop()
      legacy.close()
      candidate.close()
      const clients = [db, legacyDb, second, outside, candidateDb]
      await Promise.all([verifier.close(), journal.close(), ...clients.map((client) => client.end())])
      await server.close()
    },
  }
}
