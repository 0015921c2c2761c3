import { createHmac, timingSafeEqual } from 'node:crypto'
import type { Keys } from './keys.js'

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

/** A header value that vouches for `message` until the time `expires`. */
export function sign(keys: Keys, message: string, expires: number): string {
  return signWith(keys.sign[0] as Buffer, message, expires)
}

/** Whether `signature` came from `sign` for this message, with an accepted key, and has not expired. */
export function isSigned(keys: Keys, message: string, signature: string, now: number): boolean {
  const expires = Number.parseInt(signature, 10)
  if (!(now <= expires)) return false
  const given = Buffer.from(signature)
  return keys.sign.some((key) => {
    const expected = Buffer.from(signWith(key, message, expires))
    return expected.length === given.length && timingSafeEqual(expected, given)
  })
}

function signWith(key: Buffer, message: string, expires: number): string {
  return `${expires}.${createHmac('sha256', key).update(`${expires} ${message}`).digest('base64url')}`
}
