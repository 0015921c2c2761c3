import { readdirSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:net'
import { join } from 'node:path'
import kafkajs from 'kafkajs'
import mysql from 'mysql2/promise'
import pg from 'pg'
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest'
import { kafkaClient } from '../../packages/bus/kafka/client.js'
import { ensureTopic } from '../../packages/bus/kafka/topic.js'
import { listen } from '../../packages/http/listen.js'
import { clusterOn, freshServers } from '../harness/cluster.js'
import { type RunOptions, run, SECRET, scratchFolder, start } from '../harness/command.js'
import { type Ledger, startLedger } from '../harness/ledger.js'
import { writeConfig } from '../harness/serve.js'
import { startSystem } from '../harness/system.js'
import { describeWith } from '../servers/describe-with.js'
import { freePort, freshDatabase, freshKafka, freshMysqlDatabase } from '../servers/index.js'

const OTHER = { env: { UNDERSTUDY_SECRET: 'another secret, just as long' } }
const doctor = (flags: Record<string, string>, options?: RunOptions) =>
  run(['doctor', ...Object.entries(flags).flatMap(([name, value]) => [`--${name}`, value])], {
    cwd: scratchFolder(),
    ...options,
  })
const says = (code: number, ...patterns: RegExp[]) => ({
  code,
  stdout: expect.stringMatching(new RegExp(patterns.map(({ source }) => source).join('[^]*'))),
  stderr: '',
})
async function system(...args: Parameters<typeof startSystem>) {
  const started = await startSystem(...args)
  onTestFinished(started.close)
  return started
}

describe('doctor', () => {
  it('sends the systems no request, and makes no file', async () => {
    const [legacy, candidate, cwd] = [await system(), await system(), scratchFolder()]
    const flags = { legacy: legacy.url, candidate: candidate.url, port: '8080' }
    expect(await doctor(flags, { cwd, env: { UNDERSTUDY_SECRET: '' } })).toEqual(
      says(0, /ok +secret +There is none yet/, /ok +legacy/, /ok +candidate/, /Faults: 0/),
    )
    expect([legacy.seen, candidate.seen, readdirSync(cwd)]).toEqual([[], [], []])
  })

  it('does not probe legacy when it is given as the candidate', async () => {
    const { url, seen } = await system()
    expect(await doctor({ legacy: url, candidate: url }, { env: { UNDERSTUDY_REHEARSE: 'true' } })).toEqual(
      says(1, /fault +candidate +It is legacy itself/, /warning +library +Not asked/),
    )
    expect(seen).toEqual([])
  })

  it('takes every flag of serve and the roles', async () => {
    const flagsOf = async (command: string) => (await run([command, '--help'])).stdout.match(/^ {2}--[\w-]+/gm) ?? []
    const [own, ...others] = await Promise.all(['doctor', 'serve', 'gateway', 'verifier', 'admin'].map(flagsOf))
    expect(others.flat().length).toBeGreaterThan(50)
    expect(own).toEqual(expect.arrayContaining(others.flat()))
  })

  it('exits with 2 for a bad flag, and with nothing to check', async () => {
    const results = await Promise.all([doctor({}), doctor({ redis: 'localhost' })])
    expect(results.map(({ code, stdout }) => [code, stdout])).toEqual([
      [2, ''],
      [2, ''],
    ])
  })

  it('names the line of a mistake in the config file, and a short secret', async () => {
    const config = writeConfig({ apis: [{ name: 'GET /a', ratio: 2 }] })
    expect(await doctor({ config }, { env: { UNDERSTUDY_SECRET: 'short' } })).toEqual(
      says(1, /fault +secret .*openssl/, /fault +config .*:5: apis\[0\].ratio/),
    )
  })

  it('warns of writes that nothing rehearses, of an unset variable and of a second secret', async () => {
    const candidate = { headers: { authorization: { env: 'CANDIDATE_UNSET' } } }
    const data = scratchFolder()
    writeFileSync(join(data, 'secret'), 'the secret that serve made\n')
    expect(
      await doctor({ data, config: writeConfig({ apis: [{ name: 'POST /a', mode: 'write', candidate }] }) }),
    ).toEqual(says(0, /warning +secret .*holds another/, /Nothing here rehearses POST \/a/, /CANDIDATE_UNSET/))
  })

  it.each(['away', 'frozen'])('reports each server that is %s, with a remedy and no password', async (state) => {
    const silent = createServer((socket) => socket.on('error', () => {}))
    onTestFinished(() => void silent.close())
    const port = await freePort()
    if (state === 'frozen') await listen(silent, { host: '127.0.0.1', port }, 'port')
    const host = `127.0.0.1:${port}`
    const result = await doctor({
      store: `postgres://a:hunter2@${host}/a`,
      redis: `redis://:hunter2@${host}`,
      kafka: host,
      legacy: `https://${host}`,
      database: `mysql://a:hunter2@${host}/a`,
      timeout: '1s',
    })
    const faults = ['store', 'redis', 'kafka', 'legacy', 'database']
    expect(result).toEqual(says(1, ...faults.map((name) => new RegExp(`fault +${name} +\\S.*\\n +.*--${name}`))))
    expect(result.stdout).not.toMatch(new RegExp(`hunter2|${SECRET}`))
  })

  it('tells a candidate without the library, and one whose clock is off', async () => {
    const candidate = await system((_, res) => res.writeHead(404).end())
    const ask = () => doctor({ candidate: candidate.url }, { env: { UNDERSTUDY_REHEARSE: 'true' } })
    expect(await ask()).toEqual(says(1, /fault +library +The candidate does not have it.*404\n.*verifier.wrap/))
    const date = new Date(Date.now() + 3_600_000).toUTCString()
    candidate.handler = (_, res) => res.writeHead(403, { 'x-understudy-refused': 'expired', date }).end()
    expect(await ask()).toEqual(says(1, /fault +library +Its clock is 3\d{3} s ahead/))
  })
})

describeWith(['postgres'], 'doctor, for writes', () => {
  let ledger: Ledger
  beforeAll(async () => {
    ledger = await startLedger({ journal: false })
  })
  afterAll(() => ledger.close())

  it('follows the journal from missing to complete to outgrown', async () => {
    const { database, systems, db } = ledger
    expect(await doctor({ ...systems, database })).toEqual(
      says(0, /ok +library +The candidate has it, with this secret/, /warning +database +There is no journal/),
    )
    await run(['journal', 'install', '--database', database])
    expect(await doctor({ database })).toEqual(says(0, /The journal covers all 4 tables/, /Warnings: 0/))
    await db.query('create table later (id int)')
    expect(await doctor({ database })).toEqual(says(1, /does not cover public.later.*\n.*journal install/))
  })

  it('names the tables that the role cannot read in full', async () => {
    const { role, url } = await ledger.newRole('reader')
    await ledger.db.query(`revoke pg_read_all_data from ${role}; grant select on accounts, orders, lines to ${role};
      alter table lines enable row level security`)
    expect(await doctor({ database: url })).toEqual(says(1, /cannot read all of public.audit, .*public.lines, so/))
  })

  it("tells the library's secret from another, and finds the one that serve made", async () => {
    const flags = { candidate: ledger.candidate.url, data: scratchFolder() }
    writeFileSync(join(flags.data, 'secret'), `${SECRET}\n`)
    const withSecret = (secret: string) =>
      doctor(flags, { env: { UNDERSTUDY_SECRET: secret, UNDERSTUDY_REHEARSE: 'true' } })
    expect(await withSecret(OTHER.env.UNDERSTUDY_SECRET)).toEqual(says(1, /fault +library .*with another secret/))
    expect(await withSecret('')).toEqual(says(0, /ok +library/))
  })

  it("tells the database proxy's secret from another", async () => {
    const proxy = await start(['db-proxy', '--database', ledger.database, '--port', '0'])
    onTestFinished(async () => void (await proxy.stop()))
    const instance = await system()
    const flags = { 'db-proxy': `http://127.0.0.1:${new URL(proxy.proxy).port}`, 'rehearsal-url': instance.url }
    const contained = { env: { UNDERSTUDY_REHEARSAL_CONTAINED: 'true' } }
    expect(await doctor(flags, contained)).toEqual(says(0, /ok +instance/, /ok +db-proxy/))
    expect(instance.seen).toEqual([])
    expect(await doctor(flags, OTHER)).toEqual(
      says(1, /fault +instance .*not isolated/, /fault +db-proxy .*another UNDERSTUDY_SECRET/),
    )
  })

  it('refuses a store that is newer, and a role that cannot make one', async () => {
    const store = await freshDatabase()
    const { role } = await ledger.newRole('guest')
    expect(await doctor({ store: store.replace('postgres@', `${role}@`) })).toEqual(
      says(1, /may not create the schema/),
    )
    const client = new pg.Client(store)
    await client.connect()
    await client.query('create schema understudy; create table understudy.migrations as select generate_series(1, 999)')
    await client.end()
    expect(await doctor({ store })).toEqual(says(1, /fault +store +The store was written by a newer/))
  })
})

describeWith(['mariadb'], 'doctor, on MariaDB', () => {
  it('names a table that no rollback reaches', async () => {
    const database = await freshMysqlDatabase()
    const connection = await mysql.createConnection(database)
    onTestFinished(() => connection.end())
    await connection.query('create table orders (id int primary key)')
    await run(['journal', 'install', '--database', database])
    expect(await doctor({ database })).toEqual(says(0, /covers all 1 tables/, /Warnings: 0/))
    await connection.query('create table notes (id int) engine = MyISAM')
    expect(await doctor({ database })).toEqual(says(1, /No rehearsal will run: the MyISAM table \S*notes/))
  })
})

describeWith(['kafka', 'redis', 'postgres'], 'doctor, for the roles', () => {
  it('says when a topic takes too little for a large exchange, or for any batch', async () => {
    const { brokers, topic } = await freshKafka()
    const admin = new kafkajs.Kafka({ brokers, connectionTimeout: 30_000, logLevel: kafkajs.logLevel.NOTHING }).admin()
    onTestFinished(() => admin.disconnect())
    const topics = ['1000', '2000000'].map((value) => ({
      topic: topic + value,
      configEntries: [{ name: 'max.message.bytes', value }],
    }))
    await admin.createTopics({ topics, waitForLeaders: false })
    const ask = (size: string) => () => doctor({ kafka: brokers.join(), 'kafka-topic': topic + size })
    await expect.poll(ask('1000')).toEqual(says(1, /fault +kafka .*up to 1000 bytes.*\n.*max.message.bytes/))
    await expect.poll(ask('2000000')).toEqual(says(0, /warning +kafka .*a larger exchange is skipped/))
  })

  it('leaves new servers as they are, and then knows the installation on them', async () => {
    const servers = await freshServers()
    const { kafka, redis, store } = servers
    const flags = {
      store,
      redis: redis.url,
      'redis-prefix': redis.prefix,
      kafka: kafka.brokers.join(),
      'kafka-topic': kafka.topic,
      timeout: '40s',
    }
    const untouched = says(0, /schema from version 0/, /No installation has left/, /the first start creates/)
    expect(await doctor(flags)).toEqual(untouched)
    expect(await doctor(flags)).toEqual(untouched)

    const cluster = clusterOn(servers, { legacy: '', candidate: '' })
    const client = kafkaClient(kafka)
    onTestFinished(async () => void (await cluster.close()))
    await Promise.all([
      cluster.admin({}),
      client.administer((admin) => ensureTopic(admin, kafka.topic)).finally(client.destroy),
    ])
    expect(await doctor(flags)).toEqual(says(0, /schema is at version/, /uses this secret/, /is there/, /Warnings: 0/))
    expect(await doctor({ ...flags, 'plain-topic': 'absent' }, OTHER)).toEqual(
      says(1, /fault +redis .*uses another secret/, /fault +kafka +There is no topic absent/),
    )
  })
})
