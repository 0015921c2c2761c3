import { createHmac, timingSafeEqual } from 'node:crypto'
import type { Keys } from './keys.js'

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
