import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import mysql from 'mysql2/promise'
import pg from 'pg'
import { startKafka } from './kafka.js'
import { startMariadb } from './mariadb.js'
import { startPostgres } from './postgres.js'
import { versionOf } from './programs.js'
import { startRedis } from './redis.js'
import type { Server } from './server-process.js'

const STARTERS = { postgres: startPostgres, mariadb: startMariadb, redis: startRedis, kafka: startKafka }
type SharedName = keyof typeof STARTERS

/** Owns the databases on the further versions, and has no right on the server as a whole. */
const OWNER = 'app_owner'

const started = new Map<SharedName, Promise<Server>>()

/** The URL of a new, empty database on the run's PostgreSQL. */
export async function freshDatabase(own?: string): Promise<string> {
  const server = own
    ? own.replace(/(?<=:\d+)\/.*/, '')
    : `postgres://postgres@127.0.0.1:${await sharedPort('postgres')}`
  const name = uniqueName('test')
  const client = new pg.Client(`${server}/postgres`)
  await client.connect()
  try {
    if (!versionOf('postgres')) return await client.query(`CREATE DATABASE ${name}`).then(() => `${server}/${name}`)
    await client.query(`DO $$ BEGIN CREATE ROLE ${OWNER} LOGIN;
      EXCEPTION WHEN duplicate_object OR unique_violation THEN END $$`)
    await client.query(`CREATE DATABASE ${name} OWNER ${OWNER}`)
    return withUser(`${server}/${name}`, OWNER)
  } finally {
    await client.end()
  }
}

/** The URL of a new, empty database on `server`: by default the run's MariaDB, or the MySQL in its place. */
export async function freshMysqlDatabase(server?: string): Promise<string> {
  const root = server ?? `mysql://root@127.0.0.1:${await sharedPort('mariadb')}`
  const name = uniqueName('test')
  const connection = await mysql.createConnection({ uri: root, multipleStatements: true })
  const owner = versionOf('mariadb') ? `CREATE USER IF NOT EXISTS ${OWNER}; GRANT ALL ON \`test%\`.* TO ${OWNER};` : ''
  await connection.query(`${owner} CREATE DATABASE ${name}`).finally(() => connection.end())
  return withUser(`${root}/${name}`, owner ? OWNER : 'root')
}

export function withUser(url: string, user: string): string {
  return url.replace(/(?<=\/\/)[^@]+/, user)
}

/** The same database as the superuser or root, for what a test sets up beyond an ordinary user's rights. */
export function asAdmin(url: string): string {
  return withUser(url, url.startsWith('postgres') ? 'postgres' : 'root')
}

/** The run's Redis, with a key prefix that nobody else uses. */
export async function freshRedis(): Promise<{ url: string; prefix: string }> {
  return { url: `redis://127.0.0.1:${await sharedPort('redis')}`, prefix: uniqueName('test') }
}

/** The run's Kafka, with the names of a topic and a consumer group that do not exist yet. */
export async function freshKafka(): Promise<{ brokers: string[]; topic: string; group: string }> {
  return { brokers: [`127.0.0.1:${await sharedPort('kafka')}`], topic: uniqueName('topic'), group: uniqueName('group') }
}

/** Vitest's global setup. It starts no server itself: test files ask it for one, and the first to ask waits. */
export async function setup(): Promise<() => Promise<void>> {
  const portServer = createServer((request, response) => {
    startOnce(request.url?.slice(1) as SharedName).then(
      (server) => response.end(String(server.port)),
      (error) => response.writeHead(500).end(String(error)),
    )
  })
  await once(portServer.listen(0, '127.0.0.1'), 'listening')
  process.env.TEST_SERVERS_URL = `http://127.0.0.1:${(portServer.address() as AddressInfo).port}`
  const folder = mkdtempSync(join(tmpdir(), 'understudy-run-'))
  process.env.TEST_RUN_FOLDER = folder
  return async () => {
    rmSync(folder, { recursive: true })
    portServer.close().closeAllConnections()
    await Promise.allSettled([...started.values()].map(async (server) => (await server).close()))
  }
}

/** Outside Vitest, and for a further version, the servers are shared within this process and end with it. */
async function sharedPort(name: SharedName): Promise<number> {
  if (!process.env.TEST_SERVERS_URL || versionOf(name)) return (await startOnce(name)).port
  const response = await fetch(`${process.env.TEST_SERVERS_URL}/${name}`)
  if (!response.ok) throw new Error(await response.text())
  return Number(await response.text())
}

function startOnce(name: SharedName): Promise<Server> {
  const server = started.get(name) ?? STARTERS[name]()
  started.set(name, server)
  return server
}

function uniqueName(kind: string): string {
  return `${kind}${randomBytes(6).toString('hex')}`
}
