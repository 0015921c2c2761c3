import { createHmac } from 'node:crypto'
import { KINDS } from './sensitive.js'

/** Letters only, so that no token looks like a number to mask. Ten of them hold 47 bits. */
export const HASH_LETTERS = 10
/** As it stands in text, or escaped in a URL or a header's name. */
const TOKEN = new RegExp(
  String.raw`(?:\[|%5B)(${KINDS.join('|')})([:#]|%3A|%23)([a-z]{${HASH_LETTERS}})(?:\]|%5D)`,
  'g',
)

export interface Token {
  kind: string
  isNumber: boolean
  hash: string
}

export function holdsToken(text: string): boolean {
  return text.search(TOKEN) >= 0
}

export function tokensIn(text: string): Token[] {
  return Array.from(text.matchAll(TOKEN), ([, kind = '', mark, hash = '']) => ({ kind, isNumber: mark === '#', hash }))
}

/** The text with another hash in each token. */
export function rehashed(text: string, hashFor: (hash: string) => string): string {
  return text.replace(TOKEN, (token, _kind, _mark, hash: string) => token.replace(hash, hashFor(hash)))
}

/** The number that takes a masked number's place in a comparison. */
export function standInOf(hash: string): number {
  return Number.parseInt(hash, 36)
}

/** Tells keys apart without giving them away. */
export function keyFingerprint(key: Buffer): string {
  return createHmac('sha256', key).update('fingerprint').digest('hex').slice(0, 12)
}
