import { createHmac } from 'node:crypto'
import { KINDS } from './sensitive.js'

/** Letters only, so that no token looks like a number to mask. Ten of them hold 47 bits. */
const HASH_LETTERS = 10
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

/** Where each token of a text starts and ends. */
export function tokenSpansIn(text: string): [from: number, to: number][] {
  return Array.from(text.matchAll(TOKEN), ({ 0: token, index }) => [index, index + token.length])
}

/** The text with another hash in each token. */
export function rehashed(text: string, hashFor: (hash: string) => string): string {
  return text.replace(TOKEN, (token, _kind, _mark, hash: string) => token.replace(hash, hashFor(hash)))
}

/** The token that a text consists of, if it is one. */
export function tokenOf(text: string): Token | undefined {
  return text.replace(TOKEN, '') === '' ? tokensIn(text).at(0) : undefined
}

/** The lower-case letters that stand for a digest in a token. */
export function lettersOf(digest: Buffer): string {
  return String.fromCharCode(...digest.subarray(0, HASH_LETTERS).map((byte) => 0x61 + (byte % 26)))
}

export function isBinaryBody(kept: string): boolean {
  return /^\[binary:[a-z]+\] \d+ bytes$/.test(kept)
}

/** Tells keys apart without giving them away. */
export function keyFingerprint(key: Buffer): string {
  return createHmac('sha256', key).update('fingerprint').digest('hex').slice(0, 12)
}
