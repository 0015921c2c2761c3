import { execFile } from 'node:child_process'
import { chownSync, realpathSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { promisify } from 'node:util'
import { freePort } from './free-port.js'
import { programOf } from './programs.js'
import { type Server, startServer } from './server-process.js'

export interface PostgresServer extends Server {
  /** The superuser's URL for the database `postgres`. */
  url: string
}

/** PostgreSQL and PgBouncer refuse to run as root. */
export const UNPRIVILEGED = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : undefined

/** `settings` are postgresql.conf's. fsync is off, which loses nothing when only the server is killed. */
export async function startPostgres(settings: Record<string, string | number> = {}): Promise<PostgresServer> {
  const program = realpathSync(programOf('postgres'))
  const server = await startServer('postgres', async (folder) => {
    const user = UNPRIVILEGED
    if (user) chownSync(folder, user.uid, user.gid)
    await promisify(execFile)(
      join(dirname(program), 'initdb'),
      ['-D', 'data', '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync'],
      { cwd: folder, ...user },
    )
    const port = await freePort()
    const all = {
      port,
      listen_addresses: '127.0.0.1',
      unix_socket_directories: '',
      dynamic_shared_memory_type: 'mmap',
      max_connections: 300,
      fsync: 'off',
      ...settings,
    }
    const args = ['-D', 'data', ...Object.entries(all).map(([name, value]) => `--${name}=${value}`)]
    return { program, args, port, user, ready: /ready to accept (read.only )?connections/, closeSignal: 'SIGQUIT' }
  })
  return Object.assign(server, { url: `postgres://postgres@127.0.0.1:${server.port}/postgres` })
}
