import type { Log } from '../../runtime/log.js'
import { type Turns, WRITE_MEMORY_MS } from '../turns.js'
import type { RedisOptions } from './coordination.js'
import { DEFAULT_PREFIX, redisLink } from './link.js'

// KEYS are the lock, then writes by when they began, then writes by when they end. ARGV[1] is the write's id.
const NOW = `local time = redis.call('TIME') local now = time[1] * 1000 + time[2] / 1000`
const TAKE = `${NOW}
  if (redis.call('GET', KEYS[1]) or ARGV[1]) ~= ARGV[1] then return false end
  redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
  return string.format('%.3f', now)`
const RELEASE = `if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end`
const NOTE = `${NOW}
  redis.call('ZADD', KEYS[2], 'NX', now, ARGV[1])
  redis.call('ZADD', KEYS[3], now + ARGV[2], ARGV[1])
  for i = 2, 3 do
    redis.call('ZREMRANGEBYSCORE', KEYS[i], '-inf', now - ${WRITE_MEMORY_MS})
    redis.call('PEXPIRE', KEYS[i], ${WRITE_MEMORY_MS})
  end`
const OTHERS = `${NOW}
  for _, id in ipairs(redis.call('ZRANGEBYSCORE', KEYS[3], '(' .. ARGV[2], '+inf', 'LIMIT', 0, 2)) do
    if id ~= ARGV[1] then return { string.format('%.3f', now), 1 } end
  end
  return { string.format('%.3f', now), 0 }`

/** Turns that all gateways and verifiers share, through Redis. */
export function redisTurns({ url, prefix = DEFAULT_PREFIX }: RedisOptions, log: Log): Turns {
  const link = redisLink(url, log)
  const begun = `${prefix}:writes:begun`
  const run = (script: string, ...args: (string | number)[]): Promise<unknown> =>
    link.call((redis) => redis.eval(script, 3, `${prefix}:writes:turn`, begun, `${prefix}:writes:ending`, ...args))
  return {
    async take(id, ttlMs) {
      const now = await run(TAKE, id, Math.ceil(ttlMs))
      return now === null ? undefined : Number(now)
    },
    release: async (id) => void (await run(RELEASE, id)),
    note: async (id, endsInMs) => void (await run(NOTE, id, endsInMs)),
    async othersSince(id, since) {
      const [now, overlapped] = (await run(OTHERS, id, since)) as [string, number]
      return { now: Number(now), overlapped: overlapped === 1 }
    },
    async nextWriteAfter(at) {
      const [, score] = await link.call((redis) =>
        redis.zrangebyscore(begun, `(${at}`, '+inf', 'WITHSCORES', 'LIMIT', 0, 1),
      )
      return score === undefined ? undefined : Number(score)
    },
    close: () => link.redis.disconnect(),
  }
}
