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
import type { Lifecycle } from './lifecycle.js'

export function redisOptions(flags: Values<typeof redisFlags>): RedisOptions {
  return { url: flags.redis, prefix: flags.redisPrefix }
}

export function openRedis({ log, manage }: Lifecycle, flags: Values<typeof redisFlags>, keys: Keys): Coordination {
  return manage(redisCoordination(redisOptions(flags), keys, log))
}

/** Opens the store. It throws if the store refuses the login, but not if it is down: it is used once it is back. */
export async function reachStore({ manage }: Lifecycle, url: string, maxConnections?: number): Promise<Store> {
  const store = manage(openStore({ url, maxConnections }))
  await store
    .transaction(async () => {})
    .catch((error) => {
      if (error instanceof UsageError) throw error
    })
  return store
}

/** Serves `app` until the command stops, and gives its URL. `flag` names the port in errors. */
export async function serveHttp(
  { manage }: Lifecycle,
  app: FastifyInstance,
  address: Address,
  flag: string,
): Promise<string> {
  await app.ready()
  const url = await listen(app.server, address, flag)
  manage({ close: () => new Promise((resolve) => app.server.close(resolve).closeIdleConnections()) })
  return url
}

/** Serves health and metrics if `--status-port` is given, and gives their URL. */
export async function serveStatus(
  lifecycle: Lifecycle,
  { host, statusPort }: Values<typeof statusFlags & typeof commonFlags>,
  checks: () => Record<string, boolean>,
): Promise<string | undefined> {
  if (statusPort === undefined) return undefined
  return serveHttp(lifecycle, statusServer({ ...lifecycle, checks }), { host, port: statusPort }, '--status-port')
}

export function verifierLimits(
  flags: Values<typeof replayFlags & typeof liveFlags>,
): Pick<VerifierOptions, 'timeoutMs' | 'maxAgeMs' | 'retriesPerSecond'> {
  return { timeoutMs: flags.timeout, maxAgeMs: flags.maxAge, retriesPerSecond: flags.retryRate }
}
