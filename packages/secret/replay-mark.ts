import type { Keys } from './keys.js'
import { isSigned, sign } from './signature.js'

export const OWN_HEADER_PREFIX = 'x-understudy-'
export const REPLAY_HEADER = `${OWN_HEADER_PREFIX}replay`
const LIFETIME_MS = 5 * 60_000

/** Gives the value of `REPLAY_HEADER`. It is signed once a second rather than once a request. */
export function replayMarker(keys: Keys): () => string {
  let second = 0
  let mark = ''
  return () => {
    const now = Math.floor(Date.now() / 1000)
    if (now !== second) {
      second = now
      mark = sign(keys, 'replay', now * 1000 + LIFETIME_MS)
    }
    return mark
  }
}

export function isReplayMark(keys: Keys, mark: string | string[] | undefined): boolean {
  return typeof mark === 'string' && isSigned(keys, 'replay', mark, Date.now())
}
