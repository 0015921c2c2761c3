import { UUID_SOURCE } from '../compare/shape.js'
import type { Tokenize } from './token.js'

// Values that are known by their form alone.
// Each pattern can start only at the start of a run, or has a bounded length, so a scan takes linear time.
const LOCAL = String.raw`[\w.%+\u00c0-\u1fff\u3040-\ud7a3-]`
const EMAIL = new RegExp(
  String.raw`(?<!${LOCAL})${LOCAL}+(?:@|%40|%2540|\\u0040|&#0?64;|&#x40;)(?:[a-z\d\u00c0-\u1fff\uac00-\ud7a3-]{1,63}\.){1,8}(?:[a-z]{2,24}|한국)`,
  'gi',
)
const JWT = /(?<![\w-])eyJ[\w-]{6,}\.[\w-]*(?:\.[\w-]*){1,3}/g
const PRIVATE_KEY = /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^-]*/g
const SCHEME =
  /\b(bearer(?: {1,4}|%20|\+))(?!realm=|error=)((?=[a-z]{0,19}[\d._~+/=-]|[a-z]{20})[\w.~+/=-]{6,})|\b(basic )([a-z\d+/]{8,}={1,2})/gi
const USERINFO = /(?<=:\/\/)[^\s/?#"<>[\]]{1,512}(?=@)/g
const NUMBERS = new RegExp(
  String.raw`${UUID_SOURCE}|(?<!\d|\d\.)(?:${[
    String.raw`(\d{4}(?:[ -]\d{4}){3}(?:-\d{3})?|3\d{3}[ -]\d{6}[ -]\d{4,5})`,
    String.raw`(\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])[ -][1-8]\d{6}|(?<!\w-)\d{3}-\d\d-\d{4}(?!-\d))`,
    String.raw`((?:\+|%2[Bb])[1-9](?:[ ()-]{0,2}\d){8,14}|(?<!\w-)(?:01[016789][ .]?\d{3,4}[ .]?\d{4}|0\d{1,3}[-)] ?\d{3,4}-\d{4}|(?:1-)?(?:\([2-9]\d\d\) ?|[2-9]\d\d[-.])\d{3}[-.]\d{4})(?!-\d)|010-\d{4}-\d{4})`,
    String.raw`(\d{13,19})`,
  ].join('|')})(?!\d|\.\d{1,2}(?!\d))`,
  'g',
)
/** Lengths and leading digits that card networks issue. */
const CARD = /^(?:(?:4\d{3}|5[0-8]\d\d|2[2-7]\d\d|35\d\d|6\d{3}|94\d\d)\d{12}|3[47]\d{13}|3[0689]\d{12}|62\d{17})$/
/** A Korean resident number with no hyphen. Those that start as epoch milliseconds do are left to their field's name. */
const BARE_RRN =
  /^(?:[3-9]\d(?=\d{4}[1256])|(?:[02]\d|1[01])(?=\d{4}[3478]))(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])\d{7}$/

/** Keys that their issuers mark with a prefix, and password hashes. */
const MARKED_SECRET = new RegExp(
  String.raw`(?<![\w$-])(?:${[
    String.raw`(?:[sr]k_(?:live|test)|whsec|gh[pousr]|github_pat|shp(?:at|ss|ca|pa)|dop_v1|lin_api|uds)_\w{8,}`,
    String.raw`(?:npm|hf)_[A-Za-z\d]{30,}|(?:pi|seti|cs)_\w{8,60}_secret_\w+`,
    String.raw`(?:glpat|xox[abeprs]|xapp|GOCSPX|sq0(?:atp|csp)|xkeysib)-[\w-]{10,}|(?:sk|pypi)-(?=[\w-]{0,40}[A-Z\d])[\w-]{20,}`,
    String.raw`A[KS]IA[A-Z\d]{16}\b|AIza[\w-]{35}|(?:ya29|hvs)\.[\w.-]{20,}|SG\.[\w-]{16,64}\.[\w-]{16,}|key-[\da-f]{32}`,
    String.raw`(?:bot)?\d{8,10}:AA[\w-]{30,}`,
    String.raw`(?:\$(?:2[abxy]|argon2(?:id|i|d)|scrypt|pbkdf2[\w-]{0,10}|[156y])|pbkdf2_sha\d{1,3})\$[\w$./+=,-]{20,}`,
  ].join('|')})`,
  'g',
)
const IBAN = /(?<![a-z\d])([a-z]{2})\d\d(?: ?[a-z\d]){11,30}/gi
/** The countries that issue IBANs, by the length of theirs. */
const IBAN_LENGTHS = new Map(
  Object.entries({
    15: 'NO',
    16: 'BE',
    18: 'DK FI FO GL NL SD',
    19: 'MK SI',
    20: 'AT BA EE KZ LT LU MN XK',
    21: 'CH HR LI LV',
    22: 'BG BH CR DE GB GE IE ME RS VA',
    23: 'AE GI IL IQ OM TL',
    24: 'AD CZ ES MD PK RO SA SE SK TN VG',
    25: 'LY PT ST',
    26: 'IS TR',
    27: 'FR GR IT MC MR SM',
    28: 'AL AZ BY CY DO GT HU LB PL SV',
    29: 'BR EG PS QA UA',
    30: 'JO KW MU',
    31: 'MT SC',
    32: 'LC',
  }).flatMap(([length, countries]) => countries.split(' ').map((country) => [country, Number(length)] as const)),
)

