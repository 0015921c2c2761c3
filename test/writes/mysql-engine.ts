import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import knex from 'knex'
import mysql2 from 'mysql2'
import { freshMysqlDatabase, startMariadb } from '../servers/index.js'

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

export const mariadb = {
  name: 'MariaDB',
  server: 'mariadb',
  driver: { mysql2 },
  LEDGER,
  freshDatabase: freshMysqlDatabase,
  startServer: startMariadb,
  connect: async (url) => mysql2.createConnection(settingsFor(url)).promise(),
  /** The whole database, but for the positions of AUTO_INCREMENT. */
  async dump(url) {
    const { hostname, port, pathname } = new URL(url)
    const args = ['--no-defaults', '-uroot', `-h${hostname}`, `-P${port}`, '--skip-comments', '--single-transaction']
    const { stdout } = await promisify(execFile)('mariadb-dump', [...args, pathname.slice(1)])
    return stdout.replace(/ AUTO_INCREMENT=\d+/g, '')
  },
  pool,
  rows: async (client, sql) => (await client.query({ sql, rowsAsArray: true }))[0],
  table: (name) => name,
  sleep: (seconds) => `SELECT SLEEP(${seconds})`,
  series: (count) =>
    `SELECT 1 FROM JSON_TABLE(CONCAT('[0', REPEAT(',0', ${count - 1}), ']'), '$[*]' COLUMNS (n FOR ORDINALITY)) j`,
  routine: (name, sql) => `CREATE FUNCTION ${name}() RETURNS int BEGIN ${sql}; RETURN 0; END`,
  async newLogin({ db, url }, name, ...grants) {
    const role = `${new URL(url).pathname.slice(1)}_${name}`
    await db.query(`CREATE USER ${role}; ${grants.map((grant) => `GRANT ${grant} TO ${role}`).join('; ')}`)
    return { role, url: url.replace('root@', `${role}@`) }
  },
  ageJournal: 'UPDATE understudy_journal_log SET at = at - 11 * 60000000',
}

export const mariadbThroughKnex = { ...mariadb, name: 'MariaDB through Knex', pool: knexPool }
