import { Redis } from 'ioredis'
import pg from 'pg'
import { expect, it, onTestFinished } from 'vitest'
import { kafkaSubscribe } from '../../packages/bus/kafka/subscribe.js'
import { clusterOn, freshServers } from '../harness/cluster.js'
import { startSystem } from '../harness/system.js'
import { describeWith } from '../servers/describe-with.js'
import { recordingLog } from '../servers/recording-log.js'

const SECRETS = {
  card: '4111111111111111',
  otherCard: '5555555555554444',
  email: 'holder@example.com',
  phone: '010-5550-1234',
  nationalId: '900101-1234568',
  password: 'correct-horse-battery',
  bearer: 'tok3n0fTheClient',
  session: 's3ssi0n0fTheClient',
}
const ORDINARY = 'an-ordinary-value'

describeWith(['kafka', 'redis', 'postgres'], 'secrets stay secret', () => {
  it('on Kafka, in Redis, in the store, in logs and in metrics, while the comparison sees them', async () => {
    const { card, otherCard, email, phone, nationalId, password, bearer, session } = SECRETS
    const legacy = await startSystem(() => ({ card, phone, nationalId, note: ORDINARY, [email]: 1 }))
    const candidate = await startSystem(() => ({ card: otherCard, phone, nationalId, note: ORDINARY, [email]: 2 }))
    const servers = await freshServers()
    const cluster = clusterOn(servers, { legacy: legacy.url, candidate: candidate.url })
    const redis = new Redis(servers.redis.url)
    const store = new pg.Client(servers.store)
    const records: Buffer[] = []
    const eavesdropper = kafkaSubscribe(
      { ...servers.kafka, group: `${servers.kafka.group}-2` },
      recordingLog(),
    )(async ({ value }) => {
      records.push(value)
    })
    onTestFinished(() =>
      Promise.all([
        cluster.close(),
        eavesdropper.close(),
        redis.quit(),
        store.end(),
        legacy.close(),
        candidate.close(),
      ]),
    )
    const admin = await cluster.admin({
      apis: [{ name: 'POST /users/:email', mode: 'read', retry: { delayMs: 60_000 } }],
    })
    const [verifier, gateway] = await Promise.all([cluster.verifier(), cluster.gateway(), store.connect()])

    await fetch(`${gateway.proxy}/users/${encodeURIComponent(email)}?access_token=${bearer}&q=${ORDINARY}`, {
      method: 'POST',
      headers: {
        authorization: `Bearer ${bearer}`,
        cookie: `JSESSIONID=${session}`,
        'content-type': 'application/json',
      },
      body: JSON.stringify({ password }),
    })
    await fetch(`${gateway.proxy}/cards/${card}/${email}/${phone}/${ORDINARY}`)
    expect(await admin.api.settled('POST /users/:email', 1)).toEqual({ mismatch: 1 })
    expect(await admin.api.settled(`GET /cards/:id/:id/:id/${ORDINARY}`, 1)).toMatchObject({ skipped: 1 })
    expect(await admin.api.findings()).toHaveLength(2)

    const redisKeys = () => redis.keys(`*${servers.redis.prefix}*`)
    await expect.poll(async () => (await redisKeys()).join()).toContain('delayed')
    await expect.poll(() => records.length).toBeGreaterThan(0)
    const contents = { string: ['get'], hash: ['hgetall'], stream: ['xrange', '-', '+'], zset: ['zrange', 0, -1] }
    const inRedis = await Promise.all(
      (await redisKeys()).map(async (key) => {
        const [command = 'dump', ...args] = contents[await redis.type(key)] ?? []
        return redis.call(command, key, ...args)
      }),
    )
    const metrics = await Promise.all(
      [admin.admin, verifier.status, gateway.status].map(async (url) => (await fetch(`${url}/metrics`)).text()),
    )
    const kept = (await store.query(`select schema_to_xml('understudy', true, false, '')::text as dump`)).rows[0].dump
    const unreadable = [
      Buffer.concat(records).toString('latin1'),
      JSON.stringify(inRedis),
      cluster.logs(),
      ...metrics,
    ].join('\n')

    expect(kept).toContain(ORDINARY)
    expect(unreadable).not.toContain(ORDINARY)
    for (const secret of [...Object.values(SECRETS), encodeURIComponent(email)])
      expect(kept + unreadable).not.toContain(secret)
  })
})
