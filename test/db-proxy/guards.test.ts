import { createServer } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import Fastify from 'fastify'
import pg from 'pg'
import { describe, expect, it, onTestFinished } from 'vitest'
import { gateway } from '../../packages/gateway/plugin.js'
import { proxyTarget } from '../../packages/gateway/writes/proxy-target.js'
import { listen } from '../../packages/http/listen.js'
import { parseOrigin } from '../../packages/model/traffic/origin.js'
import { ISOLATED_PATH } from '../../packages/rehearsal/protocol/isolated.js'
import { clusterOn, freshServers, isReady } from '../harness/cluster.js'
import { SECRET, start } from '../harness/command.js'
import { startServe } from '../harness/serve.js'
import { describeWith } from '../servers/describe-with.js'
import { freePort } from '../servers/index.js'
import { MODES } from '../writes/setup.js'
import { keys, openRig } from './rig.js'

const DEBIT = 'UPDATE accounts SET balance = balance - 1 WHERE id = 1'
const request = (method, url) => ({ method, url, headers: [], body: Buffer.alloc(0) })

function poolTo(url, options = {}) {
  const pool = new pg.Pool({ connectionString: url, max: 1, idleTimeoutMillis: 0, ...options })
  pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}))
  onTestFinished(() => pool.end())
  return pool
}

/** A ledger whose reads and writes may each have a pool of their own. */
async function startLedger(reads, writes = reads, port = 0) {
  const server = createServer(async ({ method, url }, response) => {
    if (url === ISOLATED_PATH) return response.writeHead(404).end()
    ledger[method]++
    await ledger.before(method, response)
    const asked = url === '/static' ? undefined : method === 'GET' ? reads.query('SELECT 1') : writes.query(DEBIT)
    await asked?.catch(() => response.writeHead(500))
    response.end()
  })
  const ledger = { GET: 0, POST: 0, before() {}, server, url: await listen(server, { host: '127.0.0.1', port }, '') }
  onTestFinished(() => server.close().closeAllConnections())
  return ledger
}

async function rigWith(options) {
  const rig = await openRig(options)
  onTestFinished(rig.close)
  return rig
}

/** Gives a function that rehearses one write, and says in a word how it went. */
function gatewayTo(ledger, dbProxy, { reads = ['/accounts/1'], probe = undefined, alone = true } = {}) {
  const target = proxyTarget({ candidate: parseOrigin(ledger.url, ''), dbProxy, contained: true, probe }, keys, 20_000)
  onTestFinished(target.close)
  const options = { watchMs: 0, isAlone: async () => alone, reads: () => reads.map((url) => request('GET', url)) }
  return async (budgetMs = 20_000) => {
    const result = await target.rehearse(request('POST', '/debits'), { ...options, budgetMs })
    return result.reply?.outcome ?? result.reason
  }
}

const balanceIn = async ({ db }) => (await db.query('SELECT balance FROM accounts WHERE id = 1')).rows[0].balance

