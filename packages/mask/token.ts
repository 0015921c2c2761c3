import { createHmac } from 'node:crypto'

/** The kinds that say who somebody is, but give no access to anything. */
export const PERSONAL_KINDS = ['name', 'address', 'account', 'birth-date', 'ip'] as const
const KINDS = [
  'secret',
  'session',
  'csrf',
  'cookie',
  'card',
  'phone',
  'national-id',
  'email',
  ...PERSONAL_KINDS,
  'masked',
  'binary',
] as const
export type Kind = (typeof KINDS)[number]

/** Gives the token that stands in for a value. */
export type Tokenize = (kind: Kind, value: string | Buffer, isNumber?: boolean) => string

/** Letters only, so that no token looks like a number to mask. Ten of them hold 47 bits. */
const HASH_LETTERS = 10
/** As it stands in text, or escaped in a URL or a header's name. */
const TOKEN = new RegExp(
  String.raw`(?:\[|%5B)(${KINDS.join('|')})([:#]|%3A|%23)([a-z]{${HASH_LETTERS}})(?:\]|%5D)`,
  'g',
)

export interface Token {
  kind: Kind
  isNumber: boolean
  hash: string
}

export function holdsToken(text: string): boolean {
  return text.search(TOKEN) >= 0
}

export function tokensIn(text: string): Token[] {
  return Array.from(text.matchAll(TOKEN), ([, kind, mark, hash = '']) => ({
    kind: kind as Kind,
    isNumber: mark === '#',
    hash,
  }))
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
  return /^[[%]/.test(text) && text.replace(TOKEN, '') === '' ? tokensIn(text).at(0) : undefined
}

/** The letters that stand for a value in its token. */
export function hashOf(value: string | Buffer, key: Buffer): string {
  // UTF-16 keeps lone surrogates apart, which UTF-8 would turn into one character.
  const bytes = typeof value === 'string' ? Buffer.from(value, 'utf16le') : value
  return lettersOf(createHmac('sha256', key).update(bytes).digest())
}

/** The lower-case letters that stand for a digest in a token. */
export function lettersOf(digest: Buffer): string {
  let letters = ''
  for (let i = 0; i < HASH_LETTERS; i++) letters += String.fromCharCode(0x61 + ((digest[i] as number) % 26))
  return letters
}

export function isBinaryBody(kept: string): boolean {
  return /^\[binary:[a-z]+\] \d+ bytes$/.test(kept)
}

/** Tells keys apart without giving them away. */
export function keyFingerprint(key: Buffer): string {
  return createHmac('sha256', key).update('fingerprint').digest('hex').slice(0, 12)
}
