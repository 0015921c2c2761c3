import { execFile } from 'node:child_process'
import { dirname, join } from 'node:path'
import { promisify } from 'node:util'
import knex from 'knex'
import mysql2 from 'mysql2'
import { asAdmin, freshMysqlDatabase, programOf, startMariadb, versionOf, withUser } from '../servers/index.js'

const LEDGER = `
  CREATE TABLE accounts (id int PRIMARY KEY, owner text, balance decimal(20) NOT NULL DEFAULT 0);
  CREATE TABLE orders (id int AUTO_INCREMENT PRIMARY KEY, account_id int, fee decimal(20),
    ref char(36) DEFAULT (uuid()), at timestamp(6) DEFAULT current_timestamp(6),
    FOREIGN KEY (account_id) REFERENCES accounts (id) ON DELETE CASCADE);
  CREATE TABLE notes (body text, n int);
  INSERT INTO accounts VALUES (1, 'ann', 100), (2, 'bo', 200), (3, 'cy', 300);
  INSERT INTO notes VALUES ('a', 1), ('a', 1), ('b', 2);`

const settingsFor = (uri) => ({ uri, multipleStatements: true })

function pool(url) {
  const core = mysql2.createPool({ ...settingsFor(url), connectionLimit: 3 })
  const promised = core.promise()
  return {
    query: (sql, then) => (typeof then === 'function' ? core.query(sql, then) : promised.query(sql, then)),
    connect: () => promised.getConnection(),
    end: () => promised.end(),
  }
}

function knexPool(url) {
  const db = knex({ client: 'mysql2', connection: settingsFor(url), pool: { min: 0, max: 3 } })
  return {
    query: (sql, then) => (typeof then === 'function' ? db.raw(sql).asCallback(then) : db.raw(sql, then ?? []).then()),
    async connect() {
      const connection = await db.client.acquireConnection()
      const query = (sql, values = []) => db.raw(sql, values).connection(connection).then()
      return { query, release: () => db.client.releaseConnection(connection) }
    },
    // A handler that hangs never gives its connection back.
    end: () => void db.destroy(),
  }
}

/** Whether MySQL takes MariaDB's place in this run. */
export const IS_MYSQL = versionOf('mariadb') !== undefined
const NAME = IS_MYSQL ? 'MySQL' : 'MariaDB'

const connect = async (url) => mysql2.createConnection(settingsFor(url)).promise()

async function administer(url, sql) {
  const admin = await connect(asAdmin(url))
  await admin.query(sql).finally(() => admin.end())
}

/** Runs the server's dump program as root, and gives its output. */
export async function runDump(url, ...tables) {
  const { hostname, port, pathname } = new URL(url)
  const args = ['--no-defaults', '-uroot', `-h${hostname}`, `-P${port}`, '--skip-comments', '--single-transaction']
  const program = IS_MYSQL ? join(dirname(programOf('mariadb')), 'mysqldump') : 'mariadb-dump'
  if (IS_MYSQL) args.push('--set-gtid-purged=OFF')
  return (await promisify(execFile)(program, [...args, pathname.slice(1), ...tables])).stdout
}

/** Feeds SQL to the server's client program, as root. */
export async function runClient(url, input) {
  const { hostname, port, pathname } = new URL(url)
  const program = IS_MYSQL ? join(dirname(programOf('mariadb')), 'mysql') : 'mariadb'
  const running = promisify(execFile)(program, [
    '--no-defaults',
    '-uroot',
    `-h${hostname}`,
    `-P${port}`,
    pathname.slice(1),
  ])
  running.child.stdin.end(input)
  await running
}

export const mariadb = {
  name: NAME,
  server: 'mariadb',
  driver: { mysql2 },
  LEDGER,
  freshDatabase: freshMysqlDatabase,
  startServer: startMariadb,
  connect,
  administer,
  /** The whole database, but for the positions of AUTO_INCREMENT. */
  dump: async (url) => (await runDump(url)).replace(/ AUTO_INCREMENT=\d+/g, ''),
  pool,
  rows: async (client, sql) => (await client.query({ sql, rowsAsArray: true }))[0],
  table: (name) => name,
  sleep: (seconds) => `SELECT SLEEP(${seconds})`,
  series: (count) =>
    `SELECT 1 FROM JSON_TABLE(CONCAT('[0', REPEAT(',0', ${count - 1}), ']'), '$[*]' COLUMNS (n FOR ORDINALITY)) j`,
  routine: (name, sql) => `CREATE FUNCTION ${name}() RETURNS int BEGIN ${sql}; RETURN 0; END`,
  async newLogin({ url }, name, ...grants) {
    const role = `${new URL(url).pathname.slice(1)}_${name}`
    await administer(url, `CREATE USER ${role}; ${grants.map((grant) => `GRANT ${grant} TO ${role}`).join('; ')}`)
    return { role, url: withUser(url, role) }
  },
  ageJournal: 'UPDATE understudy_journal_log SET at = at - 11 * 60000000',
  entries: 'SELECT 1 FROM understudy_journal_log',
}

export const mariadbThroughKnex = { ...mariadb, name: `${NAME} through Knex`, pool: knexPool }
