import { freshDatabase, freshKafka, freshRedis } from '../servers/index.js'
import { adminClient } from './admin-client.js'
import { type RunOptions, start } from './command.js'
import { writeConfig } from './serve.js'

export async function freshServers() {
  const [kafka, redis, store] = await Promise.all([freshKafka(), freshRedis(), freshDatabase()])
  return { kafka, redis, store }
}
export type Servers = Awaited<ReturnType<typeof freshServers>>

/** Starts the roles of one installation, each as a process of its own. */
export function clusterOn({ kafka, redis, store }: Servers, systems: { legacy: string; candidate: string }) {
  const shared = {
    UNDERSTUDY_KAFKA: kafka.brokers.join(','),
    UNDERSTUDY_KAFKA_TOPIC: kafka.topic,
    UNDERSTUDY_KAFKA_GROUP: kafka.group,
    UNDERSTUDY_REDIS: redis.url,
    UNDERSTUDY_REDIS_PREFIX: redis.prefix,
    UNDERSTUDY_STORE: store,
    UNDERSTUDY_LEGACY: systems.legacy,
    UNDERSTUDY_CANDIDATE: systems.candidate,
    UNDERSTUDY_PORT: '0',
    UNDERSTUDY_ADMIN_PORT: '0',
    UNDERSTUDY_STATUS_PORT: '0',
  }
  const started: Awaited<ReturnType<typeof start>>[] = []
  async function role(name: string, flags: string[] = [], options: RunOptions = {}) {
    const running = await start([name, ...flags], { ...options, env: { ...shared, ...options.env } })
    started.push(running)
    return running
  }
  return {
    gateway: (flags?: string[], options?: RunOptions) => role('gateway', flags, options),
    verifier: (flags?: string[], options?: RunOptions) => role('verifier', flags, options),
    async admin(config?: object, flags: string[] = [], options?: RunOptions) {
      const configFile = config && writeConfig(config)
      const running = await role('admin', [...(configFile ? ['--config', configFile] : []), ...flags], options)
      return { ...running, configFile, api: adminClient(running.admin) }
    },
    logs: () => started.map(({ output }) => output.stdout + output.stderr).join(''),
    close: () => Promise.all(started.map((running) => running.stop('SIGKILL'))),
  }
}

export async function isReady(statusUrl: string) {
  return (await fetch(`${statusUrl}/readyz`)).ok
}

/** The value of a metric, by the start of its line. */
export async function metric(url: string, series: string) {
  const lines = (await (await fetch(`${url}/metrics`)).text()).split('\n')
  return Number(lines.find((line) => line.startsWith(`${series} `))?.slice(series.length) ?? 0)
}
