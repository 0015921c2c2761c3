import { chownSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { freePort } from './free-port.js'
import { UNPRIVILEGED } from './postgres.js'
import { programOf } from './programs.js'
import { type Server, startServer } from './server-process.js'

export interface PgbouncerServer extends Server {
  /** The URL that it was given, through the pooler. */
  url: string
}

/** Pools the database at `url` in transaction mode. `settings` are pgbouncer.ini's. */
export async function startPgbouncer(
  url: string,
  settings: Record<string, string | number> = {},
): Promise<PgbouncerServer> {
  const target = new URL(url)
  const server = await startServer('pgbouncer', async (folder) => {
    const port = await freePort()
    const all = {
      listen_addr: '127.0.0.1',
      listen_port: port,
      unix_socket_dir: '',
      auth_type: 'any',
      pool_mode: 'transaction',
      ...settings,
    }
    const lines = Object.entries(all).map(([name, value]) => `${name} = ${value}\n`)
    const databases = `* = host=${target.hostname} port=${target.port} user=${target.username}`
    writeFileSync(join(folder, 'pgbouncer.ini'), `[databases]\n${databases}\n[pgbouncer]\n${lines.join('')}`)
    if (UNPRIVILEGED) chownSync(folder, UNPRIVILEGED.uid, UNPRIVILEGED.gid)
    return { program: programOf('pgbouncer'), args: ['pgbouncer.ini'], port, user: UNPRIVILEGED, ready: /process up/ }
  })
  return Object.assign(server, { url: url.replace(`:${target.port}`, `:${server.port}`) })
}
