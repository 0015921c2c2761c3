import type { Redis } from 'ioredis'
import type { Log } from '../../runtime/log.js'
import type { Keys } from '../../secret/keys.js'
import { seal, unseal } from '../../secret/seal.js'
import type { Coordination, Versioned } from '../coordination.js'
import type { RedisLink } from './link.js'

const POLL_MS = 1000

const PUT = `
  if tonumber(redis.call('HGET', KEYS[1], 'version') or ARGV[1]) <= tonumber(ARGV[1]) then
    redis.call('HSET', KEYS[1], 'version', ARGV[1], 'value', ARGV[2])
    redis.call('PUBLISH', ARGV[3], '')
  end`

export const keyOf = (prefix: string, topic: string): string => `${prefix}:topic:${topic}`
export const purposeOf = (topic: string): string => `broadcast ${topic}`

interface Watcher {
  topic: string
  version: number
  listener(value: Versioned): void
}

/**
 * A topic's current value is a hash. Pub/sub only says "look now"; a poll catches whatever it misses, and doubles as
 * the traffic by which a frozen server is noticed.
 */
export function redisBroadcasts(
  link: RedisLink,
  prefix: string,
  keys: Keys,
  log: Log,
): Pick<Coordination, 'broadcast' | 'watch'> & { close(): void } {
  const channel = `${prefix}:broadcasts`
  const watchers: Watcher[] = []
  /** The newest value known of each topic that this process broadcasts on. */
  const sent = new Map<string, { version: number; sealed: Buffer }>()
  const unreadable = new Set<string>()
  let subscriber: Redis | undefined

  async function put(topic: string, version: number, sealed: Buffer): Promise<void> {
    await link.call((redis) => redis.eval(PUT, 1, keyOf(prefix, topic), version, sealed, channel))
  }

  function remember(topic: string, version: number, sealed: Buffer): void {
    if (version >= (sent.get(topic)?.version ?? version)) sent.set(topic, { version, sealed })
  }

  async function readNewer({ topic, version }: Watcher): Promise<Versioned | undefined> {
    const sealed = await link.call(async (redis) => {
      const current = await redis.hget(keyOf(prefix, topic), 'version')
      return current !== null && Number(current) > version ? redis.hgetBuffer(keyOf(prefix, topic), 'value') : null
    })
    if (!sealed) return undefined
    const plain = unseal(keys, purposeOf(topic), sealed)
    if (plain) {
      unreadable.delete(topic)
      const value: Versioned = JSON.parse(plain.toString())
      // Otherwise this process would give a restarted Redis its own, older value, and newcomers would act on that.
      if (sent.has(topic)) remember(topic, value.version, sealed)
      return value
    }
    if (!unreadable.has(topic)) {
      log.error(
        { topic },
        'A broadcast in Redis is ignored: it is damaged or was sealed with another secret. ' +
          'UNDERSTUDY_SECRET must be the same in every process',
      )
    }
    unreadable.add(topic)
    return undefined
  }

  async function update(watcher: Watcher): Promise<void> {
    const value = await readNewer(watcher).catch(() => undefined)
    if (!value || value.version <= watcher.version) return
    watcher.version = value.version
    try {
      watcher.listener(value)
    } catch (error) {
      log.error({ topic: watcher.topic, error: (error as Error).name }, 'A broadcast could not be applied')
    }
  }

  function updateAll(): void {
    for (const watcher of watchers) void update(watcher)
  }

  function subscribe(): Redis {
    const redis = link.redis.duplicate()
    redis.on('error', link.report).on('message', updateAll)
    return redis.on('ready', () => redis.subscribe(channel).then(updateAll, link.report))
  }

  const poll = setInterval(() => {
    if (watchers.length > 0) updateAll()
    else link.call((redis) => redis.ping()).catch(() => {})
  }, POLL_MS)

  link.redis.on('ready', () => {
    // A Redis that keeps nothing on disk comes back empty, and a watcher that starts then would hear nothing.
    for (const [topic, { version, sealed }] of sent) put(topic, version, sealed).catch(() => {})
    updateAll()
  })

  return {
    async broadcast(topic, value) {
      const { version } = value
      const sealed = seal(keys, purposeOf(topic), Buffer.from(JSON.stringify(value)))
      await put(topic, version, sealed)
      remember(topic, version, sealed)
    },
    watch(topic, listener) {
      const watcher = { topic, version: Number.NEGATIVE_INFINITY, listener }
      watchers.push(watcher)
      subscriber ??= subscribe()
      void update(watcher)
    },
    close() {
      clearInterval(poll)
      watchers.length = 0
      subscriber?.disconnect()
    },
  }
}
