import type { FastifyInstance } from 'fastify'
import type { Coordination } from '../../../packages/coordination/coordination.js'
import { type RedisOptions, redisCoordination } from '../../../packages/coordination/redis/coordination.js'
import { type Address, listen } from '../../../packages/http/listen.js'
import { UsageError } from '../../../packages/runtime/usage-error.js'
import type { Keys } from '../../../packages/secret/keys.js'
import { openStore, type Store } from '../../../packages/store/store.js'
import { statusServer } from '../../admin/status.js'
import type { VerifierOptions } from '../../verifier/verifier.js'
import type { redisFlags, statusFlags } from '../flags/cluster.js'
import type { commonFlags, liveFlags, replayFlags, Values } from '../flags/flags.js'
import type { Lifetime } from './lifetime.js'

export function redisOptions(flags: Values<typeof redisFlags>): RedisOptions {
  return { url: flags.redis, prefix: flags.redisPrefix }
}

export function openRedis({ log, keep }: Lifetime, flags: Values<typeof redisFlags>, keys: Keys): Coordination {
  return keep(redisCoordination(redisOptions(flags), keys, log))
}

/** A store that refuses us stops the start. One that is merely away does not: it is used when it is back. */
export async function reachStore({ keep }: Lifetime, url: string, maxConnections?: number): Promise<Store> {
  const store = keep(openStore({ url, maxConnections }))
  await store
    .transaction(async () => {})
    .catch((error) => {
      if (error instanceof UsageError) throw error
    })
  return store
}

export async function serveHttp(
  { keep }: Lifetime,
  app: FastifyInstance,
  address: Address,
  flag: string,
): Promise<string> {
  await app.ready()
  const url = await listen(app.server, address, flag)
  keep({ close: () => new Promise((resolve) => app.server.close(resolve).closeIdleConnections()) })
  return url
}

export async function serveStatus(
  life: Lifetime,
  { host, statusPort }: Values<typeof statusFlags & typeof commonFlags>,
  checks: () => Record<string, boolean>,
): Promise<string | undefined> {
  if (statusPort === undefined) return undefined
  return serveHttp(life, statusServer({ ...life, checks }), { host, port: statusPort }, '--status-port')
}

export function verifierLimits(
  flags: Values<typeof replayFlags & typeof liveFlags>,
): Pick<VerifierOptions, 'timeoutMs' | 'maxAgeMs' | 'retriesPerSecond'> {
  return { timeoutMs: flags.timeout, maxAgeMs: flags.maxAge, retriesPerSecond: flags.retryRate }
}
