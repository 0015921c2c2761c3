import { execFile } from 'node:child_process'
import { realpathSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { promisify } from 'node:util'
import pg from 'pg'
import { asAdmin, freshDatabase, programOf, startPostgres, withUser } from '../servers/index.js'

export const LEDGER = `
  CREATE TABLE accounts (id int PRIMARY KEY, owner text, balance numeric NOT NULL DEFAULT 0);
  CREATE TABLE orders (id serial PRIMARY KEY, account_id int REFERENCES accounts ON DELETE CASCADE, fee numeric,
    ref uuid DEFAULT gen_random_uuid(), at timestamptz DEFAULT now());
  CREATE TABLE notes (body text, n int);
  INSERT INTO accounts VALUES (1, 'ann', 100), (2, 'bo', 200), (3, 'cy', 300);
  INSERT INTO notes VALUES ('a', 1), ('a', 1), ('b', 2);`

export async function connect(config) {
  const client = new pg.Client(config)
  await client.connect()
  return client
}

/** Runs one of PostgreSQL's client programs, and gives its output. */
export function runClient(name, args, input = '') {
  const running = promisify(execFile)(join(dirname(realpathSync(programOf('postgres'))), name), args)
  running.child.stdin.on('error', () => {}).end(input)
  return running.then(({ stdout }) => stdout)
}

async function administer(url, sql) {
  const admin = await connect(asAdmin(url))
  await admin.query(sql).finally(() => admin.end())
}

/** The whole database as pg_dump writes it, but for the positions of sequences. */
export async function dump(url) {
  return (await runClient('pg_dump', [url])).replace(/^(SELECT pg_catalog\.setval|\\(un)?restrict ).*$/gm, '')
}

export const postgres = {
  name: 'PostgreSQL',
  server: 'postgres',
  driver: { pg },
  LEDGER,
  freshDatabase,
  startServer: startPostgres,
  connect,
  dump,
  administer,
  pool: (url) => new pg.Pool({ connectionString: url, max: 3 }),
  rows: async (client, sql) => (await client.query({ text: sql, rowMode: 'array' })).rows,
  table: (name) => `public.${name}`,
  sleep: (seconds) => `SELECT pg_sleep(${seconds})`,
  series: (count) => `SELECT generate_series(1, ${count})`,
  routine: (name, sql) => `CREATE FUNCTION ${name}() RETURNS void LANGUAGE sql AS '${sql}'`,
  /** Makes a role with these grants, each as `PRIVILEGES ON table`. */
  async newLogin({ url }, name, ...grants) {
    const role = `${new URL(url).pathname.slice(1)}_${name}`
    await administer(url, `CREATE ROLE ${role} LOGIN; ${grants.map((grant) => `GRANT ${grant} TO ${role}`).join('; ')}`)
    return { role, url: `${withUser(url, role)}?application_name=${name}` }
  },
  ageJournal: 'UPDATE understudy_journal.log SET at = at - 11 * 60000',
  /** The entries that hold values. */
  entries: 'SELECT 1 FROM understudy_journal.log WHERE old_row IS NOT NULL OR new_row IS NOT NULL',
}
