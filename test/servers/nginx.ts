import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { freePort } from './free-port.js'
import { programOf } from './programs.js'
import { type Server, startServer } from './server-process.js'

export interface NginxOptions {
  /** A folder to serve. */
  root?: string
  /** Directives for the `server` block, which already listens. */
  server?: string
  /** Directives for the `http` block, such as an `upstream`. */
  http?: string
}

export interface NginxServer extends Server {
  url: string
}

/** nginx as a single process, so that `pid` is the one that does the work. */
export async function startNginx(options: NginxOptions): Promise<NginxServer> {
  const program = programOf('nginx')
  const server = await startServer('nginx', async (folder) => {
    const port = await freePort()
    const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((use) => `${use}_temp_path ${use};`)
    writeFileSync(
      join(folder, 'nginx.conf'),
      `daemon off;
      master_process off;
      pid nginx.pid;
      error_log stderr notice;
      events { worker_connections 12000; }
      http {
        access_log off;
        types {
          text/html html; text/plain txt; text/css css; text/csv csv; text/javascript js;
          application/json json; application/xml xml; image/png png; application/octet-stream bin;
        }
        ${temporary.join(' ')}
        ${options.http ?? ''}
        server {
          listen 127.0.0.1:${port};
          ${options.root ? `root ${JSON.stringify(options.root)};` : ''}
          ${options.server ?? ''}
        }
      }`,
    )
    // The version is logged once the listening sockets are open.
    return { program, args: ['-p', folder, '-c', 'nginx.conf', '-e', 'stderr'], port, ready: /\[notice\].* nginx\/\d/ }
  })
  return Object.assign(server, { url: `http://127.0.0.1:${server.port}` })
}
