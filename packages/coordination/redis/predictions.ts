import type { Log } from '../../runtime/log.js'
import type { RedisOptions } from './coordination.js'
import { DEFAULT_PREFIX, redisLink } from './link.js'

const PREDICTION_TTL_MS = 10 * 60_000

/** Sealed predictions on their way from candidates to verifiers. Calls reject quickly while Redis is away. */
export interface Predictions {
  /** True for the first caller with this rehearsal's id, among all instances of the candidate. */
  claim(id: string): Promise<boolean>
  put(id: string, sealed: Buffer): Promise<void>
  /** Undefined once it has expired. Reading leaves it there, for a verifier that has to start over. */
  get(id: string): Promise<Buffer | undefined>
  close(): void
}

export function redisPredictions({ url, prefix = DEFAULT_PREFIX }: RedisOptions, log: Log): Predictions {
  const link = redisLink(url, log)
  return {
    claim: async (id) =>
      (await link.call((redis) => redis.set(`${prefix}:rehearsal:${id}`, '', 'PX', PREDICTION_TTL_MS, 'NX'))) === 'OK',
    async put(id, sealed) {
      await link.call((redis) => redis.set(`${prefix}:prediction:${id}`, sealed, 'PX', PREDICTION_TTL_MS))
    },
    get: async (id) => (await link.call((redis) => redis.getBuffer(`${prefix}:prediction:${id}`))) ?? undefined,
    close: () => link.redis.disconnect(),
  }
}
