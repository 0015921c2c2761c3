import { chmodSync, mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { clusterOn } from '../harness/cluster.js'
import { scratchFolder } from '../harness/command.js'
import { startKafka, startNginx, startPostgres, startRedis } from '../servers/index.js'
import { type BodyKind, bodyOf, RULES } from './bodies.js'
import { pin } from './measure.js'

export const pathsOf = ({ key, format, variants }: BodyKind) =>
  Array.from({ length: variants }, (_, n) => `/${key}/${n}.${format}`)

/** Real servers, nginx as both systems, and the admin service, all on core 1. Both systems serve the same bytes. */
export async function setStage(kinds: BodyKind[]) {
  const root = scratchFolder()
  chmodSync(root, 0o755)
  for (const kind of kinds) {
    mkdirSync(join(root, kind.key))
    for (const [n, path] of pathsOf(kind).entries()) writeFileSync(join(root, path), bodyOf(kind, n))
  }
  const system = () =>
    startNginx({
      root,
      http: 'keepalive_requests 100000000; open_file_cache max=900; etag off;',
      server: 'location ~ -gzip/ { add_header Content-Encoding gzip; } location = /count { stub_status; }',
    })
  const all = await Promise.all([startKafka({ optimize: true }), startRedis(), startPostgres(), system(), system()])
  const [kafka, redis, postgres, legacy, candidate] = all
  const servers = {
    kafka: { brokers: kafka.brokers, topic: 'bench', group: 'bench' },
    redis: { url: redis.url, prefix: 'bench' },
    store: postgres.url,
  }
  const cluster = clusterOn(servers, { legacy: legacy.url, candidate: candidate.url })
  const apis = kinds.map(({ key }) => ({ name: `GET /${key}/:n` }))
  const { api: admin, child } = await cluster.admin({ defaults: { maxPerSecond: 1_000_000 }, rules: RULES, apis })
  await pin(1, process.pid, child.pid, ...all.map(({ pid }) => pid))
  return {
    root,
    servers,
    cluster,
    legacy,
    candidate,
    admin,
    /** The verdicts of one kind, over all APIs. */
    counted: async (verdict: string) => (await admin.apis()).reduce((sum, { counts }) => sum + counts[verdict], 0),
    async close() {
      await cluster.close()
      await Promise.all(all.map((server) => server.close()))
    },
  }
}
export type Stage = Awaited<ReturnType<typeof setStage>>

/** How many requests an nginx of the stage has had. */
export async function requestsTo({ url }: { url: string }) {
  return Number(/\d+ \d+ (\d+)/.exec(await (await fetch(`${url}/count`)).text())?.[1])
}
