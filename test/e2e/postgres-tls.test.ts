import { copyFileSync, mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, afterEach, beforeAll, expect, it, onTestFinished, vi } from 'vitest'
import { connectClient, openPool } from '../../packages/database/postgres/connect.js'
import { openStore } from '../../packages/store/store.js'
import { surveyStore } from '../../packages/store/survey.js'
import { runCheck } from '../../services/cli/doctor/check.js'
import { databaseCheck } from '../../services/cli/doctor/database.js'
import { openBackend } from '../../services/db-proxy/wire/backend.js'
import { psql } from '../db-proxy/rig.js'
import { scratchFolder } from '../harness/command.js'
import { selfSignedCertificate } from '../servers/certificate.js'
import { describeWith } from '../servers/describe-with.js'
import { freshDatabase, withUser } from '../servers/index.js'
import { startPostgresWithTls } from '../servers/postgres-tls.js'

const ENCRYPTED = 'SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()'
const RULES = `host all either all trust
  hostssl all secure all scram-sha-256
  hostnossl all plain all trust
  hostssl all test all cert`

describeWith(['postgres'], 'TLS to PostgreSQL', () => {
  let tls: Awaited<ReturnType<typeof startPostgresWithTls>>
  let files: Record<string, string>
  let targets: Record<string, string>
  beforeAll(async () => {
    tls = await startPostgresWithTls(RULES)
    const { url } = tls.server
    const admin = await connectClient(url)
    const roles = ['either', 'secure', 'plain', 'test'].map((role) => `CREATE ROLE ${role} LOGIN PASSWORD 'sesame';`)
    await admin.query(`${roles.join('')} GRANT CREATE ON DATABASE postgres TO secure`).finally(() => admin.end())
    const folder = scratchFolder()
    files = {
      ROOT: tls.cert,
      KEY: join(folder, 'key'),
      OTHER: join(folder, 'other'),
      EMPTY: scratchFolder(),
      HOUSE: folder,
    }
    writeFileSync(files.OTHER, selfSignedCertificate().cert)
    copyFileSync(tls.key, files.KEY)
    mkdirSync(join(folder, '.postgresql'))
    copyFileSync(tls.cert, join(folder, '.postgresql/root.crt'))
    targets = {
      either: withUser(url, 'either'),
      secure: withUser(url, 'secure:sesame'),
      mistyped: withUser(url, 'secure:barley'),
      plain: withUser(url, 'plain'),
      certified: withUser(url, 'test'),
      misnamed: withUser(url, 'either').replace('127.0.0.1', 'localhost'),
      'without TLS': await freshDatabase(),
    }
  })
  afterAll(() => tls.server.close())
  afterEach(() => vi.unstubAllEnvs())

  const filled = (text) => text.replace(/\b(ROOT|KEY|OTHER|EMPTY|HOUSE)\b/g, (name) => files[name])
  const ask = (connecting, end) =>
    connecting.then(
      async (client) => ((await client.query(ENCRYPTED).finally(() => end(client))).rows[0].ssl ? 't' : 'f'),
      (error) => error.message,
    )

  it.each([
    ['either', '', '', 't'],
    ['secure', '', '', 't'],
    ['plain', '', '', 'f'],
    ['without TLS', '', '', 'f'],
    ['without TLS', 'sslmode=prefer', '', 'f'],
    ['either', 'sslmode=disable', '', 'f'],
    ['either', 'sslmode=allow', '', 'f'],
    ['secure', 'sslmode=allow', '', 't'],
    ['either', 'application_name=a&sslmode=require&connect_timeout=9', '', 't'],
    ['either', '', 'PGSSLMODE=require', 't'],
    ['either', '', 'PGSSLMODE=disable', 'f'],
    ['either', 'sslmode=require', 'PGSSLMODE=disable', 't'],
    ['either', 'sslmode=require&sslrootcert=EMPTY/none', '', 't'],
    ['either', 'sslrootcert=OTHER', '', 'f'],
    ['misnamed', 'sslmode=require&sslrootcert=ROOT', '', 't'],
    ['misnamed', 'sslmode=verify-ca&sslrootcert=ROOT', '', 't'],
    ['either', 'sslmode=verify-full&sslrootcert=ROOT', '', 't'],
    ['either', '', 'PGSSLMODE=verify-full&PGSSLROOTCERT=ROOT', 't'],
    ['either', 'sslmode=verify-full', 'HOME=HOUSE', 't'],
    ['certified', 'sslcert=ROOT&sslkey=KEY', '', 't'],
    ['certified', '', '', /sslcert/],
    ['mistyped', '', '', /^password authentication failed[^.]*$/],
    ['secure', 'sslmode=disable', '', /only with TLS/],
    ['plain', 'sslmode=require', '', /only without TLS/],
    ['without TLS', 'sslmode=require', '', /demands TLS/],
    ['without TLS', '', 'PGSSLMODE=require', /demands TLS/],
    ['secure', 'sslrootcert=OTHER', '', /not trusted/],
    ['either', 'sslmode=require&sslrootcert=OTHER', '', /not trusted/],
    ['either', 'sslmode=verify-ca&sslrootcert=OTHER', '', /not trusted/],
    ['either', 'sslmode=verify-ca', '', /not trusted/],
    ['either', 'sslmode=verify-full', '', /not trusted/],
    ['either', 'sslmode=verify-full&sslrootcert=system', '', /not trusted/],
    ['either', 'sslmode=verify-full&sslrootcert=EMPTY/none', '', /does not exist/],
    ['misnamed', 'sslmode=verify-full&sslrootcert=ROOT', '', /by a name that is in/],
    ['either', 'sslmode=requier', '', /must be one of/],
  ])('does as psql does: %s, ?%s, %s', async (target, query, variables, expected) => {
    const url = `${targets[target]}?${filled(query)}`
    const env = { HOME: files.EMPTY, ...Object.fromEntries(new URLSearchParams(filled(variables))) }
    for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value)
    const pool = openPool(url, {})
    onTestFinished(pool.end)
    const pooled = () => ask(pool.connect(), (client) => client.release())
    const ours = [await ask(connectClient(url), (client) => client.end()), await pooled(), await pooled()]
    const theirs = await psql(url, ENCRYPTED, env)
    const works = typeof expected === 'string'
    expect([theirs.stdout.trim(), ...ours]).toEqual([
      works ? expected : '',
      ...Array(3).fill(works ? expected : expect.stringMatching(expected)),
    ])
  })

  it.each(['', '?sslmode=require', '?sslmode=%20Require'])(
    'is used by the store, the verifier and the proxy (%s)',
    async (query) => {
      const url = targets.secure + query
      const store = openStore({ url })
      onTestFinished(store.close)
      expect(await store.transaction((sql) => sql(ENCRYPTED))).toEqual([{ ssl: true }])
      expect((await surveyStore(url)).pending).toBe(0)
      expect((await runCheck(databaseCheck(url), 30_000))[0]).toMatchObject({ level: 'ok' })
      const backend = await openBackend(url)
      onTestFinished(backend.close)
      expect(await backend.run(ENCRYPTED)).toEqual([['t']])
    },
  )

  it('is named by doctor as the cause, without a word of the password', async () => {
    const results = await runCheck(databaseCheck(`${targets.secure}?sslmode=verify-full`), 30_000)
    expect(results).toEqual([{ level: 'fault', text: expect.stringMatching(/not trusted.*sslrootcert$/) }])
  })
})
