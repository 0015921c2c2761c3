import { FAMILY_NAMES, GIVEN_NAMES } from './common-names.js'
import { ACTIONS, NAMESPACES, NOUNS, PAGES, PEOPLE, SELECTORS } from './route-words.js'
import { isAmong, wordsOf } from './words.js'

// Tells the segments of a path that a programmer chose from those that are data. It goes by the path alone, so that
// every gateway, replay and suite gives the same answer from the first request on.

/** A word that a programmer may have chosen: `orders`, `v2`, `report-2024.csv`, `계좌`. */
const WORD = /^[\p{L}\p{M}\p{N}._$-][\p{L}\p{M}\p{N}._$~-]{0,63}$/u
const GENERATED = [
  /^[\d._-]+(\.[a-z]\w{1,4})?$/i, // 19063, 2027-01-02, 42.json
  /\d{3}(?!.*\.[a-z]\w{1,4}$)|\d{5}/i, // ACC-001; in a file name it takes more than a year
  /(\d+\D+){3}|\d\D+\d\D+\d/, // hashes, UUIDs, tokens
  /^[\da-f]{12,}$/i,
  /(?=[a-z\d]{16})[a-z]*\d+[a-z]/i, // a long run with a digit inside
  /^[A-Z]{16,}$/,
  /.\$$/, // in an API's name, it would read as the end of a regular expression
  /^[A-Z][A-Z.]{0,5}$/, // AAPL, KRW
]
const SCRIPT = /\.(?:do|action|jsp|php|aspx?|as[hm]x|svc|cgi|cfm)$/i
const FORMAT = /\.(?:json|xml|html?|csv|pdf|xlsx?|txt|rss|atom)$/i
const CAMEL_CASE = /^[a-z]+[A-Z][a-z]/
/** Words that titles have, and the names of routes do not. */
const PROSE = /[-_](?:a|an|the|your?|our|i|is|are|how|why|what)[-_]|^(?:a|an|the|how|why|what)[-_]/i
/** A segment after which a link carries its credential: `password-reset`, `verify-email`, `invite`. */
const BEFORE_TOKEN =
  /^(?:reset|recover|recovery|forgot|verify|verification|confirm|confirmation|activate|activation|unlock|unsubscribe|invite|magic|token|secret|otp|apikey)$/

function isKnown(word: string): boolean {
  return ACTIONS.has(word) || isAmong(SELECTORS, word) || isAmong(NOUNS, word)
}

function isRunTogether(word: string): boolean {
  for (let i = 2; i < word.length - 1; i++) if (isKnown(word.slice(0, i)) && isKnown(word.slice(i))) return true
  return false
}

function isCommonName(word: string): boolean {
  return GIVEN_NAMES.has(word) || FAMILY_NAMES.has(word)
}

/** Whether a segment reads as the name of a route: `me`, `change-password`, `findByEmail`, `main.do`. */
export function isRouteName(segment: string): boolean {
  if (SCRIPT.test(segment) || /^(?:v\d+|2fa|oauth2)$/.test(segment)) return true
  const words = segment.length > 64 ? [] : wordsOf(segment.replace(FORMAT, ''))
  if (words.length === 0 || words.some((word) => isCommonName(word) || /^\d/.test(word))) return false
  if (ACTIONS.has(words[0] as string) && !PROSE.test(segment) && (words.length <= 3 || CAMEL_CASE.test(segment)))
    return true
  return words.every((word) => isKnown(word) || isRunTogether(word))
}

/** Whether a segment or a key is built on a common name: `jake`, `jake.miller`, `erika84`. */
export function isNamedAfterPerson(text: string): boolean {
  const words = text.length > 40 || SCRIPT.test(text) ? [] : wordsOf(text.replace(FORMAT, ''))
  return words.length <= 3 && isCommonName(words[0] ?? '') && !words.some(isKnown)
}

/** Whether a segment is a user name, going by itself and the segment before it. */
export function isUserName(segment: string, previous: string): boolean {
  if (/^[@~]\p{L}/u.test(segment) || isNamedAfterPerson(segment)) return true
  if (!PEOPLE.has(previous.toLowerCase()) || isRouteName(segment)) return false
  // `jake_84` is a name, but `ACC-001`, `user7` and `cus_Nffr9x` are ids.
  const stem = /^(\p{L}[\p{L}\p{M} ._'-]{1,40}?)\d{0,4}$/u.exec(segment.replace(FORMAT, ''))?.[1]
  if (!stem || hasRandomCase(stem)) return false
  return !/\d/.test(segment) || (/^\p{L}\p{Ll}{3}/u.test(stem) && !isRouteName(stem))
}

/** Whether a segment says that a credential follows it. */
export function announcesToken(segment: string): boolean {
  return segment.length <= 40 && wordsOf(segment).some((word) => BEFORE_TOKEN.test(word))
}

/** Whether a segment is no word, and so could be an id, a credential or personal data. */
export function isGenerated(segment: string): boolean {
  return !WORD.test(segment) || GENERATED.some((pattern) => pattern.test(segment)) || hasRandomCase(segment)
}

/** Whether a word is a user name, a slug or a credential, going by itself and the segment before it. */
export function isNameOrSlug(segment: string, previous: string): boolean {
  if (isRouteName(segment)) return false
  const parent = previous.toLowerCase()
  if (PEOPLE.has(parent) || isNamedAfterPerson(segment)) return true
  if (announcesToken(previous)) return segment.length >= 8 || /\d/.test(segment)
  if (CAMEL_CASE.test(segment)) return false
  return PAGES.has(parent) || (PROSE.test(segment) && wordsOf(segment).length >= (isCollection(parent) ? 3 : 5))
}

/** Whether a segment that is no value by itself is taken for one among many of its like. */
export function mayBeSlug(segment: string): boolean {
  return !CAMEL_CASE.test(segment) && !isRouteName(segment)
}

/** Whether a segment names many things of one kind, of which the next picks one. */
export function isCollection(segment: string): boolean {
  return (/^[a-z_-]{3,}s$/.test(segment) && !NAMESPACES.has(segment)) || PAGES.has(`${segment}s`)
}

/** Random letters change case far more often than camelCase does. */
export function hasRandomCase(text: string): boolean {
  if (!/[a-z][A-Z]/.test(text)) return false
  const pieces = text.match(/[A-Z]?[a-z]+|[A-Z]|\d+/g) ?? []
  return pieces.length >= 6 && text.length / pieces.length < 2.8
}
