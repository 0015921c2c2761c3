import { randomUUID } from 'node:crypto'
import { chmodSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { clusterOn } from '../harness/cluster.js'
import { scratchFolder } from '../harness/command.js'
import { startKafka, startNginx, startPostgres, startRedis } from '../servers/index.js'
import { pin } from './measure.js'

const RULES = [
  { at: '$.body.requestId', as: 'uuid' },
  { at: '$.body.asOf', as: 'timestamp' },
]

/** About 2 kB, with an id and a time that differ at every call. */
function account() {
  const holdings = Array.from({ length: 20 }, (_, n) => ({
    symbol: `S${(n * 7919) % 10_000}`,
    name: `Instrument number ${n}`,
    quantity: (n * 31) % 997,
    price: 100.25 + n * 13.5,
    settled: n % 3 > 0,
  }))
  return JSON.stringify({ requestId: randomUUID(), asOf: new Date().toISOString(), holdings })
}

/** Real servers, nginx as both systems, and the admin service, all on core 1. */
export async function setStage() {
  const equal = account()
  const serveFiles = () => {
    const root = scratchFolder()
    chmodSync(root, 0o755)
    writeFileSync(join(root, 'equal.json'), equal)
    writeFileSync(join(root, 'ruled.json'), account())
    return startNginx({ root, http: 'keepalive_requests 100000000; open_file_cache max=16;' })
  }
  const all = await Promise.all([
    startKafka({ optimize: true }),
    startRedis(),
    startPostgres(),
    serveFiles(),
    serveFiles(),
  ])
  const [kafka, redis, postgres, legacy, candidate] = all
  const cluster = clusterOn(
    {
      kafka: { brokers: kafka.brokers, topic: 'bench', group: 'bench' },
      redis: { url: redis.url, prefix: 'bench' },
      store: postgres.url,
    },
    { legacy: legacy.url, candidate: candidate.url },
  )
  const apis = [{ name: 'GET /equal.json' }, { name: 'GET /ruled.json', rules: RULES }]
  const admin = await cluster.admin({ defaults: { maxPerSecond: 1_000_000 }, apis })
  await pin(1, process.pid, admin.child.pid, ...all.map(({ pid }) => pid))
  return {
    cluster,
    legacy,
    admin: admin.api,
    async close() {
      await cluster.close()
      await Promise.all(all.map((server) => server.close()))
    },
  }
}
