import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { freePort } from './free-port.js'
import { programOf, versionOf } from './programs.js'
import { type Server, startServer } from './server-process.js'

export interface MariadbServer extends Server {
  /** The URL of `root`, with no database. */
  url: string
}

const MARIADB = { debug_no_sync: 1 }
// MySQL keeps a binary log by default. An ordinary user may then create triggers only with the first of these.
const MYSQL = { log_bin_trust_function_creators: 1, sync_binlog: 0, mysqlx: 'OFF', innodb_doublewrite: 'OFF' }

/**
 * Starts MariaDB, or the MySQL that takes its place. `settings` are my.cnf's. Commits are not flushed to disk, which
 * loses nothing when only the server is killed.
 */
export async function startMariadb(settings: Record<string, string | number> = {}): Promise<MariadbServer> {
  const isMysql = versionOf('mariadb') !== undefined
  const server = await startServer('mariadb', async (folder) => {
    const common = ['--no-defaults', `--datadir=${join(folder, 'data')}`]
    common.push(isMysql ? '--innodb-redo-log-capacity=32M' : '--innodb-log-file-size=32M')
    // A server that starts deletes every temporary table that it finds, even another server's.
    common.push(`--tmpdir=${folder}`)
    if (process.getuid?.() === 0) common.push('--user=root')
    const setUp = ['--auth-root-authentication-method=normal', '--skip-test-db', '--skip-name-resolve']
    if (isMysql) await promisify(execFile)(programOf('mariadb'), [...common, '--initialize-insecure'])
    else await promisify(execFile)('mariadb-install-db', [...common, ...setUp])
    const port = await freePort()
    const all = {
      port,
      bind_address: '127.0.0.1',
      socket: join(folder, 'socket'),
      character_set_server: 'utf8mb4',
      max_connections: 300,
      innodb_flush_log_at_trx_commit: 2,
      ...(isMysql ? MYSQL : MARIADB),
      ...settings,
    }
    const args = [...common, ...Object.entries(all).map(([name, value]) => `--${name}=${value}`)]
    return { program: programOf('mariadb'), args, port, ready: /ready for connections/ }
  })
  return Object.assign(server, { url: `mysql://root@127.0.0.1:${server.port}` })
}
