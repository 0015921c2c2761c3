import { once } from 'node:events'
import { Redis } from 'ioredis'
import { type Log, outageLog } from '../../runtime/log.js'
import { redisTls } from '../../runtime/redis-tls.js'

export const DEFAULT_PREFIX = 'understudy'
const TIMEOUT_MS = 2000

/** How every connection, BullMQ's too, comes back and goes away. */
export const RECONNECTION = {
  retryStrategy: (attempt: number): number => Math.min(attempt * 100, 500),
  connectTimeout: TIMEOUT_MS,
  disconnectTimeout: 100,
  // After a failover the old primary stays up as a replica, and the name points elsewhere.
  reconnectOnError: (error: Error): boolean => error.message.startsWith('READONLY'),
}

export interface RedisLink {
  /** For listening to its events. Commands go through `call`. */
  redis: Redis
  /** Runs `commands`, or rejects at once while Redis is away. Only the first connection attempt is waited for. */
  call<T>(commands: (redis: Redis) => Promise<T>): Promise<T>
  /** Logs each kind of refusal, such as NOPERM or OOM, once. Lost connections are logged as outages instead. */
  report(error: Error): void
  ready(): boolean
}

/** A connection on which nothing queues up, and which a frozen server cannot hold for longer than two seconds. */
export function redisLink(url: string, log: Log): RedisLink {
  const redis = new Redis(url, {
    ...RECONNECTION,
    ...redisTls(url),
    enableOfflineQueue: false,
    maxRetriesPerRequest: 0,
    autoResendUnfulfilledCommands: false,
    autoResubscribe: false,
    socketTimeout: TIMEOUT_MS,
  })
  const outage = outageLog(log, 'Connecting to Redis', { host: redis.options.host, port: redis.options.port })
  redis.on('error', outage.failed).on('ready', outage.recovered)
  const firstAttempt = once(redis, 'ready', { signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(() => {})
  const ready = (): boolean => redis.status === 'ready' && redis.stream.writable
  const refusals = new Set<string | undefined>()

  function report({ name, message }: Error): void {
    const kind = message.split(' ', 1)[0]
    if (name !== 'ReplyError' || !ready() || refusals.has(kind)) return
    refusals.add(kind)
    log.error({ cause: message }, 'Redis refused a command')
  }

  return {
    redis,
    report,
    ready,
    async call(commands) {
      await firstAttempt
      if (!ready()) throw new Error('Redis is not reachable')
      try {
        return await commands(redis)
      } catch (error) {
        report(error as Error)
        // ioredis attaches the command's arguments, which callers would log.
        throw new Error(ready() ? (error as Error).message : 'Redis is not reachable')
      }
    },
  }
}
