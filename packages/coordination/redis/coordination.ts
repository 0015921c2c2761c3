import { createHash } from 'node:crypto'
import type { Log } from '../../runtime/log.js'
import type { Keys } from '../../secret/keys.js'
import type { Coordination } from '../coordination.js'
import { redisBroadcasts } from './broadcasts.js'
import type { Jobs } from './jobs.js'
import { DEFAULT_PREFIX, redisLink } from './link.js'

export interface RedisOptions {
  /** `redis://` or, for TLS, `rediss://`, with any user, password and database number. */
  url: string
  /** Starts every key. The default is `understudy`. */
  prefix?: string
}

// Members are scored by when they expire on Redis's clock, so that their own clocks need not agree.
const PRESENT = `
  local time = redis.call('TIME')
  local now = time[1] * 1000 + math.floor(time[2] / 1000)
  redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
  redis.call('ZADD', KEYS[1], now + ARGV[2], ARGV[1])
  if redis.call('PTTL', KEYS[1]) < tonumber(ARGV[2]) then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end
  return redis.call('ZCARD', KEYS[1])`

/** Coordination between processes, through Redis. */
export function redisCoordination({ url, prefix = DEFAULT_PREFIX }: RedisOptions, keys: Keys, log: Log): Coordination {
  const link = redisLink(url, log)
  const broadcasts = redisBroadcasts(link, prefix, keys, log)
  let loaded: Promise<Jobs> | undefined

  /** BullMQ is large, and a gateway has no jobs. */
  function jobs(): Promise<Jobs> {
    loaded ??= import('./jobs.js').then(({ redisJobs }) => redisJobs(link, { url, prefix }, keys, log))
    return loaded
  }

  return {
    broadcast: broadcasts.broadcast,
    watch: broadcasts.watch,
    async present(group, member, ttlMs) {
      const id = createHash('sha256').update(member).digest('base64url')
      const key = `${prefix}:present:${group}`
      return Number(await link.call((redis) => redis.eval(PRESENT, 1, key, id, Math.ceil(ttlMs))))
    },
    enqueue: async (queue, payload, delayMs) => (await jobs()).enqueue(queue, payload, delayMs),
    work: (queue, limits, run) => void jobs().then(({ work }) => work(queue, limits, run)),
    schedule: async (queue, times, run) => (await jobs()).schedule(queue, times, run),
    ready: link.ready,
    async close() {
      broadcasts.close()
      await (await loaded)?.close()
      link.redis.disconnect()
    },
  }
}
