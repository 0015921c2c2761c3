import { LRUCache } from 'lru-cache'
import { UUID_SOURCE } from '../compare/shape.js'

export const KINDS = [
  'secret',
  'session',
  'cookie',
  'card',
  'phone',
  'national-id',
  'email',
  'masked',
  'binary',
] as const
export type Kind = (typeof KINDS)[number]

/** Gives the token that stands in for a value. */
export type Tokenize = (kind: Kind, value: string | Buffer, isNumber?: boolean) => string

const NAMES: [RegExp, Kind][] = [
  [
    /(?:passw(?:or)?d|passphrase|passcode|secret|token|credential|authorization|cookie|signature|jwt|assertion|samlresponse|(?:api|access|secret|private|signing|session|subscription|auth)key|sess(?:ion)?id|(?:auth|authorization|verification|security|access)code|codeverifier)s?$|(?:^| )(?:pass|pwd?|pin|otp|totp|cv[vc]2?|sid|auth|sig|[cx]srf)$|^x (?:\w+ )?(?:session|key)$|비밀번호$/,
    'secret',
  ],
  [/(?:card(?:number|num|no)|creditcard|카드번호)$|(?:^| )pan$/, 'card'],
  [
    /(?:(?:socialsecurity|residentregistration|passport|jumin)(?:number|no)|nationalid|주민(?:등록)?번호)$|(?:^| )(?:ssn|rrn|jumin)$/,
    'national-id',
  ],
  [/(?:phone(?:number|no)?|mobile(?:number|no)|전화번호)$|(?:^| )(?:tel|msisdn)$/, 'phone'],
]
const MAX_NAME_TAIL = 64
const kindsByName = new LRUCache<string, Kind | false>({ max: 2000, memoMethod: (tail) => kindOfTail(tail) ?? false })

/** What a field, header or parameter holds, going by the end of its name: `accessToken`, but not `tokenType`. */
export function kindOfName(name: string): Kind | undefined {
  return kindsByName.memo(name.slice(-MAX_NAME_TAIL)) || undefined
}

