import { execFile } from 'node:child_process'
import { once } from 'node:events'
import { realpathSync } from 'node:fs'
import { createServer } from 'node:http'
import { dirname, join } from 'node:path'
import { promisify } from 'node:util'
import pg from 'pg'
import { request } from 'undici'
import { installJournal, readLegacyWrites } from '../../packages/journal/index.js'
import { deriveKeys } from '../../packages/secret/keys.js'
import { openPrediction, readRehearsalReply } from '../../packages/secret/rehearsal-reply.js'
import { rehearsalRequest } from '../../packages/secret/rehearsal-request.js'
import { writeVerifier } from '../../packages/write-verifier/index.js'
import { freshDatabase, programOf } from '../servers/index.js'

export const SECRET = 'a secret for the write tests'
export const keys = deriveKeys(SECRET)
export const MODES = ['statements', 'journal']

export const LEDGER = `
  CREATE TABLE accounts (id int PRIMARY KEY, owner text, balance numeric NOT NULL DEFAULT 0);
  CREATE TABLE orders (id serial PRIMARY KEY, account_id int REFERENCES accounts ON DELETE CASCADE, fee numeric,
    ref uuid DEFAULT gen_random_uuid(), at timestamptz DEFAULT now());
  CREATE TABLE notes (body text, n int);
  INSERT INTO accounts VALUES (1, 'ann', 100), (2, 'bo', 200), (3, 'cy', 300);
  INSERT INTO notes VALUES ('a', 1), ('a', 1), ('b', 2);`

export async function listen(handler) {
  const server = createServer(handler)
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return { origin: `http://127.0.0.1:${server.address().port}`, close: () => server.close().closeAllConnections() }
}

export function orderFor(given = {}, terms = {}, signer = keys) {
  const write = { method: 'POST', url: '/orders', headers: ['Host', 'ledger'], body: Buffer.alloc(0), ...given }
  return rehearsalRequest(signer, write, { budgetMs: 20_000, ...terms })
}

/** Does what a gateway does. */
export async function send(origin, order = orderFor()) {
  const { statusCode, headers, body } = await request(origin, order)
  const answer = { status: statusCode, headers: Object.entries(headers).flat(), body: Buffer.from(await body.bytes()) }
  const reply = readRehearsalReply(keys, order.id, answer)
  return { ...reply, prediction: reply.sealedPrediction && openPrediction(keys, order.id, reply.sealedPrediction) }
}

export async function connect(config) {
  const client = new pg.Client(config)
  await client.connect()
  return client
}

export type Stage = Awaited<ReturnType<typeof openStage>>

/** A database, and a candidate whose handler runs whatever `rehearse` is given. */
export async function openStage({ schema = LEDGER, mode = 'statements', ...options } = {}) {
  const url = await freshDatabase()
  const verifier = writeVerifier({ pg, secret: SECRET, ...options })
  const db = await connect(url)
  await db.query(schema)
  if (mode === 'journal') await installJournal(db)
  const pool = new pg.Pool({ connectionString: url, max: 3 })
  const stage = {
    url,
    db,
    pool,
    verifier,
    act: async () => {},
    /** Gives the reply, with what `act` returned or threw. */
    async rehearse(act, terms) {
      const seen = {}
      stage.act = async (...args) => {
        try {
          seen.value = await (typeof act === 'string' ? pool.query(act) : act(...args))
        } catch (error) {
          seen.error = error
        }
      }
      return { ...(await send(server.origin, orderFor({}, terms))), ...seen }
    },
    /** Lets legacy write, and reads what it left. */
    async legacy(reply, write, identity) {
      await (typeof write === 'string' ? db.query(write) : write())
      const window = { ms: performance.now() - reply.endedAt + 500, ...identity }
      return { ...(await readLegacyWrites(db, reply.prediction, window)), window }
    },
    rows: async (sql) => (await db.query({ text: sql, rowMode: 'array' })).rows,
    async close() {
      server.close()
      await Promise.all([verifier.close(), pool.end(), db.end()])
    },
  }
  const server = await listen(
    verifier.wrap(async (request, response) => {
      await stage.act(pool, request, response)
      response.end()
    }),
  )
  return Object.assign(stage, { origin: server.origin })
}

/** The whole database as pg_dump writes it, but for the positions of sequences. */
export async function dump(url) {
  const program = join(dirname(realpathSync(programOf('postgres'))), 'pg_dump')
  const { stdout } = await promisify(execFile)(program, [url])
  return stdout.replace(/^(SELECT pg_catalog\.setval|\\(un)?restrict ).*$/gm, '')
}

/** Changes as short, sorted lines: `accounts 1,ann,100 > 1,ann,90`. */
export function brief(changes, leaveOut = ['ref', 'at']) {
  const values = (row) =>
    row
      ? Object.entries(row)
          .flatMap(([name, value]) => (leaveOut.includes(name) ? [] : [value]))
          .join()
      : '-'
  return changes
    .map(({ table, before, after }) => `${table.replace('public.', '')} ${values(before)} > ${values(after)}`)
    .sort()
}

/** A promise with its resolver. What is chained on it before a rehearsal runs outside that rehearsal. */
export function signal() {
  const handle = {}
  handle.fired = new Promise((fire) => Object.assign(handle, { fire }))
  return handle
}
