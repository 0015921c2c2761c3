import { existsSync, readdirSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { fileURLToPath } from 'node:url'

export type ServerName = 'postgres' | 'mariadb' | 'redis' | 'kafka' | 'nginx' | 'chromium'

export const KAFKA_JARS = fileURLToPath(new URL('../../.cache/kafka', import.meta.url))
const DEBIAN_POSTGRES = '/usr/lib/postgresql'

const PROGRAMS: Record<ServerName, string> = {
  postgres: 'postgres',
  mariadb: 'mariadbd',
  redis: 'redis-server',
  kafka: 'java',
  nginx: 'nginx',
  chromium: 'chromium',
}

export function isInstalled(server: ServerName): boolean {
  return find(PROGRAMS[server]) !== undefined && (server !== 'kafka' || existsSync(KAFKA_JARS))
}

/** The full path of the program that runs `server`. */
export function programOf(server: ServerName): string {
  if (!isInstalled(server)) throw new Error(`${server} is not installed; docs/testing.md says how to get it`)
  return find(PROGRAMS[server]) as string
}

function find(program: string): string | undefined {
  // Debian keeps PostgreSQL's server programs, and for ordinary users nginx, off the PATH.
  const versions = existsSync(DEBIAN_POSTGRES) ? readdirSync(DEBIAN_POSTGRES).sort().reverse() : []
  return [
    ...(process.env.PATH ?? '').split(delimiter),
    ...versions.map((version) => join(DEBIAN_POSTGRES, version, 'bin')),
    '/usr/sbin',
  ]
    .map((folder) => join(folder, program))
    .find((path) => existsSync(path))
}