function kindOfTail(tail: string): Kind | undefined {
  const words = tail
    .replace(/([a-z])([A-Z])/g, '$1 $2')
    .toLowerCase()
    .replace(/[^\p{L}\d]+/gu, ' ')
    .trim()
    .replace(/(?<=passw(?:or)?d|pwd) ?(?:\d|hash|confirm(?:ation)?)$/, '')
  const joined = words.replaceAll(' ', '')
  return NAMES.find(([pattern]) => pattern.test(words) || pattern.test(joined))?.[1]
}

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
/** A name and what joins it to a value: `name=`, `"name": "`, `Name: ` or `<name>`. */
const NAMED =
  /(?<![\w[\uac00-\ud7a3/-])([\w\uac00-\ud7a3-]{2,64})(?:\\?["']? {0,3}[:=] {0,3}(\\?["'])?|(?:(?<=<[\w:-]{2,99}) [^<>]{0,200})?(>)(?:<!\[CDATA\[)?)/g
/** A hidden input or a meta tag, as carries a CSRF token. */
const HTML_FIELD = /(\bname=["']([\w.-]{1,64})["'][^<>]{0,200}?\b(?:value|content)=["'])([^"'<>]+)/gi
const QUOTED_VALUE = { '"': /(?:[^"\\\n]|\\[^\n]){0,4096}/y, "'": /(?:[^'\n]|''){0,4096}/y }
const BARE_VALUE = /(?:(?:basic|bearer|digest) )?[^\s&;,"'<>{}[\]]*/iy
const ELEMENT_VALUE = /[^<\]]*/y
const NUMBERS = new RegExp(
  String.raw`${UUID_SOURCE}|(?<!\d|\d\.)(?:${[
    String.raw`(\d{4}(?:[ -]\d{4}){3}(?:-\d{3})?|3\d{3}[ -]\d{6}[ -]\d{4,5})`,
    String.raw`(\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])[ -][1-8]\d{6}|(?<!\w-)\d{3}-\d\d-\d{4}(?!-\d))`,
    String.raw`((?:\+|%2[Bb])[1-9](?:[ ()-]{0,2}\d){8,14}|(?<!\w-)(?:01[016789][ .]?\d{3,4}[ .]?\d{4}|0\d{1,3}[-)] ?\d{3,4}-\d{4}|(?:1-)?(?:\([2-9]\d\d\) ?|[2-9]\d\d[-.])\d{3}[-.]\d{4})(?!-\d)|010-\d{4}-\d{4})`,
    String.raw`(\d{13,19})`,
  ].join('|')})(?!\d|\.\d{1,2}(?!\d))`,
  'g',
)
/** Every pattern above needs one of these, and most values have none. */
const WORTH_A_LOOK = /[@:=>%&\\+]|\d{4}|eyJ|bearer|-----/i
/** Lengths and leading digits that card networks issue. */
const CARD = /^(?:(?:4\d{3}|5[0-8]\d\d|2[2-7]\d\d|35\d\d|6\d{3}|94\d\d)\d{12}|3[47]\d{13}|3[0689]\d{12}|62\d{17})$/
/** A Korean resident number with no hyphen. Those that start as epoch milliseconds do are left to their field's name. */
const BARE_RRN =
  /^(?:[3-9]\d(?=\d{4}[1256])|(?:[02]\d|1[01])(?=\d{4}[3478]))(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])\d{7}$/

function passesLuhn(digits: string): boolean {
  let sum = 0
  for (let i = 0; i < digits.length; i++) {
    const digit = Number(digits[digits.length - 1 - i]) * (1 + (i % 2))
    sum += digit > 9 ? digit - 9 : digit
  }
  return sum % 10 === 0
}

/** Replaces whatever looks sensitive in free text. */
export function maskText(text: string, token: Tokenize): string {
  if (!WORTH_A_LOOK.test(text)) return text
  const secret = (found: string): string => token('secret', found)
  let masked = text
  if (masked.includes('-----')) masked = masked.replace(PRIVATE_KEY, secret)
  if (masked.includes('://')) masked = masked.replace(USERINFO, secret)
  if (/[:=>]/.test(masked)) masked = maskNamed(masked, token)
  masked = masked.replace(HTML_FIELD, (found, before, name, value) => {
    const kind = kindOfName(name)
    return kind ? before + token(kind, value) : found
  })
  if (masked.includes('eyJ')) masked = masked.replace(JWT, secret)
  masked = masked.replace(SCHEME, (_, bearer, one, basic, other) => (bearer ?? basic) + secret(one ?? other))
  if (/@|40|64;/.test(masked)) masked = masked.replace(EMAIL, (found) => token('email', found))
  return masked.replace(NUMBERS, (found, card, id, phone, digits) => {
    if (card || (digits && CARD.test(digits) && passesLuhn(digits))) return token('card', found)
    if (id || (digits && BARE_RRN.test(digits))) return token('national-id', found)
    return phone ? token('phone', found) : found
  })
}

/** Masks values by their names in text that has no structure, or lost it: a log line, a URL, a truncated document. */
function maskNamed(text: string, token: Tokenize): string {
  let masked = ''
  let copied = 0
  NAMED.lastIndex = 0
  for (let found = NAMED.exec(text); found; found = NAMED.exec(text)) {
    const [, name = '', quote, tag] = found
    const isCode = /^(?:code|key|ticket)$/.test(name) && /[?&#]/.test(text[found.index - 1] ?? '')
    const kind = isCode ? 'secret' : kindOfName(name)
    if (!kind) continue
    const start = NAMED.lastIndex
    const pattern = tag ? ELEMENT_VALUE : quote ? QUOTED_VALUE[quote.at(-1) as '"' | "'"] : BARE_VALUE
    pattern.lastIndex = start
    const value = pattern.exec(text)?.[0] ?? ''
    NAMED.lastIndex = start + value.length
    if (value.trim() === '' || (isCode && !isOneTimeCode(name, value))) continue
    masked += text.slice(copied, start) + token(kind, value)
    copied = start + value.length
  }
  return masked + text.slice(copied)
}

/** In a query, `code` may be a stock code or an OAuth grant, and `key` a sort key or an API key. Length tells. */
export function isOneTimeCode(name: string, value: string): boolean {
  return value.length >= 16 && /^(?:code|key|ticket)$/i.test(name)
}
