import { once } from 'node:events'
import { connect } from 'node:net'
import { expect, it, onTestFinished } from 'vitest'
import { proxyControl } from '../../packages/gateway/writes/proxy-control.js'
import { CONTROL_PATH, sealCommand } from '../../packages/rehearsal/protocol/proxy-command.js'
import { deriveKeys } from '../../packages/secret/keys.js'
import { run, start } from '../harness/command.js'
import { describeWith } from '../servers/describe-with.js'
import { freePort, freshDatabase } from '../servers/index.js'
import { startPostgresWithTls } from '../servers/postgres-tls.js'
import { connect as connectSql } from '../writes/setup.js'
import { keys, openRig, psql } from './rig.js'

const as = (url, login) => url.replace('postgres@', `${login}@`)

async function rigWith(options) {
  const rig = await openRig(options)
  onTestFinished(rig.close)
  return rig
}

describeWith(['postgres'], 'logging in to the database proxy', () => {
  it('takes the right user, password and database, and no other', async () => {
    const { url } = await rigWith({ login: { user: 'understudy_instance', password: 'pässwörd' } })
    const tried = async (target) => Object.values(await psql(target, 'SELECT 42')).join()
    expect(await tried(as(url, 'understudy_instance:p%C3%A4ssw%C3%B6rd'))).toContain('42')
    expect(await tried(as(url, 'understudy_instance:wrong'))).toContain('password authentication failed')
    expect(await tried(as(url, 'postgres:p%C3%A4ssw%C3%B6rd'))).toContain('password authentication failed')
    expect(await tried(`${as(url, 'understudy_instance:p%C3%A4ssw%C3%B6rd')}x`)).toContain('serves only the database')
  })

  it('refuses an encoding that it would garble, and a setting that the server refuses', async () => {
    const { url } = await rigWith({})
    expect((await psql(url, '', { PGCLIENTENCODING: 'LATIN1' })).stderr).toContain('only the client encoding UTF8')
    expect((await psql(url, '', { PGTZ: 'Nowhere/Town' })).stderr).toContain('invalid value for parameter "TimeZone"')
  })

  it('speaks TLS and SCRAM on both sides, and cancels through them', async () => {
    const { server, cert, key } = await startPostgresWithTls('hostssl all app all scram-sha-256')
    onTestFinished(() => server.close())
    const admin = await connectSql(server.url)
    await admin.query("CREATE ROLE app LOGIN PASSWORD 'sesame'")

    const database = `${as(server.url, 'app:sesame')}?sslmode=verify-full&sslrootcert=${cert}`
    const { proxy } = await start([
      'db-proxy',
      '--database',
      database,
      '--port',
      '0',
      '--tls-cert',
      cert,
      '--tls-key',
      key,
    ])
    const through = database.replace(`:${server.port}/`, `:${new URL(proxy).port}/`)
    const encrypted = 'SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()'
    expect(await psql(through, encrypted)).toMatchObject({ stdout: 't\n' })
    expect((await psql(through.replace('verify-full', 'disable'), '')).stderr).toContain('the proxy requires TLS')

    const client = await connectSql(`${through}&sslnegotiation=direct`)
    const sleeping = client.query('SELECT pg_sleep(30)').catch(({ code }) => code)
    await expect
      .poll(async () => (await admin.query("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'")).rowCount)
      .toBe(1)
    const request = Buffer.from(new Int32Array([client.secretKey, client.processID, 80877102, 16]).buffer).reverse()
    await once(
      connect(Number(new URL(proxy).port), '127.0.0.1')
        .end(request)
        .resume(),
      'close',
    )
    expect(await sleeping).toBe('57014')
    await Promise.all([client.end(), admin.end()])
  })

  it('starts with a database and nothing else, and is then read-only', async () => {
    const database = await freshDatabase()
    const env = { UNDERSTUDY_SECRET: undefined, UNDERSTUDY_PORT: '0' }
    const { proxy, stop } = await start(['db-proxy', '--database', database], { env })
    const { stdout, stderr } = await psql(
      database.replace(/:\d+\//, `:${new URL(proxy).port}/`),
      'SELECT 1; CREATE TABLE t ();',
    )
    expect([stdout, stderr]).toEqual(['1\n', expect.stringContaining('the proxy is read-only')])
    expect(await stop()).toBe(0)
  })

  it('says so when the database is away', async () => {
    const database = `postgres://postgres@127.0.0.1:${await freePort()}/none`
    const { proxy } = await start(['db-proxy', '--database', database, '--port', '0'])
    const { stderr } = await psql(database.replace(/:\d+\//, `:${new URL(proxy).port}/`), '')
    expect(stderr).toContain('the proxy cannot reach the database (ECONNREFUSED)')
  })

  it.each([
    [['--database', 'mysql://root@127.0.0.1/x'], '--database must be a URL such as postgres://'],
    [['--host', '0.0.0.0'], 'Set UNDERSTUDY_LOGIN_PASSWORD'],
    [['--outbound-allow', 'https://pay.example/'], '--outbound-allow must be hosts'],
    [['--outbound-answers', '{"pay.example":{"status":42}}'], 'status must be at least 200'],
    [['--outbound-answers', '{"pay.example":{"headers":{"a b":"c"}}}'], 'headers must be valid HTTP headers'],
  ])('refuses to start with %j', async (args, message) => {
    const { code, stderr } = await run(['db-proxy', '--database', await freshDatabase(), '--port', '0', ...args])
    expect([code, stderr]).toEqual([2, expect.stringContaining(message)])
  })

  it('takes a command only with its secret, only once, and for one reservation at a time', async () => {
    const { origin, control } = await rigWith({})
    const stranger = proxyControl(origin, deriveKeys('the secret of another installation'), 5000)
    expect(await stranger.send('hold', { turn: 'a', ms: 1 })).toMatchObject([{ reason: 'wrong-secret' }])
    await stranger.close()

    const { body } = sealCommand(keys, 'hold', { turn: 'a', ms: 5000 })
    const send = async () => (await fetch(origin.origin + CONTROL_PATH, { method: 'POST', body })).status
    expect([await send(), await send()]).toEqual([200, 403])
    expect((await control.send('open', { turn: 'b', budgetMs: 1000, watchMs: 0 }))[0]).toEqual({ outcome: 'busy' })
  })
})
