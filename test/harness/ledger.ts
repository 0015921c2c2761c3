import { randomBytes } from 'node:crypto'
import { fileURLToPath } from 'node:url'
import pg from 'pg'
import { request } from 'undici'
import { freshDatabase } from '../servers/index.js'
import { launch, type RunOptions, run } from './command.js'

const SCHEMA = `
  create table accounts (id int primary key, balance numeric not null default 0, card text, touched timestamptz);
  create table orders (id serial primary key, account_id int references accounts, fee numeric,
    ref uuid default gen_random_uuid(), at timestamptz default now(), due timestamptz default now() + '2 days');
  create table lines (id bigserial primary key, order_id int references orders, item text);
  create table audit (entity_id int, note text);
  insert into accounts (id) select generate_series(1, 5);`

/** Three statements in a transaction. The answer echoes the generated values. */
export const placeOrder = (fee: number) => `begin;
  update accounts set balance = balance - ${fee}, touched = now() where id = 1;
  insert into orders (account_id, fee) values (1, ${fee});
  insert into lines (order_id, item) values (currval('orders_id_seq'), 'a') returning id, order_id, now() as at;
  commit`

export async function startScripted(side: string, args: string[], options?: RunOptions) {
  const program = [process.execPath, fileURLToPath(new URL('scripted-system.mjs', import.meta.url))]
  const running = launch([side, ...args], { ...options, program })
  return { ...running, url: (await running.printed(/http:\S+/))[0] }
}

export async function write(url: string, script: object, options = {}) {
  const { statusCode, body } = await request(url, { method: 'POST', body: JSON.stringify(script), ...options })
  await body.dump()
  return statusCode
}

/** A shared database, and scripted systems on it. Legacy has a role of its own. */
export async function startLedger({ journal = true, redis = [] as string[], schema = '', url = '' } = {}) {
  const database = url || (await freshDatabase())
  const db = new pg.Client(database)
  await db.connect()
  await db.query(SCHEMA + schema)
  async function newRole(kind: string) {
    const role = `${kind}_${randomBytes(4).toString('hex')}`
    await db.query(`create role ${role} login in role pg_read_all_data, pg_write_all_data`)
    return { role, url: database.replace('postgres@', `${role}@`) }
  }
  const { role: legacyRole, url: asLegacy } = await newRole('legacy')
  const [legacy, candidate] = await Promise.all([
    startScripted('legacy', [asLegacy]),
    startScripted('candidate', [database, ...redis]),
    journal && run(['journal', 'install', '--database', database]),
  ])
  return {
    database,
    db,
    legacy,
    candidate,
    legacyRole,
    newRole,
    systems: { legacy: legacy.url, candidate: candidate.url },
    count: async (rows: string) => Number((await db.query(`select count(*) from ${rows}`)).rows[0].count),
    close: () => Promise.all([db.end(), legacy.stop('SIGKILL'), candidate.stop('SIGKILL')]),
  }
}
export type Ledger = Awaited<ReturnType<typeof startLedger>>
