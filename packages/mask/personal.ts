import { isIP } from 'node:net'
import { FAMILY_NAMES, GIVEN_NAMES } from '../apis/common-names.js'
import { hasRandomCase } from '../apis/segments.js'
import { UUID_SOURCE } from '../compare/shape.js'
import type { Tokenize } from './token.js'

// Names, streets and network addresses have no exact form, so they are looked for only where no name rules them out.

const UUID = new RegExp(`^${UUID_SOURCE}$`)
const CAPITALISED =
  /(?<![\p{L}\d_/.@#-])\p{Lu}[\p{L}'-]{1,24}(?: (?:\p{Lu}\. )?\p{Lu}[\p{L}'-]{1,24}){0,7}(?![\p{L}\d_@])/gu
const FULL_NAME = /^\p{Lu}[\p{L}\p{M}'.-]{0,30}(?:,? (?:\p{Ll}{2,3} )?\p{Lu}[\p{L}\p{M}'.-]{0,30}){1,4}$/u
const KOREAN_NAME = '[김이박최정강조윤장임한오서신권황안송류전홍고문양손배백허유남심노하곽성차주우구민][가-힣]{1,3}'
const ASIAN_NAME = new RegExp(String.raw`^(?:${KOREAN_NAME}|\p{Script=Han}{1,3} ?\p{Script=Han}{1,3})$`, 'u')
const ADDRESSED = new RegExp(`(?<![가-힣])${KOREAN_NAME}(?<!고객|회원)(?= ?(?:고객|회원)?님)`, 'g')
const STREET = new RegExp(
  [
    String.raw`(?<![\w.,-])\d{1,5}[A-Za-z]? (?:[A-Z\d][\w.'-]{0,20} ){1,3}(?:Street|St|Road|Rd|Avenue|Ave|Boulevard|Blvd|Lane|Ln|Terrace|Parkway|Pkwy|Way|Court|Ct|Place)\b`,
    String.raw`(?<!\p{L})\p{Lu}[\p{L}-]{1,30}(?:stra(?:ß|ss)e|str\.|weg|gasse|allee|platz|straat) \d{1,4}[a-z]?\b`,
    '(?<![가-힣])[가-힣]{1,8}[시군구] [가-힣\\d]{1,12}[로길] ?\\d{1,5}(?:-\\d{1,4})?',
  ].join('|'),
  'gu',
)
/** After `/` it is the host of a URL or the version of a product. */
const NETWORK_ADDRESS =
  /(?<![\w./@:-])(?:\d{1,3}(?:\.\d{1,3}){3}(?![\w-]|\.\d)|[23][\da-f]{3}(?::[\da-f]{0,4}){2,7}(?![\w:]))/gi

/** Replaces common names, street addresses and the network addresses of clients in free text. */
export function maskPersonal(text: string, token: Tokenize): string {
  let masked = text
  if (/\d/.test(masked)) {
    if (masked.includes(' ')) masked = masked.replace(STREET, (found) => token('address', found))
    masked = masked.replace(NETWORK_ADDRESS, (found) => (isClientAddress(found) ? token('ip', found) : found))
  }
  if (masked.includes('님')) masked = masked.replace(ADDRESSED, (found) => token('name', found))
  return masked.replace(CAPITALISED, (run) => maskName(run, token))
}

/** A name starts at a given name, or one word before a family name, and takes in the rest of the capitalised words. */
function maskName(run: string, token: Tokenize): string {
  const words = run.toLowerCase().split(' ')
  const start = words.findIndex(
    (word, i) =>
      GIVEN_NAMES.has(word) || FAMILY_NAMES.has(words[i + 1] ?? '') || (FAMILY_NAMES.has(word) && i < words.length - 1),
  )
  if (start < 0) return run
  const written = run.split(' ')
  return [...written.slice(0, start), token('name', written.slice(start).join(' '))].join(' ')
}

/** A version such as 1.2.3.4 has small numbers. */
function isClientAddress(text: string): boolean {
  return isIP(text) === 6 || (isIP(text) === 4 && !text.startsWith('127.') && text.split('.').some((n) => +n > 31))
}

/** Whether a header or a field holds a network address, alone or in a list. */
export function hasClientAddress(value: string): boolean {
  return value.split(/[\s,;="[\]/]+/, 40).some((piece) => isIP(piece) > 0 || isIP(piece.replace(/:\d+$/, '')) === 4)
}

export function isFullName(value: string): boolean {
  return (
    FULL_NAME.test(value) ||
    ASIAN_NAME.test(value) ||
    GIVEN_NAMES.has(
      value
        .split(/[ ._\d]/, 1)
        .join()
        .toLowerCase(),
    )
  )
}

/** Whether a text of `minLength` characters or more looks drawn at random, as keys and tokens are. */
export function looksRandom(text: string, minLength: number): boolean {
  if (text.length < minLength || /[^\w.~+/=%:-]/.test(text)) return false
  const start = text.slice(0, 200)
  return UUID.test(start) || hasRandomCase(start) || (start.match(/\d[a-z]|[a-z]\d/gi)?.length ?? 0) >= 3
}
