import { randomUUID } from 'node:crypto'
import { instanceAt } from '../../packages/gateway/writes/instance.js'
import { prove } from '../../packages/gateway/writes/proof.js'
import { proxyControl } from '../../packages/gateway/writes/proxy-control.js'
import { installJournal } from '../../packages/journal/postgres/install.js'
import { parseOrigin } from '../../packages/model/traffic/origin.js'
import { deriveKeys } from '../../packages/secret/keys.js'
import { SECRET, start } from '../harness/command.js'
import { startPostgres } from '../servers/index.js'
import { connect, listen } from '../writes/setup.js'
import { median, printTable, spread } from './measure.js'

const ROUNDS = 9
const QUERIES = 200
const ROWS = 100_000

const READ = 'SELECT * FROM accounts WHERE id = $1'
const UPDATE = 'UPDATE accounts SET balance = balance + 1 WHERE id = $1'
const CASES = [
  { name: 'a read, between rehearsals', sql: READ },
  {
    name: 'a read of 100 rows, between rehearsals',
    sql: 'SELECT * FROM accounts WHERE id >= $1 ORDER BY id LIMIT 100',
  },
  { name: 'a read, in a rehearsal', sql: READ, rehearsed: true },
  { name: 'an update, in a rehearsal', sql: UPDATE, rehearsed: true },
  { name: 'an update, in a rehearsal with the journal', sql: UPDATE, rehearsed: true, journal: true },
]

/** The time of one query at a time on one connection, straight to PostgreSQL and through the proxy's process. */
export default async function dbProxy() {
  const server = await startPostgres()
  const direct = await connect(server.url)
  await direct.query(`CREATE TABLE accounts (id int PRIMARY KEY, owner text, balance numeric);
    INSERT INTO accounts SELECT n, md5(n::text), n FROM generate_series(1, ${ROWS}) n; ANALYZE`)
  const proxy = await start(['db-proxy', '--database', server.url, '--port', '0'])
  const origin = parseOrigin(proxy.proxy, 'the proxy')
  const control = proxyControl(origin, deriveKeys(SECRET), 30_000)
  const proxied = await connect(server.url.replace(`:${server.port}/`, `:${origin.port}/`))

  async function time(client, sql: string, inTransaction = false) {
    if (inTransaction) await client.query('BEGIN')
    const times: number[] = []
    for (let i = 0; i < QUERIES; i++) {
      const started = performance.now()
      await client.query(sql, [1 + Math.floor(Math.random() * ROWS)])
      times.push(performance.now() - started)
    }
    if (inTransaction) await client.query('COMMIT')
    return median(times)
  }

  const rows: string[][] = []
  for (const { name, sql, rehearsed, journal } of CASES) {
    if (journal) await installJournal(direct)
    const rounds: [number, number][] = []
    // The first round warms up.
    for (let round = 0; round <= ROUNDS; round++) {
      const straight = await time(direct, sql, rehearsed)
      const turn = randomUUID()
      if (rehearsed) await control.send('open', { turn, budgetMs: 20_000, watchMs: 0 })
      const through = await time(proxied, sql, rehearsed)
      const [answer] = rehearsed ? await control.send('finish', { turn, alone: false, accepted: true }) : []
      if (answer && answer.outcome !== 'rehearsed') throw new Error(`The rehearsal failed: ${JSON.stringify(answer)}`)
      if (round > 0) rounds.push([straight, through])
    }
    const columns = [rounds.map(([a]) => a), rounds.map(([, b]) => b), rounds.map(([a, b]) => b - a)]
    rows.push([name, ...columns.map(spread)])
  }
  printTable(['Query', 'Direct, ms', 'Through the proxy, ms', 'Added, ms'], rows)

  const instance = await listen((_, response) => proxied.query(READ, [1]).then(() => response.end()))
  const line = instanceAt(parseOrigin(instance.origin, 'the instance'), 30_000)
  const proofs: number[] = []
  for (let round = 0; round < ROUNDS; round++) {
    const started = performance.now()
    const proof = await prove(line, control, [{ method: 'GET', url: '/', headers: [], body: Buffer.alloc(0) }])
    if ('verdict' in proof) throw new Error(`The proof failed: ${proof.detail}`)
    proofs.push(performance.now() - started)
  }
  console.log(`\nThe proof that an instance goes through the proxy: ${spread(proofs)} ms`)
  instance.close()
  await Promise.all([line.close(), direct.end(), proxied.end(), control.close()])
  await proxy.stop()
  await server.close()
}
