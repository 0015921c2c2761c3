import { spawnSync } from 'node:child_process'
import { existsSync, readdirSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { delimiter, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { currentVersion, VERSIONS, VERSIONS_FOLDER } from './versions.js'

export type ServerName =
  | 'postgres'
  | 'pgbouncer'
  | 'mariadb'
  | 'redis'
  | 'kafka'
  | 'hibernate'
  | 'gunicorn'
  | 'nginx'
  | 'chromium'
  | 'promtool'
  | 'docker-compose'
  | 'unshare'

export const KAFKA_JARS = fileURLToPath(new URL('../../.cache/kafka', import.meta.url))
export const HIBERNATE_JARS = fileURLToPath(new URL('../../.cache/hibernate', import.meta.url))
const JARS: Partial<Record<ServerName, string>> = { kafka: KAFKA_JARS, hibernate: HIBERNATE_JARS }
const DEBIAN_POSTGRES = '/usr/lib/postgresql'

const PROGRAMS: Record<ServerName, string> = {
  postgres: 'postgres',
  pgbouncer: 'pgbouncer',
  mariadb: 'mariadbd',
  redis: 'redis-server',
  kafka: 'java',
  hibernate: 'javac',
  gunicorn: 'gunicorn',
  nginx: 'nginx',
  chromium: 'chromium',
  promtool: 'promtool',
  'docker-compose': 'docker-compose',
  unshare: 'unshare',
}

/** The name of the version that takes the place of `server` in this test file, if one does. */
export function versionOf(server: ServerName): string | undefined {
  return currentVersion && VERSIONS[currentVersion]?.replaces === server ? currentVersion : undefined
}

export function isInstalled(server: ServerName): boolean {
  // A system may have the program and forbid the namespaces.
  if (server === 'unshare') return spawnSync('unshare', ['-rm', 'mount', '-t', 'tmpfs', 'tmpfs', tmpdir()]).status === 0
  const jars = JARS[server]
  return locate(server) !== undefined && (!jars || existsSync(jars))
}

/** The full path of the program that runs `server`. */
export function programOf(server: ServerName): string {
  if (!isInstalled(server)) throw new Error(`${server} is not installed; docs/internals/testing.md says how to get it`)
  return locate(server) as string
}

function locate(server: ServerName): string | undefined {
  const version = versionOf(server)
  if (!version) return find(PROGRAMS[server])
  return [join(VERSIONS_FOLDER, version, 'bin', VERSIONS[version]?.program ?? '')].find(existsSync)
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
