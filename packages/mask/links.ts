import { unescape as unescapeAll } from 'node:querystring'
import { announcesToken, isCollection, isRouteName, isUserName } from '../apis/segments.js'
import { isUuid } from '../compare/shape.js'
import { meaningOf } from './names.js'
import { looksRandom } from './personal.js'
import { holdsToken, type Kind, type Tokenize } from './token.js'

// A link may carry a credential that no name gives away. These functions change nothing but the masked pieces.

/** An absolute URL, or a path where a word could start. */
const LINK = /(?:(?<=\w:)\/|(?<![\w</.:*\]-]))\/[\w@~?][^\s"'<>\\]*/g
const PARAMETER = /([?&#;])([^=&#;?]{1,100})=([^&#]+)/g
/** `ORD-2027-000123`, `US0378331005`, `2027-01-02T09:00`. */
const READABLE_ID = /^[A-Za-z]{0,5}[\d:.TZ_-]+$|^0x/
/** Their members are credentials: `/sessions/…`. */
const TOKEN_LISTS = /(?:token|session|reset|invite|invitation|confirmation|verification|activation)s?$/i
/** What follows is a credential if it looks random, and else an id. */
const MAY_LEAD_TO_TOKEN = /^(?:s|t|d|dl|key|share|shared|download|hook|webhook|auth|login|sso|feed|ical|join|pay)s?$/i
const HASHED = /^(?:commit|blob|tree|tx|block|order|item|avatar|static|image|img|media|id)$|^sha/i
const ASSET = /\.(?:m?js|css|map|png|jpe?g|gif|svg|webp|ico|woff2?)$/i
const TOKEN_NAMES = /^(?:t|k|tk|rt|at|ak|invite|reset|magic)$/i
const MAY_NAME_TOKEN =
  /^(?:code|key|ticket|state|nonce|hash|(?!v$|q$|\w?id$|ref|sku|sha|rev|ver|tag|tx|org|app)\w{1,3})$/i

/** Masks the credentials and user names in each link of a text. */
export function maskLinks(text: string, token: Tokenize): string {
  return text.replace(LINK, (link) => maskLink(link, token))
}

/** `exempt` says whether to leave alone a query parameter or, given no name, the path. */
export function maskLink(link: string, token: Tokenize, exempt?: (name?: string) => boolean): string {
  const [, origin = '', path = '', rest = ''] = /^((?:[a-z][\w+.-]*:)?\/\/[^/?#]*)?([^?#]*)(.*)$/is.exec(link) ?? []
  const written = path.split('/')
  const segments = written.map((segment) => percentDecode(segment.replace(/;.*/s, '')))
  const masked = written.map((segment, i) => {
    const plain = segments[i] as string
    if (!/\D/.test(plain) || holdsToken(plain) || exempt?.()) return segment
    const kind = isLinkToken(segments, i) ? 'secret' : isUserName(plain, segments[i - 1] ?? '') ? 'name' : undefined
    return kind ? segment.replace(/^[^;]*/, (value) => token(kind, value)) : segment
  })
  const isAnnounced = rest !== '' && segments.some(announcesToken)
  const query = rest.replace(PARAMETER, (whole, before, encodedName, value) => {
    const name = percentDecode(encodedName)
    const kind = holdsToken(value) || exempt?.(name) ? undefined : kindOfParameter(name, value, isAnnounced)
    return kind ? `${before}${encodedName}=${token(kind, value)}` : whole
  })
  return origin + masked.join('/') + query
}

/** Whether the segment at `index` is a credential, going by its look and the two segments before it. */
export function isLinkToken(segments: string[], index: number): boolean {
  const [segment = '', previous = '', earlier = ''] = [index, index - 1, index - 2].map((i) => segments[i])
  if (segment.length < 8 || READABLE_ID.test(segment) || ASSET.test(segment) || isRouteName(segment)) return false
  if (announcesToken(previous) || TOKEN_LISTS.test(previous)) return true
  // Some frameworks put the user's id before the token.
  const leads = (each: string): boolean => MAY_LEAD_TO_TOKEN.test(each) || announcesToken(each)
  const isNear = leads(previous) || (leads(earlier) && !isCollection(previous))
  if (isUuid(segment)) return announcesToken(earlier) && isNear
  if (/^[a-z]{2,8}_[^_]+$/.test(segment) || isTitle(segment)) return false
  if (isNear) return looksRandom(segment, 12)
  if (isCollection(previous) || HASHED.test(previous)) return false
  return looksRandom(segment, /[a-z]/.test(segment) && /[A-Z]/.test(segment) ? 24 : 32)
}

/** Whether a parameter is a credential although its name is no word for one: `?t=…`. */
export function isTokenParameter(name: string, value: string): boolean {
  if (value.length < 8 || READABLE_ID.test(value)) return false
  if (TOKEN_NAMES.test(name)) return /^[\w.~+/=%-]+$/.test(value) && (/\d/.test(value) || value.length >= 16)
  return MAY_NAME_TOKEN.test(name) && !isUuid(value) && !isTitle(value) && looksRandom(value, 10)
}

function kindOfParameter(name: string, encoded: string, isAnnounced: boolean): Kind | undefined {
  const value = percentDecode(encoded)
  const { test, isPlain } = meaningOf(name)
  if (isTokenParameter(name, value)) return 'secret'
  if (isAnnounced && !isPlain && (/^(?:code|key|c|k)$/.test(name) || looksRandom(value, 12))) return 'secret'
  // A link in a link, such as where to go after signing in. Only one level is opened, which keeps the time linear.
  const segments = value.includes('/') ? value.split(/[/?&#]/) : []
  const holdsSecret = segments.some((segment, i) => {
    const [inner = '', given] = segment.split('=', 2)
    return given === undefined ? isLinkToken(segments, i) : isTokenParameter(inner, given)
  })
  return holdsSecret ? 'secret' : test?.(value)
}

function percentDecode(text: string): string {
  return text.includes('%') ? unescapeAll(text) : text
}

function isTitle(segment: string): boolean {
  return /(?:^|[-_])[a-z]{3,}[-_][a-z]{3,}(?:[-_.]|$)/.test(segment)
}
