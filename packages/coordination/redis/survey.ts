import { SETTINGS_TOPIC } from '../../model/settings/snapshot.js'
import { causeOf } from '../../runtime/log.js'
import type { Keys } from '../../secret/keys.js'
import { unseal } from '../../secret/seal.js'
import { keyOf, purposeOf } from './broadcasts.js'
import type { RedisOptions } from './coordination.js'
import { DEFAULT_PREFIX, redisLink } from './link.js'

export interface RedisSurvey {
  /** The fields of INFO. */
  info: Record<string, string | undefined>
  /** Whether `keys` open the settings that an installation has left there. Undefined if there are none, or no keys. */
  opensSettings?: boolean
}

/** Looks at Redis, and writes nothing to it. */
export async function surveyRedis({ url, prefix = DEFAULT_PREFIX }: RedisOptions, keys?: Keys): Promise<RedisSurvey> {
  const link = redisLink(url, { info() {}, warn() {}, error() {} })
  let refusal: Error | undefined
  link.redis.once('error', (error) => {
    refusal = error
  })
  try {
    const [info, sealed] = await link.call((redis) =>
      Promise.all([redis.info(), redis.hgetBuffer(keyOf(prefix, SETTINGS_TOPIC), 'value')]),
    )
    return {
      info: Object.fromEntries(info.split('\r\n').map((line) => line.split(':'))),
      opensSettings: keys && sealed ? unseal(keys, purposeOf(SETTINGS_TOPIC), sealed) !== undefined : undefined,
    }
  } catch (error) {
    throw new Error(causeOf(refusal ?? error))
  } finally {
    link.redis.disconnect()
  }
}
