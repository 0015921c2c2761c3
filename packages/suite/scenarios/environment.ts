import { hkdfSync } from 'node:crypto'
import type { Redis } from 'ioredis'
import pLimit from 'p-limit'
import type { Directory } from '../../apis/directory.js'
import { redisTls } from '../../runtime/redis-tls.js'
import { UsageError } from '../../runtime/usage-error.js'
import { deriveKeys } from '../../secret/keys.js'
import { directoryOf, type Suite } from './suite.js'
import { openTemplate, type Template } from './template.js'

export interface EnvironmentOptions {
  postgres: string | undefined
  redis: string | undefined
  /** How many scenarios run at once. */
  parallel: number
  signal: AbortSignal
}

/** What all runs of a suite share. */
export interface Environment extends EnvironmentOptions {
  suite: Suite
  directory: Directory
  template: Template | undefined
  clocks: Redis | undefined
  maskKey: Buffer
}

/** Prepares the suite's template database and Redis, runs `work`, and then removes them. */
export async function inEnvironment<T>(
  suite: Suite,
  options: EnvironmentOptions,
  work: (environment: Environment) => Promise<T>,
): Promise<T> {
  for (const name of suite.settings.secrets) {
    if ((process.env[name] ?? '').length < 8)
      throw new UsageError(`Set ${name} to at least 8 characters: suite.yaml lists it under secrets.`)
  }
  const maskKey = maskKeyOf(suite)
  const clocks = options.redis ? await connectRedis(options.redis) : undefined
  try {
    const template = suite.settings.database && (await openTemplate(suite, options.postgres))
    return await work({ ...options, suite, directory: directoryOf(suite), template, clocks, maskKey }).finally(
      template?.close,
    )
  } finally {
    clocks?.disconnect()
  }
}

/**
 * The key that masks baselines. Anyone who has it can test guesses against a masked value. If all data comes from the
 * setup files, the key is derived from them, since their readers know the values anyway. Other data needs a secret.
 */
function maskKeyOf({ settings, setup }: Suite): Buffer {
  if (settings.database?.template || settings.secrets.length > 0) {
    if (process.env.UNDERSTUDY_SECRET) return deriveKeys(process.env.UNDERSTUDY_SECRET).mask
    throw new UsageError(
      'Set UNDERSTUDY_SECRET, the same for everyone who runs this suite. It has a template or secrets, whose values ' +
        'its baselines keep as keyed hashes. Make one with: openssl rand -hex 32',
    )
  }
  return Buffer.from(hkdfSync('sha256', `setup ${setup.map(({ sql }) => sql)}`, '', 'understudy baseline', 32))
}

async function connectRedis(url: string): Promise<Redis> {
  const { Redis } = await import('ioredis')
  const redis = new Redis(url, { lazyConnect: true, retryStrategy: () => null, ...redisTls(url) }).on('error', () => {})
  await redis.connect().catch(() => {
    throw new UsageError('Cannot reach the server of --redis. Check its URL.')
  })
  return redis
}

/** Maps `items`, `parallel` at a time. After a failure it starts no more, and throws once those under way have ended. */
export async function mapConcurrently<T, R>(items: T[], parallel: number, work: (item: T) => Promise<R>): Promise<R[]> {
  const errors: unknown[] = []
  const results = await pLimit(parallel).map(items, (item) =>
    errors.length > 0 ? undefined : work(item).catch((error) => void errors.push(error)),
  )
  if (errors.length > 0) throw errors[0]
  return results as R[]
}
