import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import mysql from 'mysql2/promise'
import pg from 'pg'
import { startKafka } from './kafka.js'
import { startMariadb } from './mariadb.js'
import { startPostgres } from './postgres.js'
import { startRedis } from './redis.js'
import type { Server } from './server-process.js'

const STARTERS = { postgres: startPostgres, mariadb: startMariadb, redis: startRedis, kafka: startKafka }
type SharedName = keyof typeof STARTERS

const started = new Map<SharedName, Promise<Server>>()

/** The URL of a new, empty database on the run's PostgreSQL. */
export async function freshDatabase(own?: string): Promise<string> {
  const server = own
    ? own.replace(/(?<=:\d+)\/.*/, '')
    : `postgres://postgres@127.0.0.1:${await sharedPort('postgres')}`
  const name = uniqueName('test')
  const client = new pg.Client(`${server}/postgres`)
  await client.connect()
  await client.query(`CREATE DATABASE ${name}`).finally(() => client.end())
  return `${server}/${name}`
}

/** The URL of a new, empty database on `server`: by default that of `TEST_MYSQL_URL`, or else the run's MariaDB. */
export async function freshMysqlDatabase(server = process.env.TEST_MYSQL_URL): Promise<string> {
  const root = server ?? `mysql://root@127.0.0.1:${await sharedPort('mariadb')}`
  const name = uniqueName('test')
  const connection = await mysql.createConnection(root)
  await connection.query(`CREATE DATABASE ${name}`).finally(() => connection.end())
  return `${root}/${name}`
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
  return async () => {
    portServer.close().closeAllConnections()
    await Promise.allSettled([...started.values()].map(async (server) => (await server).close()))
  }
}

/** Outside Vitest, the servers are shared within this process and end with it. */
async function sharedPort(name: SharedName): Promise<number> {
  if (!process.env.TEST_SERVERS_URL) return (await startOnce(name)).port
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
