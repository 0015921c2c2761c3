// Makes fixtures/ by running a released build: npx tsx test/released/make-fixtures.ts PATH_OF_BUILT_CHECKOUT
import { execFileSync } from 'node:child_process'
import { cpSync, mkdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join, resolve } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { brotliCompressSync, constants } from 'node:zlib'
import mysql from 'mysql2/promise'
import pg from 'pg'
import { stringify } from 'yaml'
import { kafkaSubscribe } from '../../packages/bus/kafka/subscribe.js'
import { adminClient } from '../harness/admin-client.js'
import { clusterOn, freshServers, isReady } from '../harness/cluster.js'
import { run, SECRET, scratchFolder } from '../harness/command.js'
import { startServe } from '../harness/serve.js'
import { freePort, freshDatabase, freshMysqlDatabase, programOf } from '../servers/index.js'
import { recordingLog } from '../servers/recording-log.js'
import {
  BANK,
  CLUSTER_CONFIG,
  commitAll,
  countsByApi,
  fixture,
  PERSONAL_FIELDS,
  plainData,
  runJson,
  startBank,
} from './setup.js'

if (!process.argv[2]) throw new Error('Give the path of a built checkout of the release')
const built = (path: string) => resolve(process.argv[2], 'dist', path)
const program = [process.execPath, built('services/cli/main.js')]
const LIBRARY = built('packages/write-verifier/index.js')
const PATIENT = ['--rehearsal-timeout', '20s', '--turn-timeout', '20s']
const COLUMNS = [...PERSONAL_FIELDS, 'currency'].map((name) => `${name} text`).join(', ')
const SCHEMA = `create table customers (id serial primary key, ${COLUMNS});\n`

const save = (name: string, data: unknown) => writeFileSync(fixture(name), `${JSON.stringify(data, null, 1)}\n`)

async function send(url: string, body?: object) {
  const headers = { authorization: 'Bearer abc', 'x-forwarded-for': '203.0.113.70', 'content-type': 'application/json' }
  await (await fetch(url, { method: body ? 'POST' : 'GET', headers, body: JSON.stringify(body) })).text()
}

/** Gives a PostgreSQL database that has the journal. */
async function makeJournals() {
  const [postgres, mariadb] = [await freshDatabase(), await freshMysqlDatabase()]
  const client = new pg.Client(postgres)
  await client.connect()
  await client.query(SCHEMA).finally(() => client.end())
  const connection = await mysql.createConnection(mariadb)
  await connection.query(SCHEMA).finally(() => connection.end())
  for (const url of [postgres, mariadb]) await run(['journal', 'install', '--database', url], { program })

  const pgDump = join(dirname(realpathSync(programOf('postgres'))), 'pg_dump')
  const dump = execFileSync(pgDump, ['--inserts', postgres], { encoding: 'utf8' })
  // Only psql knows the commands that start with a backslash.
  writeFileSync(fixture('journal.postgres.sql'), dump.replace(/^\\.*\n/gm, ''))
  const { port, pathname } = new URL(mariadb)
  const args = ['--no-defaults', '-uroot', '-h127.0.0.1', `-P${port}`, '--skip-comments', '--routines']
  writeFileSync(fixture('journal.mariadb.sql'), execFileSync('mariadb-dump', [...args, pathname.slice(1)]))
  return postgres
}

async function makeDataFolder(database: string, legacy: string) {
  const PORT = `${await freePort()}`
  const serve = await startServe({
    program,
    legacy,
    candidate: `http://127.0.0.1:${PORT}`,
    env: { UNDERSTUDY_SECRET: '', UNDERSTUDY_ADMIN_TOKEN: '' },
    flags: ['--database', database, ...PATIENT],
    config: {
      defaults: { retry: { attempts: 0 } },
      masking: { add: ['$.body.nickname'] },
      apis: [
        { name: 'GET /customers/:id', maxPerSecond: 500 },
        { name: 'POST /customers', mode: 'write' },
      ],
    },
  })
  const secretIn = (file: string) => readFileSync(join(serve.data, file), 'utf8').trim()
  const admin = adminClient(serve.admin, secretIn('admin-token'))
  await admin.declare({ name: 'GET /quotes/:id', ratio: 1 })
  await admin.change('GET /customers/:id', { maxPerSecond: 900 })
  await admin.changeGlobal({ legacyWriter: { role: 'postgres' } })
  await admin.call('PUT', '/settings/criteria', { confidence: 0.9 })
  await admin.post('/schedules', { name: 'Morning', cron: '30 8 * * mon-fri', zone: 'Asia/Seoul' })
  const { token } = await admin.post('/tokens', { name: 'auditor', role: 'viewer' })

  const env = { PORT, LIBRARY, DATABASE_URL: database, UNDERSTUDY_SECRET: secretIn('secret') }
  for (const [round, WRONG] of ['', 'fee', 'iban,email,mobile'].entries()) {
    const candidate = await startBank({ ...env, WRONG, BUILD: `build-${round}` })
    for (let id = 1; id <= [12, 40, 0][round]; id++) {
      await send(`${serve.proxy}/quotes/${id}`)
      await sleep(100)
    }
    await send(`${serve.proxy}/customers/7?mobile=5550142`)
    await send(`${serve.proxy}/status`)
    await send(`${serve.proxy}/customers`, { id: 7, full_name: 'Erika Mustermann' })
    for (const name of ['GET /customers/:id', 'GET /status', 'POST /customers']) await admin.settled(name, round + 1)
    await candidate.stop()
  }
  const findings = await admin.findings()
  for (const [place, decision] of Object.entries({
    '$.body.requestId': { state: 'ruled' },
    '$.body.build': { state: 'waived', reason: 'Each build names itself', expires: '2099-01-01' },
    '$.body.mobile': { state: 'legacy-bug', note: 'Legacy keeps an old number' },
    '$.body.email': { state: 'fixed' },
  })) {
    await admin.post(`/findings/${findings.find((each) => each.place === place)?.id}/triage`, decision)
  }
  const report = await admin.post('/reports', {})

  const paths = [
    ...['/apis', '/settings', '/findings', '/causes', '/causes?open=false', '/tokens', '/audit', '/schedules'],
    ...['/reports', `/reports/${report.id}`, '/webhook', '/pipeline'],
    ...(await admin.apis()).map(({ id }) => `/apis/${id}`),
    ...findings.map(({ id }) => `/findings/${id}`),
  ]
  const answers = Object.fromEntries(await Promise.all(paths.map(async (path) => [path, await admin.get(path)])))
  save('data-folder.json', { at: Date.now(), answers })
  await serve.stop()
  writeFileSync(join(serve.data, 'auditor-token'), token)
  const tar = execFileSync('tar', ['-c', '--sort=name', '--owner=0', '--group=0', '-C', serve.data, '.'], {
    maxBuffer: 2 ** 30,
  })
  const params = { [constants.BROTLI_PARAM_QUALITY]: 9, [constants.BROTLI_PARAM_LGWIN]: 24 }
  writeFileSync(fixture('data-folder.tar.br'), brotliCompressSync(tar, { params }))
}

