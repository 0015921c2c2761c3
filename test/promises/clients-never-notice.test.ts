import { randomBytes } from 'node:crypto'
import { Pool } from 'undici'
import { expect, it, onTestFinished } from 'vitest'
import { redisCoordination } from '../../packages/coordination/redis/coordination.js'
import { configSchema } from '../../packages/model/settings/settings.js'
import { SETTINGS_TOPIC, snapshotOf } from '../../packages/model/settings/snapshot.js'
import { keys } from '../harness/captures.js'
import { metric } from '../harness/cluster.js'
import { start } from '../harness/command.js'
import { inParallel, startSystem } from '../harness/system.js'
import { describeWith } from '../servers/describe-with.js'
import { freePort, startRedis } from '../servers/index.js'
import { recordingLog } from '../servers/recording-log.js'

// Equal bodies would compress so well that the buffer might never fill.
const BYTES = randomBytes(2000 * 10_000)
const bodyOf = (n: number) => BYTES.subarray(n * 10_000, (n + 1) * 10_000)

/** A gateway whose Kafka is away. */
async function startGateway(redis: string, flags: string[] = []) {
  const legacy = await startSystem(({ url }, res) => res.end(bodyOf(Number(url.split('=')[1]))))
  const servers = ['--kafka', `127.0.0.1:${await freePort()}`, '--redis', redis]
  const gateway = await start([
    'gateway',
    '--legacy',
    legacy.url,
    ...servers,
    '--port',
    '0',
    '--status-port',
    '0',
    ...flags,
  ])
  const pool = new Pool(gateway.proxy)
  onTestFinished(() => Promise.all([pool.close(), legacy.close()]))
  return {
    ...gateway,
    legacy,
    counted: (fate: string) => metric(gateway.status, `understudy_gateway_requests_total{fate="${fate}"}`),
    expectLegacysBytes: (requests: number) =>
      inParallel(requests, 8, async (n) => {
        const { statusCode, body } = await pool.request({ method: 'GET', path: `/a?n=${n}` })
        expect([statusCode, bodyOf(n).equals(Buffer.from(await body.arrayBuffer()))]).toEqual([200, true])
      }),
  }
}

it('clients never notice that Kafka and Redis are away from the start', async () => {
  const gateway = await startGateway(`redis://127.0.0.1:${await freePort()}`)
  await gateway.expectLegacysBytes(500)
  expect(await gateway.counted('no-settings')).toBe(500)
  expect((await fetch(`${gateway.status}/readyz`)).status).toBe(200)
  expect(await gateway.stop()).toBe(0)
})

describeWith(['redis'], 'clients never notice', () => {
  it('that their exchanges are captured, with Kafka and Redis away, until the buffer is full', async () => {
    const redis = await startRedis()
    onTestFinished(redis.close)
    const admin = redisCoordination({ url: redis.url }, keys, recordingLog())
    const config = configSchema.parse({ apis: [{ name: 'GET /a', maxPerSecond: 1_000_000 }] })
    await admin.broadcast(SETTINGS_TOPIC, snapshotOf(config, false)).finally(admin.close)
    const gateway = await startGateway(redis.url, ['--buffer-limit', '4'])
    await expect.poll(() => gateway.expectLegacysBytes(1).then(() => gateway.counted('captured'))).toBeGreaterThan(0)
    await redis.kill()

    const [asked, capturedBefore] = [gateway.legacy.seen.length, await gateway.counted('captured')]
    await gateway.expectLegacysBytes(2000)
    expect(gateway.legacy.seen.length - asked).toBe(2000)
    const [captured, dropped] = [await gateway.counted('captured'), await gateway.counted('overload')]
    expect(captured - capturedBefore).toBeGreaterThan(100)
    expect(dropped).toBeGreaterThan(0)
    expect(captured + dropped + (await gateway.counted('no-settings'))).toBe(asked + 2000)
    expect((await fetch(`${gateway.status}/readyz`)).status).toBe(200)
    expect(await gateway.stop()).toBe(0)
  })
})
