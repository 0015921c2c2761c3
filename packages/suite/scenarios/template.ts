import { randomBytes } from 'node:crypto'
import { cp, mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import pg from 'pg'
import { connectClient, targetOf } from '../../database/postgres/connect.js'
import { runOn } from '../../database/postgres/connection.js'
import { PIN_PRINT_SETTINGS, quoteName } from '../../database/postgres/row-text.js'
import { firstColumn } from '../../database/run.js'
import { installJournal } from '../../journal/postgres/install.js'
import { APPLICATION_TABLES, SCHEMA, TABLE_NAME } from '../../journal/postgres/schema.js'
import type { Running } from '../../runtime/thread.js'
import { UsageError } from '../../runtime/usage-error.js'
import { startEmbeddedPostgres } from '../../store/embedded/start.js'
import { digestOf, type Suite } from './suite.js'

/** A database with the suite's data and a journal that always logs. */
export interface Template {
  /** Changes with the data and the schema. */
  dataSet: string
  clone(): Promise<Running>
  close(): Promise<unknown>
}

async function connected<T>(url: string, work: (client: pg.Client) => Promise<T>): Promise<T> {
  const client = await connect(url)
  return work(client).finally(() => client.end())
}

export function connect(url: string): Promise<pg.Client> {
  return connectClient(url, { connectionTimeoutMillis: 10_000 })
}

/** A database's URL as libpq's variables. */
export function partsOf(url: string): NodeJS.ProcessEnv {
  const { host, port, user, password, database } = targetOf(url)
  return { PGHOST: host, PGPORT: String(port), PGUSER: user, PGPASSWORD: password ?? '', PGDATABASE: database }
}

/** On the PostgreSQL `server` if there is one, and otherwise embedded. The named template itself is only copied. */
export async function openTemplate(suite: Suite, server: string | undefined): Promise<Template> {
  const name = suite.settings.database?.template
  if (server) {
    const base = await createDatabase(server, name)
    try {
      const dataSet = await connected(base.url, (client) => prepare(client, suite))
      return { dataSet, clone: () => createDatabase(server, base.name), close: base.close }
    } catch (error) {
      await base.close()
      throw error instanceof pg.DatabaseError ? new UsageError(`Cannot prepare the template: ${error.message}`) : error
    }
  }
  if (name) throw new UsageError(`The suite clones the database ${name}. Give its server with --postgres URL.`)
  const folder = await mkdtemp(join(tmpdir(), 'understudy-suite-'))
  const remove = (path: string): Promise<void> => rm(path, { recursive: true, force: true })
  const base = join(folder, 'template')
  let clones = 0
  async function clone(): Promise<Running> {
    const copy = join(folder, String(clones++))
    await cp(base, copy, { recursive: true })
    const { url, close } = await startEmbeddedPostgres(copy)
    return { url, close: () => close().then(() => remove(copy)) }
  }
  try {
    const running = await startEmbeddedPostgres(base)
    const dataSet = await connected(running.url, (client) => prepare(client, suite)).finally(running.close)
    return { dataSet, clone, close: () => remove(folder) }
  } catch (error) {
    await remove(folder)
    throw error
  }
}

async function createDatabase(server: string, template: string | undefined): Promise<Running & { name: string }> {
  const name = `understudy_run_${randomBytes(8).toString('hex')}`
  const administer = (sql: string): Promise<unknown> => connected(server, (client) => client.query(sql))
  await administer(`CREATE DATABASE ${name} TEMPLATE ${quoteName(template ?? 'template0')}`).catch((error) => {
    throw new UsageError(`Cannot create a database on the server of --postgres: ${error.message || error.code}`)
  })
  const url = server.replace(/^(\w+:\/\/[^/?]*)[^?]*/, `$1/${name}`)
  return { name, url, close: () => administer(`DROP DATABASE ${name} WITH (FORCE)`) }
}

async function prepare(client: pg.Client, { setup, settings }: Suite): Promise<string> {
  const copied = settings.database?.template ? await contentsOf(client) : []
  for (const { file, sql } of setup) {
    // pg_dump brackets its output with these two commands of psql.
    const statements = sql.replace(/^\\(?:un)?restrict \w+$/gm, '')
    await client.query(statements).catch(({ message, position }) => {
      const line = position ? `:${statements.slice(0, Number(position)).split('\n').length}` : ''
      const hint = /^COPY .* FROM stdin;$/m.test(sql) ? '. Dump it with pg_dump --inserts' : ''
      throw new UsageError(`${file}${line}: ${message}${hint}`)
    })
  }
  await installJournal(client)
  await client.query(`SELECT setval('${SCHEMA}.armed_until', ${Number.MAX_SAFE_INTEGER}); DELETE FROM ${SCHEMA}.log`)
  return digestOf([copied, setup.map(({ sql }) => sql)])
}

/** Times and UUIDs are left out, so that a template which a seed script makes anew is the same data set. */
async function contentsOf(client: pg.Client): Promise<string[]> {
  const run = runOn(client)
  await run(`BEGIN; ${PIN_PRINT_SETTINGS}`)
  const tables = await run(`SELECT ${TABLE_NAME},
    (SELECT string_agg(quote_ident(attname), ',' ORDER BY attnum) FROM pg_attribute
      WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
      AND atttypid NOT IN ('timestamp'::regtype, 'timestamptz'::regtype, 'uuid'::regtype)),
    ARRAY(SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = c.oid ORDER BY adnum),
    ARRAY(SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = c.oid AND contype <> 'n' ORDER BY conname),
    ARRAY(SELECT tgname || prosrc FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid
      WHERE tgrelid = c.oid AND NOT tgisinternal AND tgname !~ '^${SCHEMA}' ORDER BY tgname)
    FROM ${APPLICATION_TABLES}`)
  const contents = firstColumn(
    await run(`SELECT proname || prosrc FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
      WHERE nspname !~ '^pg_' AND nspname NOT IN ('information_schema', '${SCHEMA}')
      AND p.oid NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'e')`),
  )
  for (const table of tables) {
    const sum = await run(
      `SELECT sum(('x' || left(md5(ROW(${table[1] ?? ''})::text), 15))::bit(60)::bigint) FROM ONLY ${table[0]}`,
    )
    contents.push(`${table} ${sum}`)
  }
  await run('COMMIT')
  return contents.sort()
}