describeWith(['postgres'], 'the guards of an instance that its operator has contained', () => {
  it('proves the way to the proxy once, and again when the connections change', async () => {
    const rig = await rigWith()
    const ledger = await startLedger(poolTo(rig.url))
    const rehearse = gatewayTo(ledger, rig.origin, { reads: ['/static', '/accounts/1'] })
    expect(await rehearse()).toBe('rehearsed')
    ledger.GET = 0
    expect([await rehearse(), ledger.GET]).toEqual(['rehearsed', 0])
    await rig.client()
    expect([await rehearse(), ledger.GET > 0, await balanceIn(rig)]).toEqual(['rehearsed', true, '100'])
  })

  it('sends no write before a read has passed, unless it is given a probe', async () => {
    const rig = await rigWith()
    const ledger = await startLedger(poolTo(rig.url))
    expect([await gatewayTo(ledger, rig.origin, { reads: [] })(), ledger.POST]).toEqual(['unproven', 0])
    expect(await gatewayTo(ledger, rig.origin, { reads: [], probe: '/accounts/1' })()).toBe('rehearsed')
  })

  it('is not misled by others that query the proxy while a directly wired instance is slow at times', async () => {
    const rig = await rigWith()
    const ledger = await startLedger(poolTo(rig.direct))
    const other = poolTo(rig.url)
    ledger.before = () => {
      other.query('SELECT 1').catch(() => {})
      return sleep(40 * (ledger.GET % 2))
    }
    const rehearse = gatewayTo(ledger, rig.origin)
    for (let i = 0; i < 10; i++) expect([await rehearse(), ledger.POST]).toEqual(['bypass', 0])
  })

  it('refuses a directly wired process that takes over the address while the proven one lives on', async () => {
    const rig = await rigWith()
    const proven = await startLedger(poolTo(rig.url))
    const rehearse = gatewayTo(proven, rig.origin)
    expect(await rehearse()).toBe('rehearsed')
    proven.server.close().closeAllConnections()
    const successor = await startLedger(poolTo(rig.direct), undefined, Number(new URL(proven.url).port))
    await rehearse()
    expect([await rehearse(), successor.POST]).toEqual(['bypass', 0])
  })

  it('serves an instance that keeps no connection, to the gateway or to the database', async () => {
    const rig = await rigWith()
    const ledger = await startLedger(poolTo(rig.url, { maxUses: 1 }))
    ledger.before = (_, response) => response.setHeader('connection', 'close')
    const rehearse = gatewayTo(ledger, rig.origin)
    expect(await rehearse()).toBe('rehearsed')
    ledger.GET = 0
    expect([await rehearse(), await rehearse(), ledger.GET < 24]).toEqual(['rehearsed', 'rehearsed', true])
  })

  it('begins the proof at the first read, so that the first write need not wait for it', async () => {
    const rig = await rigWith()
    const ledger = await startLedger(poolTo(rig.url))
    const options = { candidate: parseOrigin(ledger.url, ''), dbProxy: rig.origin, contained: true }
    const target = proxyTarget(options, keys, 20_000)
    onTestFinished(target.close)
    target.prepare(() => [request('GET', '/accounts/1')])
    await expect.poll(() => ledger.GET).toBeGreaterThan(24)
    const limits = { budgetMs: 20_000, watchMs: 0, isAlone: async () => true, reads: () => [] }
    expect((await target.rehearse(request('POST', '/debits'), limits)).reply?.outcome).toBe('rehearsed')
  })

  it('sends no write while the proxy is away', async () => {
    const ledger = await startLedger(poolTo((await rigWith()).direct))
    const nowhere = parseOrigin(`http://127.0.0.1:${await freePort()}`, '')
    expect([await gatewayTo(ledger, nowhere)(), ledger.POST]).toEqual(['no-proxy', 0])
  })

  it('opens no rehearsal while the instance is still at one that timed out', async () => {
    const rig = await rigWith()
    const ledger = await startLedger(poolTo(rig.url))
    const rehearse = gatewayTo(ledger, rig.origin)
    await rehearse()
    let resume: () => void
    ledger.before = () => new Promise((resolve) => (resume = resolve))
    expect([await rehearse(1000), await rehearse()]).toEqual(['timeout', 'no-turn'])
    ledger.before = () => {}
    resume()
    await expect.poll(rehearse).toBe('rehearsed')
    expect(await balanceIn(rig)).toBe('100')
  })

  describe.each(MODES)('with a second pool that is wired directly, and %s', (mode) => {
    async function splitLedger() {
      const user = `instance_${Math.random().toString(36).slice(2)}`
      const rig = await rigWith({ mode, login: { user } })
      await rig.db.query(`CREATE ROLE ${user} LOGIN; GRANT ALL ON accounts TO ${user}`)
      const [reads, writes] = [rig.url, rig.direct].map((url) => poolTo(url.replace('postgres@', `${user}@`)))
      const ledger = await startLedger(reads, writes)
      return { ledger, writes, rehearse: gatewayTo(ledger, rig.origin, { alone: false }) }
    }

    it('sends no write if that pool is open', async () => {
      const { ledger, writes, rehearse } = await splitLedger()
      await writes.query('SELECT 1')
      expect([await rehearse(), ledger.POST]).toEqual(['bypass', 0])
    })

    it('reports the commit if it opens later', async () => {
      expect(await (await splitLedger()).rehearse()).toBe('committed')
    })

    it("does not take another writer's commit for the instance's", async () => {
      const rig = await rigWith({ mode })
      const ledger = await startLedger(poolTo(rig.url))
      ledger.before = (method) => method === 'POST' && rig.db.query('UPDATE accounts SET balance = 0 WHERE id = 2')
      expect(await gatewayTo(ledger, rig.origin)()).toBe('rehearsed')
    })
  })

  it('makes a bypass harmless with the roles that the docs give', async () => {
    const name = `r${Math.random().toString(36).slice(2)}`
    const rig = await rigWith({ mode: 'journal' })
    await rig.db.query(`CREATE ROLE ${name}_app; GRANT SELECT, UPDATE ON accounts TO ${name}_app;
      CREATE ROLE ${name} NOLOGIN; CREATE ROLE ${name}_proxy LOGIN IN ROLE ${name}_app, pg_read_all_stats`)
    const database = rig.direct.replace('postgres@', `${name}_proxy@`)
    const { proxy } = await start(['db-proxy', '--database', database, '--port', '0', '--login-user', name])
    const direct = rig.direct.replace('postgres@', `${name}@`)
    const proxied = poolTo(direct.replace(/:\d+\//, `:${new URL(proxy).port}/`))
    for (const writes of [proxied, poolTo(direct)]) {
      expect(await gatewayTo(await startLedger(proxied, writes), parseOrigin(proxy, ''))()).toBe('rehearsed')
    }
    expect(await balanceIn(rig)).toBe('100')
  })

  describe('in understudy serve', () => {
    async function serveWith(rig, instance) {
      const legacy = await startLedger(poolTo(rig.direct))
      const serve = await startServe({
        legacy: legacy.url,
        candidate: legacy.url,
        config: { apis: [{ name: 'GET /accounts/:id' }, { name: 'POST /debits', mode: 'write' }] },
        flags: [
          ...['--database', rig.direct, '--rehearsal-url', instance.url, '--db-proxy', rig.proxy.url],
          ...['--rehearsal-contained', '--rehearsal-timeout', '20s', '--turn-timeout', '20s'],
        ],
      })
      onTestFinished(() => serve.stop())
      await fetch(`${serve.proxy}/accounts/1`)
      let sent = 0
      async function debit() {
        await fetch(`${serve.proxy}/debits`, { method: 'POST' })
        return serve.api.settled('POST /debits', ++sent)
      }
      return { serve, debit, legacy }
    }

    it('refuses a candidate that is wired straight to the database before any write reaches it', async () => {
      const rig = await rigWith()
      const instance = await startLedger(poolTo(rig.direct))
      const { serve, debit } = await serveWith(rig, instance)
      expect([await debit(), instance.POST, await balanceIn(rig)]).toEqual([{ error: 1, bypass: 1 }, 0, '99'])
      await serve.printed(/Point its connection string at the proxy/)
    })

    it("matches a Location that names the instance's own address", async () => {
      const rig = await rigWith({ mode: 'journal' })
      const instance = await startLedger(poolTo(rig.url))
      const { debit, legacy } = await serveWith(rig, instance)
      for (const system of [legacy, instance])
        system.before = (_, response) => response.setHeader('location', `${system.url}/x`)
      expect(await debit()).toEqual({ match: 1 })
    })

    it.each(MODES)("halts when a second pool under legacy's role commits, with %s", async (mode) => {
      const rig = await rigWith({ mode })
      const instance = await startLedger(poolTo(rig.url), poolTo(rig.direct))
      const { serve, debit } = await serveWith(rig, instance)
      expect(await debit()).toEqual({ error: 1, committed: 1 })
      await serve.printed(/All rehearsals are halted/)
      await expect.poll(debit).toMatchObject({ halted: 1 })
      expect(instance.POST).toBe(1)
    })
  })
})

describeWith(['kafka', 'redis', 'postgres'], 'a rehearsal-only instance with separate roles', () => {
  it('is rehearsed by the gateway role and by the plugin', async () => {
    const [servers, rig] = await Promise.all([freshServers(), rigWith({ mode: 'journal' })])
    const [legacy, instance] = [await startLedger(poolTo(rig.direct)), await startLedger(poolTo(rig.url))]
    const cluster = clusterOn(servers, { legacy: legacy.url, candidate: legacy.url })
    onTestFinished(cluster.close)
    const { api } = await cluster.admin({ apis: [{ name: 'POST /debits', mode: 'write' }] })
    const flags = ['--rehearsal-url', instance.url, '--db-proxy', rig.proxy.url, '--rehearsal-probe', '/accounts/1']
    const [verifier, role] = await Promise.all([
      cluster.verifier(['--database', rig.direct]),
      cluster.gateway(['--rehearse', '--rehearsal-contained', ...flags, '--rehearsal-timeout', '20s']),
    ])
    await expect.poll(() => isReady(verifier.status)).toBe(true)

    const app = Fastify()
    onTestFinished(() => app.close())
    const { kafka, redis } = servers
    const rehearse = {
      url: instance.url,
      dbProxy: rig.proxy.url,
      contained: true,
      probe: '/accounts/1',
      timeoutMs: 20_000,
    }
    await app.register(gateway, { kafka, redis: redis.url, redisPrefix: redis.prefix, secret: SECRET, rehearse })
    app.post('/debits', async (_, reply) => rig.db.query(DEBIT).then(() => reply.send()))
    for (const [i, url] of [role.proxy, await app.listen({ host: '127.0.0.1', port: 0 })].entries()) {
      await fetch(`${url}/debits`, { method: 'POST' })
      expect(await api.settled('POST /debits', i + 1)).toEqual({ match: i + 1 })
    }
    expect([instance.POST, await balanceIn(rig)]).toEqual([2, '98'])
  })
})
