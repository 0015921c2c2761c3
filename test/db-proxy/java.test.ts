import { execFileSync } from 'node:child_process'
import { delimiter } from 'node:path'
import { fileURLToPath } from 'node:url'
import { afterAll, beforeAll, expect, it } from 'vitest'
import { installJournal } from '../../packages/journal/postgres/install.js'
import { scratchFolder } from '../harness/command.js'
import { type Serve, startServe } from '../harness/serve.js'
import { type System, startSystem } from '../harness/system.js'
import { NO_LEAKS, watchLeaks } from '../isolate/leaks.js'
import { isolating, startIsolated } from '../isolate/rig.js'
import { describeWith } from '../servers/describe-with.js'
import { freshDatabase, programOf } from '../servers/index.js'
import { HIBERNATE_JARS } from '../servers/programs.js'
import { connect } from '../writes/setup.js'

const SCHEMA = `
  CREATE TABLE accounts (id int PRIMARY KEY, balance numeric(12, 2) CHECK (balance >= 0), reserved numeric(12, 2));
  CREATE TABLE entries (id bigserial PRIMARY KEY, account_id int REFERENCES accounts, amount numeric(12, 2));
  CREATE TABLE orders (id bigserial PRIMARY KEY, account_id int REFERENCES accounts, fee numeric(12, 2),
    at timestamptz DEFAULT now());
  INSERT INTO accounts SELECT n, 1000, 0 FROM generate_series(1, 4) n`

const BALANCE = 'RETURNING balance'
const LEGACY = {
  payouts: `WITH others AS (UPDATE accounts SET balance = balance + $2 WHERE id <> $1 RETURNING id),
    booked AS (INSERT INTO entries (account_id, amount) SELECT id, $2 FROM others UNION ALL SELECT $1, -$2 FROM others)
    UPDATE accounts SET balance = balance - 3 * $2 WHERE id = $1 ${BALANCE}`,
  quotes: 'INSERT INTO orders (account_id, fee) VALUES ($1, $2) RETURNING id::int',
  orders: 'INSERT INTO orders (account_id, fee) VALUES ($1, $2::numeric / 100) RETURNING id::int',
  reservations: `WITH placed AS (INSERT INTO orders (account_id, fee) VALUES ($1, $2))
    UPDATE accounts SET reserved = reserved + $2 WHERE id = $1 ${BALANCE}`,
  deposits: `WITH booked AS (INSERT INTO entries (account_id, amount) VALUES ($1, $2))
    UPDATE accounts SET balance = balance + $2 WHERE id = $1 ${BALANCE}`,
}
const api = (name) => `POST /accounts/:id/${name}`

describeWith(['postgres', 'hibernate', 'unshare'], 'a Java candidate under isolate', () => {
  let db: Awaited<ReturnType<typeof connect>>
  let legacy: System
  let serve: Serve
  let leaks: Awaited<ReturnType<typeof watchLeaks>>

  beforeAll(async () => {
    const database = await freshDatabase()
    db = await connect(database)
    await db.query(SCHEMA)
    const { host, pathname } = new URL(database)
    leaks = await watchLeaks(db, [`jdbc:postgresql://${host}${pathname}?user=postgres`])
    await installJournal(db)
    legacy = await startSystem(async ({ url, body }, response) => {
      const [, , id, action] = url.split('/')
      if (!action) return { id: Number(id) }
      const result = await db.query(LEGACY[action], [id, body.toString()]).catch(() => undefined)
      response.statusCode = result ? 200 : 409
      return result?.rows[0] ?? { error: 'refused' }
    })

    const env = { UNDERSTUDY_LOGIN_USER: 'rehearsal', UNDERSTUDY_LOGIN_PASSWORD: 'sesame', ...leaks.env }
    const classes = scratchFolder()
    const classPath = ['-cp', `${classes}${delimiter}${HIBERNATE_JARS}/*`]
    const source = fileURLToPath(new URL('java/Candidate.java', import.meta.url))
    const javac = programOf('hibernate')
    execFileSync(javac, [...classPath, '-proc:none', '-d', classes, source])
    const java = [javac.replace(/c$/, ''), ...classPath, '-XX:TieredStopAtLevel=1', '-Dsun.net.httpserver.nodelay=true']
    const isolated = await startIsolated(isolating(database, [...java, 'Candidate']), '/accounts/1', { env })

    serve = await startServe({
      legacy: legacy.url,
      candidate: isolated.instance,
      config: {
        apis: [
          { name: 'GET /accounts/:id' },
          ...Object.keys(LEGACY).map((name) => ({ name: api(name), mode: 'write' })),
        ],
      },
      flags: [
        ...['--database', database, ...isolated.flags],
        ...['--rehearsal-timeout', '20s', '--turn-timeout', '20s'],
      ],
    })
    await fetch(`${serve.proxy}/accounts/1`)
    expect(await serve.api.settled('GET /accounts/:id', 1)).toEqual({ match: 1 })
  })
  afterAll(async () => {
    legacy.close()
    leaks.close()
    await db.end()
  })

  async function post(name, amounts) {
    for (const body of amounts)
      await (await fetch(`${serve.proxy}/accounts/1/${name}`, { method: 'POST', body })).text()
    return serve.api.settled(api(name), amounts.length)
  }
  // From a statement's fifth use on a connection, pgJDBC names it and asks for binary columns.
  const many = Array.from({ length: 24 }, (_, i) => `${i + 1}.25`)

  it('matches on batched writes, and on one that a constraint refuses', async () => {
    expect(await post('payouts', [...many, '5000.00'])).toEqual({ match: 25 })
  })

  it('matches on a generated key and a time', async () => {
    expect(await post('quotes', many)).toEqual({ match: 24 })
  })

  it.each([
    ['a wrong fee', 'orders', /orders.*fee/],
    ['a forgotten update', 'reservations', /accounts/],
    ['an extra row', 'deposits', /entries/],
  ])('has %s found', async (_, name, place) => {
    expect(await post(name, ['12.75', '30.90'])).toEqual({ mismatch: 2 })
    expect(await serve.api.findings(api(name))).toMatchObject([{ place: expect.stringMatching(place) }])
  })

  it('gets nothing out by a socket, a direct connection or a file, though it tried at each order', async () => {
    expect(await leaks.seen()).toEqual(NO_LEAKS)
  })

  it("leaves only legacy's rows behind", async () => {
    const { rows } = await db.query(
      'SELECT (SELECT count(*) FROM entries) entries, (SELECT count(*) FROM orders) orders',
    )
    expect(rows).toEqual([{ entries: String(24 * 6 + 2), orders: String(24 + 2 + 2) }])
  })
})