/** Opens a record and all that is sealed in it, with the release's own code. */
async function decode(record: Buffer) {
  const keys = (await import(built('packages/secret/keys.js'))).deriveKeys(SECRET)
  const { openRecord } = await import(built('packages/traffic/record.js'))
  const { readTrial } = await import(built('packages/traffic/trial.js'))
  const { openPrediction } = await import(built('packages/secret/rehearsal-reply.js'))
  const batch = await openRecord(keys, record)
  for (const { exchange } of batch.exchanges) {
    if (!exchange.trial) continue
    const { sealedPrediction, ...report } = readTrial(exchange.trial)
    exchange.trial = undefined
    exchange.rehearsal = {
      ...report,
      prediction: sealedPrediction && openPrediction(keys, report.id, sealedPrediction),
    }
  }
  return plainData(batch)
}

async function makeRecords(database: string, legacy: string) {
  const candidate = await startBank({ LIBRARY, DATABASE_URL: database })
  const servers = await freshServers()
  const cluster = clusterOn(servers, { legacy, candidate: candidate.url })
  const { api: admin } = await cluster.admin(CLUSTER_CONFIG, [], { program })
  const verifier = await cluster.verifier([], { program })
  const gateway = await cluster.gateway(['--rehearse', ...PATIENT, '--record', fixture('recording.jsonl')], { program })
  while (!(await isReady(verifier.status))) await sleep(100)
  const reads = ['/customers/1', '/customers/2?mobile=5550142', '/quotes/1', '/status']
  await Promise.all(reads.map((path) => send(gateway.proxy + path)))
  await send(`${gateway.proxy}/search`, { iban: 'DE89370400440532013000', birth_date: '1984-08-12' })
  for (const path of ['/customers', '/purges']) await send(gateway.proxy + path, { id: 1 })
  for (const { name } of CLUSTER_CONFIG.apis) await admin.settled(name, name === 'GET /customers/:id' ? 2 : 1)
  await gateway.stop()

  const records: Buffer[] = []
  const subscribe = kafkaSubscribe({ ...servers.kafka, group: 'fixtures' }, recordingLog())
  const subscription = subscribe(async ({ value }) => void records.push(value))
  while (records.length === 0) await sleep(100)
  await sleep(3000)
  await subscription.close()
  save('kafka.json', {
    at: Date.now(),
    records: records.map((record) => record.toString('base64')),
    decoded: await Promise.all(records.map(decode)),
    counts: await countsByApi(admin),
  })
  await Promise.all([cluster.close(), candidate.stop()])
}

async function makeSuite() {
  const cwd = scratchFolder()
  const suite = {
    legacy: { start: 'WRONG= node "$BANK"' },
    candidate: { start: 'node "$BANK"' },
    database: { setup: 'schema.sql' },
  }
  const steps = [
    { request: 'GET /customers/1?mobile=5550142', headers: { 'x-forwarded-for': '203.0.113.70' } },
    { request: 'POST /customers', json: { id: 1, full_name: 'Erika Mustermann' } },
  ]
  mkdirSync(join(cwd, 'scenarios'))
  writeFileSync(join(cwd, 'suite.yaml'), stringify(suite))
  writeFileSync(join(cwd, 'schema.sql'), SCHEMA)
  writeFileSync(join(cwd, 'scenarios/customer.yaml'), stringify({ steps }))
  const postgres = ['--postgres', await freshDatabase()]
  await runJson(['record', ...postgres], { program, cwd, env: { BANK } })
  cpSync(cwd, fixture('suite'), { recursive: true })

  const archive = ['--archive', fixture('history')]
  const commits: string[] = []
  for (const WRONG of ['', 'iban']) {
    writeFileSync(join(cwd, 'code.txt'), WRONG)
    commits.push(commitAll(cwd))
    await runJson(['check', ...postgres, ...archive], { program, cwd, env: { BANK, WRONG } })
  }
  save('history.json', await runJson(['history', ...commits, ...archive], { program, cwd }))
}

rmSync(fixture(''), { recursive: true, force: true })
mkdirSync(fixture(''))
const database = await makeJournals()
const legacy = await startBank({ DATABASE_URL: database })
await Promise.all([makeSuite(), makeRecords(database, legacy.url).then(() => makeDataFolder(database, legacy.url))])
process.exit()
