import { once } from 'node:events'
import { createServer } from 'node:http'
import { request } from 'undici'
import { openSharedDatabase } from '../../packages/journal/shared-database.js'
import { openPrediction, readRehearsalReply } from '../../packages/rehearsal/protocol/reply.js'
import { rehearsalRequest } from '../../packages/rehearsal/protocol/request.js'
import { deriveKeys } from '../../packages/secret/keys.js'
import { writeVerifier } from '../../packages/write-verifier/index.js'
import { unrestricted } from '../../packages/write-verifier/scope.js'
import { postgres } from './postgres-engine.js'

export { connect, dump, LEDGER } from './postgres-engine.js'

export const SECRET = 'a secret for the write tests'
export const keys = deriveKeys(SECRET)
export const MODES = ['statements', 'journal']

export async function listen(handler) {
  const server = createServer((request, response) => unrestricted(() => handler(request, response)))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return { origin: `http://127.0.0.1:${server.address().port}`, close: () => server.close().closeAllConnections() }
}

export function commandFor(given = {}, budget = {}, signer = keys) {
  const write = { method: 'POST', url: '/orders', headers: ['Host', 'ledger'], body: Buffer.alloc(0), ...given }
  return rehearsalRequest(signer, write, { budgetMs: 20_000, ...budget })
}

/** Does what a gateway does. */
export async function send(origin, command = commandFor()) {
  const { statusCode, headers, body } = await request(origin, command)
  const answer = { status: statusCode, headers: Object.entries(headers).flat(), body: Buffer.from(await body.bytes()) }
  const reply = readRehearsalReply(keys, command.id, answer)
  return { ...reply, prediction: reply.sealedPrediction && openPrediction(keys, command.id, reply.sealedPrediction) }
}

export type Candidate = Awaited<ReturnType<typeof startCandidate>>

/** A new database or the one at `url`, and a candidate whose handler runs whatever `rehearse` is given. */
export async function startCandidate({
  engine = postgres,
  schema = engine.LEDGER,
  mode = 'statements',
  server: root,
  url: given,
  ...options
} = {}) {
  const url = given ?? (await engine.freshDatabase(root))
  const verifier = writeVerifier({ ...engine.driver, secret: SECRET, ...options })
  const db = await engine.connect(url)
  if (!given) await db.query(schema)
  const shared = openSharedDatabase(url)
  if (mode === 'journal') await shared.installJournal()
  const pool = engine.pool(url)
  const candidate = {
    url,
    db,
    shared,
    pool,
    verifier,
    act: async () => {},
    /** Gives the reply, with what `act` returned or threw. */
    async rehearse(act, budget) {
      const seen = {}
      candidate.act = async (...args) => {
        try {
          seen.value = await (typeof act === 'string' ? pool.query(act) : act(...args))
        } catch (error) {
          seen.error = error
        }
      }
      return { ...(await send(server.origin, commandFor({}, budget))), ...seen }
    },
    /** Lets legacy write, and reads what it left. */
    async legacy(reply, write, identity) {
      await (typeof write === 'string' ? db.query(write) : write())
      const window = { ms: performance.now() - reply.endedAt + 500, ...identity }
      return { ...(await shared.readLegacyWrites(reply.prediction, window)), window }
    },
    rows: (sql) => engine.rows(db, sql),
    async close() {
      server.close()
      await Promise.all([verifier.close(), pool.end(), db.end(), shared.close()])
    },
  }
  const server = await listen(
    verifier.wrap(async (request, response) => {
      await candidate.act(pool, request, response)
      response.end()
    }),
  )
  return Object.assign(candidate, { origin: server.origin })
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