function passesLuhn(digits: string): boolean {
  let sum = 0
  for (let i = 0; i < digits.length; i++) {
    const digit = Number(digits[digits.length - 1 - i]) * (1 + (i % 2))
    sum += digit > 9 ? digit - 9 : digit
  }
  return sum % 10 === 0
}

/** ISO 7064, MOD 97-10. */
function passesIbanCheck(iban: string): boolean {
  let remainder = 0
  for (const character of iban.slice(4) + iban.slice(0, 4)) {
    const digits = Number.parseInt(character, 36)
    remainder = (remainder * (digits > 9 ? 100 : 10) + digits) % 97
  }
  return remainder === 1
}

export function maskMarkedSecrets(text: string, token: Tokenize): string {
  return text.replace(MARKED_SECRET, (found) => token('secret', found))
}

export function maskIbans(text: string, token: Tokenize): string {
  let masked = ''
  let copied = 0
  IBAN.lastIndex = 0
  for (let found = IBAN.exec(text); found; found = IBAN.exec(text)) {
    // The pattern may have run on into the words that follow.
    let end = found.index
    for (let left = IBAN_LENGTHS.get((found[1] as string).toUpperCase()) ?? 0; left > 0; end++) {
      if (text[end] !== ' ' || end >= IBAN.lastIndex) left--
    }
    const iban = text.slice(found.index, end)
    const fits = end <= IBAN.lastIndex && !/[a-z\d]/i.test(text[end] ?? '') && passesIbanCheck(iban.replaceAll(' ', ''))
    IBAN.lastIndex = fits ? end : found.index + 4
    if (!fits) continue
    masked += text.slice(copied, found.index) + token('account', iban)
    copied = end
  }
  return masked + text.slice(copied)
}

/** Private keys and the user and password of a URL. They go first, since they hold what looks like other forms. */
export function maskKeysAndLogins(text: string, token: Tokenize): string {
  const secret = (found: string): string => token('secret', found)
  const masked = text.includes('-----') ? text.replace(PRIVATE_KEY, secret) : text
  return masked.includes('://') ? masked.replace(USERINFO, secret) : masked
}

export function maskTokensAndEmails(text: string, token: Tokenize): string {
  const secret = (found: string): string => token('secret', found)
  let masked = text.includes('eyJ') ? text.replace(JWT, secret) : text
  masked = masked.replace(SCHEME, (_, bearer, one, basic, other) => (bearer ?? basic) + secret(one ?? other))
  return /@|40|64;/.test(masked) ? masked.replace(EMAIL, (found) => token('email', found)) : masked
}

/** Card, phone and national id numbers. */
export function maskNumbers(text: string, token: Tokenize): string {
  return text.replace(NUMBERS, (found, card, id, phone, digits) => {
    if (card || (digits && CARD.test(digits) && passesLuhn(digits))) return token('card', found)
    if (id || (digits && BARE_RRN.test(digits))) return token('national-id', found)
    return phone ? token('phone', found) : found
  })
}
