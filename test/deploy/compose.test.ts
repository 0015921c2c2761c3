import { afterAll, beforeAll, expect, it, vi } from 'vitest'
import { type AdminClient, adminClient } from '../harness/admin-client.js'
import { freshServers, isReady } from '../harness/cluster.js'
import { launch, ROOT, SECRET, start, TOKEN } from '../harness/command.js'
import { describeWith } from '../servers/describe-with.js'
import { freshDatabase } from '../servers/index.js'
import { alerts, compose, panelQueries, read } from './files.js'

describeWith(['kafka', 'redis', 'postgres'], "docker-compose.yml's own services, run as plain processes", () => {
  const running = []
  let statusUrls: string[]
  let admin: AdminClient

  beforeAll(async () => {
    const { kafka, redis, store } = await freshServers()
    const addresses = { 'kafka:9092': kafka.brokers.join(), 'redis:6379': redis.url, 'store:5432': store }
    addresses['ledger:5432'] = await freshDatabase()
    const given = { UNDERSTUDY_SECRET: SECRET, UNDERSTUDY_ADMIN_TOKEN: TOKEN, UNDERSTUDY_OTHER_SECRET: '' }

    /** A service's command and variables, with each address in the Compose network replaced by the real one. */
    function service(name: string) {
      const { command, entrypoint, environment } = compose.services[name]
      const own = Object.entries(environment).map(([key, value]) => [
        key,
        given[key] ?? addresses[/\w+:\d+(?=\/|$)/.exec(value)?.[0]] ?? value,
      ])
      const env = {
        ...{ UNDERSTUDY_SECRET: undefined, UNDERSTUDY_ADMIN_TOKEN: undefined, UNDERSTUDY_HOST: '127.0.0.1' },
        ...Object.fromEntries(own),
        ...{ UNDERSTUDY_KAFKA_TOPIC: kafka.topic, UNDERSTUDY_KAFKA_GROUP: kafka.group },
        ...{ UNDERSTUDY_PORT: '0', UNDERSTUDY_ADMIN_PORT: '0', UNDERSTUDY_STATUS_PORT: '0', DEMO_PORT: '0' },
        UNDERSTUDY_REDIS_PREFIX: redis.prefix,
      }
      return [command, { env, cwd: ROOT, program: entrypoint && [process.execPath, entrypoint.at(-1)] }] as const
    }

    for (const name of ['legacy', 'candidate', 'rehearsing']) {
      running.push(launch(...service(name)))
      addresses[`${name}:3000`] = (await running.at(-1).printed(/Listening on (\S+)\n/))[1]
    }
    const roles = await Promise.all(['admin', 'verifier', 'gateway'].map((name) => start(...service(name))))
    running.push(...roles)
    statusUrls = roles.map((role) => role.status ?? role.admin)
    for (const url of statusUrls) await vi.waitUntil(() => isReady(url), { timeout: 60_000 })
    addresses['gateway:8080'] = roles[2].proxy
    running.push(launch(...service('traffic')))
    admin = adminClient(roles[0].admin)
  })
  afterAll(() => Promise.all(running.map(({ stop }) => stop('SIGKILL'))))

  it("verify each of the demo's APIs, its writes included", async () => {
    const unverified = async () =>
      (await admin.apis()).filter(({ counts }) => counts.match + counts.mismatch + counts.partial === 0)
    await expect.poll(unverified, { timeout: 50_000, interval: 200 }).toEqual([])
    expect((await admin.api('POST /deposits')).counts.error).toBe(0)
    expect(await admin.findings()).toContainEqual(expect.objectContaining({ place: '$.body.exchangeRef' }))
  })

  it('give every metric that the alerts, the dashboard and the docs name', async () => {
    const texts = await Promise.all(statusUrls.map(async (url) => (await fetch(`${url}/metrics`)).text()))
    const given = new Set(texts.join('').match(/^\w+|(?<=^# TYPE )\w+/gm))
    const naming = [...alerts.map(({ expr }) => expr), ...panelQueries, read('docs/reference/metrics.md')].join(' ')
    const named = naming.match(/\b(understudy|process)_[a-z_]+/g)
    expect(named.length).toBeGreaterThan(30)
    expect(named.filter((name) => !given.has(name))).toEqual([])
  })
})
