import { randomBytes } from 'node:crypto'
import { Pool } from 'undici'
import { expect, it, onTestFinished } from 'vitest'
import { metric } from '../harness/cluster.js'
import { start } from '../harness/command.js'
import { inParallel, startSystem } from '../harness/system.js'
import { freePort } from '../servers/index.js'

it('clients never notice that Kafka and Redis are away from the start', async () => {
  const bytes = randomBytes(20_000)
  const legacy = await startSystem((_, res) => res.end(bytes))
  const away = `127.0.0.1:${await freePort()}`
  const servers = ['--kafka', away, '--redis', `redis://${away}`]
  const gateway = await start(['gateway', '--legacy', legacy.url, ...servers, '--port', '0', '--status-port', '0'])
  const pool = new Pool(gateway.proxy)
  onTestFinished(() => Promise.all([pool.close(), legacy.close()]))

  await inParallel(500, 8, async () => {
    const { body } = await pool.request({ method: 'GET', path: '/a' })
    expect(bytes.equals(Buffer.from(await body.arrayBuffer()))).toBe(true)
  })
  expect(await metric(gateway.status, 'understudy_gateway_requests_total{fate="no-settings"}')).toBe(500)
  expect((await fetch(`${gateway.status}/readyz`)).status).toBe(200)
  expect(await gateway.stop()).toBe(0)
})
