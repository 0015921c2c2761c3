import Fastify from 'fastify'
import pg from 'pg'
import { expect, it, onTestFinished } from 'vitest'
import { gateway } from '../../packages/gateway/plugin.js'
import { clusterOn, freshServers, isReady } from '../harness/cluster.js'
import { SECRET } from '../harness/command.js'
import { placeOrder, startLedger, write } from '../harness/ledger.js'
import { inParallel } from '../harness/system.js'
import { describeWith } from '../servers/describe-with.js'

const CORRECT = { sql: placeOrder(7) }
const WRONG = { legacy: placeOrder(7), candidate: placeOrder(8) }
/** `RIVAL_WRITES=1000` makes a long run, and prints the counts. */
const RIVAL_WRITES = Number(process.env.RIVAL_WRITES ?? 40)

async function openCluster(journal: boolean) {
  const servers = await freshServers()
  const ledger = await startLedger({ journal, redis: [servers.redis.url, servers.redis.prefix] })
  const cluster = clusterOn(servers, ledger.systems)
  onTestFinished(() => Promise.all([cluster.close(), ledger.close()]))
  const apis = ['correct', 'wrong'].map((name) => ({ name: `POST /${name}`, mode: 'write' }))
  const { api: admin } = await cluster.admin({ apis, legacyWriter: { role: ledger.legacyRole } })
  const patient = ['--rehearse', '--turn-timeout', '5s', '--rehearsal-timeout', '5s']
  const [verifier, ...gateways] = await Promise.all([
    cluster.verifier(['--database', ledger.database]),
    cluster.gateway(patient),
    cluster.gateway(patient),
  ])
  await expect.poll(() => isReady(verifier.status)).toBe(true)
  return { servers, ledger, cluster, admin, proxies: gateways.map(({ proxy }) => proxy) }
}

describeWith(['kafka', 'redis', 'postgres'], 'writes through separate processes', () => {
  it.each([
    ['with', true],
    ['without', false],
  ])('take turns across two gateways, %s the journal', async (_, journal) => {
    const { ledger, admin, proxies } = await openCluster(journal)
    await inParallel(20, 2, (n) => write(`${proxies[n % 2]}/correct`, CORRECT))
    await inParallel(6, 2, (n) => write(`${proxies[n % 2]}/wrong`, WRONG))
    const [correct, wrong] = [await admin.settled('POST /correct', 20), await admin.settled('POST /wrong', 6)]
    // Without the journal any commit on the server may be a rival's, and the store and other tests share this one.
    const rivalsIn = ({ rival = 0 }) => (journal ? 0 : rival)
    const setAside = (count: number) => (count > 0 ? { inconclusive: count, rival: count } : {})
    const agreed = 20 - rivalsIn(correct)
    const agreements = journal ? { match: agreed } : { partial: agreed, 'no-journal': agreed }
    expect(correct).toEqual({ ...agreements, ...setAside(rivalsIn(correct)) })
    expect(wrong).toEqual({ mismatch: 6 - rivalsIn(wrong), ...setAside(rivalsIn(wrong)) })
    expect(agreed).toBeGreaterThan(10)
    expect([await ledger.count('orders'), await ledger.count('orders where fee = 7')]).toEqual([26, 26])
  })

  it('are rehearsed by the plugin too, but by no gateway that was not started for it', async () => {
    const { servers, ledger, cluster, admin } = await openCluster(true)
    const app = Fastify()
    onTestFinished(() => app.close())
    const { kafka, redis } = servers
    const rehearse = { candidate: ledger.candidate.url }
    await app.register(gateway, { kafka, redis: redis.url, redisPrefix: redis.prefix, secret: SECRET, rehearse })
    app.post('/correct', async ({ body }, reply) => {
      const answer = await fetch(ledger.legacy.url, { method: 'POST', body: JSON.stringify(body) })
      return reply.type('application/json').send(Buffer.from(await answer.arrayBuffer()))
    })
    const url = await app.listen({ host: '127.0.0.1', port: 0 })
    await write(`${url}/correct`, CORRECT, { headers: { 'content-type': 'application/json' } })
    expect(await admin.settled('POST /correct', 1)).toEqual({ match: 1 })
    await write(`${(await cluster.gateway()).proxy}/wrong`, WRONG)
    expect(await admin.settled('POST /wrong', 1)).toEqual({ skipped: 1, 'not-rehearsing': 1 })
  })

  it.each([
    ['with', true, RIVAL_WRITES],
    ['without', false, Math.ceil(RIVAL_WRITES / 4)],
  ])(
    'give no false verdict beside a rival that updates the same row twice a second, %s the journal',
    { timeout: 400_000 },
    async (_, journal, writes) => {
      const { ledger, admin, proxies } = await openCluster(journal)
      const rival = new pg.Pool({ connectionString: (await ledger.newRole('rival')).url, max: 1 })
      const timer = setInterval(() => rival.query('update accounts set balance = balance + 1 where id = 1'), 500)
      onTestFinished(() => {
        clearInterval(timer)
        return rival.end()
      })
      for (let n = 0; n < writes; n++) {
        await write(`${proxies[0]}/correct`, CORRECT)
        await write(`${proxies[0]}/wrong`, WRONG)
      }
      const [correct, wrong] = [
        await admin.settled('POST /correct', writes),
        await admin.settled('POST /wrong', writes),
      ]
      if (process.env.RIVAL_WRITES) console.log({ journal, correct, wrong })
      expect([correct.mismatch, wrong.match, wrong.partial]).toEqual([undefined, undefined, undefined])
      // How many are decisive depends on the machine's speed.
      if (journal) expect(Math.min(correct.match, wrong.mismatch)).toBeGreaterThan(0)
    },
  )
})
