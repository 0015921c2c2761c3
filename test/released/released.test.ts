import { execFileSync } from 'node:child_process'
import { cpSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { brotliDecompressSync } from 'node:zlib'
import pg from 'pg'
import { describe, expect, it, onTestFinished } from 'vitest'
import { kafkaPublisher } from '../../packages/bus/kafka/publisher.js'
import { openRecord } from '../../packages/bus/wire/record.js'
import { openPrediction } from '../../packages/rehearsal/protocol/reply.js'
import { readRehearsalReport } from '../../packages/rehearsal/protocol/report.js'
import { adminClient } from '../harness/admin-client.js'
import { keys } from '../harness/captures.js'
import { clusterOn, freshServers } from '../harness/cluster.js'
import { ROOT, run, scratchFolder } from '../harness/command.js'
import { startServe, writeConfig } from '../harness/serve.js'
import { describeWith } from '../servers/describe-with.js'
import { freshDatabase, freshMysqlDatabase } from '../servers/index.js'
import { recordingLog } from '../servers/recording-log.js'
import {
  BANK,
  CLUSTER_CONFIG,
  clockAt,
  commitAll,
  countsByApi,
  fixture,
  PERSONAL_FIELDS,
  plainData,
  runJson,
  startBank,
} from './setup.js'

const WRONG = PERSONAL_FIELDS.join()
const IN_CLEAR = /Muster|Example Street|1102345678|DE8937|1984-08|203\.0\.113|555014|5f4dcc3b/
const readJson = (name: string) => JSON.parse(readFileSync(fixture(name), 'utf8'))
const placesIn = ({ apis }) => apis.flatMap(({ findings }) => findings.map(({ place }) => place)).sort()

async function bank(env = {}) {
  const running = await startBank(env)
  onTestFinished(() => running.stop())
  return running.url
}

it('serve opens a released data folder, and its admin API gives back all that the release gave', async () => {
  const { at, answers } = readJson('data-folder.json')
  const data = scratchFolder()
  execFileSync('tar', ['-x', '-C', data], { input: brotliDecompressSync(readFileSync(fixture('data-folder.tar.br'))) })
  const system = await bank()
  const env = { ...clockAt(at), UNDERSTUDY_SECRET: '', UNDERSTUDY_ADMIN_TOKEN: '' }
  const serve = await startServe({ legacy: system, candidate: system, data, env })
  onTestFinished(() => serve.stop())
  const clientWith = (file: string) => adminClient(serve.admin, readFileSync(join(data, file), 'utf8').trim())

  const admin = clientWith('admin-token')
  for (const [path, answer] of Object.entries(answers)) expect.soft(await admin.get(path), path).toMatchObject(answer)
  // This pattern is read from the stored samples of matches.
  expect(JSON.stringify(await admin.get('/causes'))).toContain('only when currency=USD')
  expect(await clientWith('auditor-token').get('/session')).toMatchObject({ name: 'auditor', role: 'viewer' })

  await fetch(`${serve.proxy}/customers/8`)
  expect(await admin.settled('GET /customers/:id', 4)).toMatchObject({ match: 3, mismatch: 1 })
})

describe('released Kafka records', () => {
  const { at, records, decoded, counts } = readJson('kafka.json')
  const values: Buffer[] = records.map((record: string) => Buffer.from(record, 'base64'))

  /** Gives a record in the shape in which the release's code decoded it. */
  async function decode(value: Buffer) {
    const batch = await openRecord(keys, value)
    for (const { exchange } of batch.exchanges) {
      if (!exchange.rehearsal) continue
      const report = readRehearsalReport(exchange.rehearsal)
      const prediction = report.sealedPrediction && openPrediction(keys, report.id, report.sealedPrediction)
      exchange.rehearsal = { ...report, prediction: prediction && { ...prediction, footing: prediction.position } }
    }
    return plainData(batch)
  }

  it('decode whole: reads, skips, a cut-over read, a failed rehearsal, and a completed one', async () => {
    const batches = await Promise.all(values.map(decode))
    expect(batches).toMatchObject(decoded)
    expect(batches.flatMap(({ skips }) => skips)).toEqual([{ api: 'GET /status', reason: 'off', count: 1 }])
    const exchanges = batches.flatMap((batch) => batch.exchanges.map(({ api, exchange }) => [api, exchange]))
    expect(Object.fromEntries(exchanges)).toMatchObject({
      'GET /customers/:id': { response: { status: 200 } },
      'GET /quotes/:id': { byCandidate: true },
      'POST /purges': { rehearsal: { reason: expect.any(String) } },
      'POST /customers': { rehearsal: { prediction: { changes: [{ after: { full_name: 'Erika Mustermann' } }] } } },
    })
  })

  describeWith(['kafka', 'redis', 'postgres'], 'in a topic', () => {
    it('get the verdicts that the released verifier gave them', async () => {
      const [servers, system] = await Promise.all([freshServers(), bank()])
      const cluster = clusterOn(servers, { legacy: system, candidate: system })
      const publisher = kafkaPublisher(servers.kafka, recordingLog())
      onTestFinished(() => Promise.all([cluster.close(), publisher.close()]))
      const { api: admin } = await cluster.admin(CLUSTER_CONFIG)
      for (const value of values) await publisher.publish({ key: 'gateway', value })
      await cluster.verifier(['--max-age', '1h'], { env: clockAt(at) })
      await expect.poll(() => countsByApi(admin)).toMatchObject(counts)
      expect(await admin.get('/pipeline')).toMatchObject({ missingBatches: 0, unreadable: [] })
    }, 180_000)
  })
})

describe('a released recording', () => {
  const replay = async (env = {}) =>
    runJson([
      'replay',
      fixture('recording.jsonl'),
      '--config',
      writeConfig(CLUSTER_CONFIG),
      '--candidate',
      await bank(env),
    ])

  it('passes a right candidate', async () => {
    expect(await replay()).toMatchObject({ code: 0, counts: { match: 4, inconclusive: 0 } })
  })

  it('fails a wrong one at every field, masked or not', async () => {
    const replayed = await replay({ WRONG })
    expect(replayed).toMatchObject({ code: 1, counts: { match: 0, mismatch: 4 } })
    expect([...new Set(placesIn(replayed))]).toEqual(PERSONAL_FIELDS.map((name) => `$.body.${name}`))
    expect(JSON.stringify(replayed)).not.toMatch(IN_CLEAR)
  })
})

describe('a released suite', () => {
  function copyOfSuite() {
    const cwd = scratchFolder()
    cpSync(fixture('suite'), cwd, { recursive: true })
    cpSync(fixture('history'), join(cwd, '.understudy/history'), { recursive: true })
    return cwd
  }
  const history = readJson('history.json')

  it('has an archive that gives the history which the release gave', async () => {
    expect(history.changes.length).toBeGreaterThan(0)
    expect(await runJson(['history', history.from, history.to], { cwd: copyOfSuite() })).toMatchObject(history)
  })

  describeWith(['postgres'], 'on a database', () => {
    const check = async (cwd: string, env = {}) =>
      runJson(['check', '--postgres', await freshDatabase()], { cwd, env: { BANK, ...env } })

    it('passes a right candidate, whose behaviour the archive shows as preserved', async () => {
      const cwd = copyOfSuite()
      commitAll(cwd)
      expect(await check(cwd)).toMatchObject({ code: 0, scenarios: [{ outcome: 'preserved' }] })
      expect(await runJson(['history', history.from], { cwd })).toMatchObject({ code: 0, changes: [] })
    })

    it('fails a wrong one at every field of the body and of the row, masked or not', async () => {
      const checked = await check(copyOfSuite(), { WRONG })
      expect(checked).toMatchObject({ code: 1, scenarios: [{ outcome: 'changed' }] })
      const places = ['$.body', '$.rows.customers[*]'].flatMap((at) => PERSONAL_FIELDS.map((name) => `${at}.${name}`))
      expect(placesIn(checked)).toEqual(places)
      expect(
        JSON.stringify(
          checked.apis.map(({ findings }) =>
            findings.map(({ examples }) => examples.map(({ request, differences }) => [request, differences])),
          ),
        ),
      ).not.toMatch(IN_CLEAR)
    })

    it('is recorded anew without the personal data, and then still judges', async () => {
      const cwd = copyOfSuite()
      await run(['record', '--postgres', await freshDatabase()], { cwd, env: { BANK } })
      expect(readFileSync(join(cwd, 'baselines/customer.yaml'), 'utf8').replace(/step: .*/g, '')).not.toMatch(IN_CLEAR)
      expect(placesIn(await check(cwd, { WRONG: 'iban' }))).toEqual(['$.body.iban', '$.rows.customers[*].iban'])
    })
  })
})

const RESTORE_JOURNAL = {
  async postgres(dump: string) {
    const url = await freshDatabase()
    const client = new pg.Client(url)
    await client.connect()
    await client.query(dump).finally(() => client.end())
    return url
  },
  async mariadb(dump: string) {
    const url = await freshMysqlDatabase()
    const { hostname, port, pathname } = new URL(url)
    execFileSync('mariadb', ['--no-defaults', '-uroot', `-h${hostname}`, `-P${port}`, pathname.slice(1)], {
      input: dump,
    })
    return url
  },
}
const releasedJournal = (server: string) =>
  RESTORE_JOURNAL[server](readFileSync(fixture(`journal.${server}.sql`), 'utf8'))

for (const server of ['postgres', 'mariadb'] as const) {
  describeWith([server], `a released journal in ${server}`, () => {
    it('counts as installed and complete', async () => {
      const status = await run(['journal', 'status', '--database', await releasedJournal(server)])
      expect(status).toMatchObject({ code: 0, stdout: expect.stringContaining('covers all 1 tables') })
    })

    if (server !== 'postgres') return
    it('lets a right write match', async () => {
      const DATABASE_URL = await releasedJournal(server)
      const LIBRARY = join(ROOT, 'dist/packages/write-verifier/index.js')
      const [legacy, candidate] = await Promise.all([bank({ DATABASE_URL }), bank({ DATABASE_URL, LIBRARY })])
      const flags = ['--database', DATABASE_URL, '--rehearsal-timeout', '20s']
      const serve = await startServe({ legacy, candidate, flags, config: CLUSTER_CONFIG })
      onTestFinished(() => serve.stop())
      await fetch(`${serve.proxy}/customers`, { method: 'POST', body: '{"id":1}' })
      expect(await serve.api.settled('POST /customers', 1)).toEqual({ match: 1 })
    }, 120_000)
  })
}
