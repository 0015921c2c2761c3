import { addOccurrence, type Fields, newFields } from '../body/value.js'
import { UUID_SOURCE } from './shape.js'

const SESSION_NAME = /(?:sess(?:ion)?(?:[-_.]?(?:id|key))?|(?:^|[-_.])s?sid|token|[cx]srf|jwt|\.sig)$|^aspsessionid/i
const RANDOM_RUN = new RegExp(`${UUID_SOURCE}|[A-Za-z0-9]{20,}`)

/** Whether a cookie's value is an id that each system makes up for itself. */
export function isSessionCookie(name: string, value: string): boolean {
  if (value === '' || value === '""') return false
  if (SESSION_NAME.test(name) || value.startsWith('[session:')) return true
  const run = RANDOM_RUN.exec(value)?.[0] ?? ''
  return /\d/.test(run) && /[a-z]/i.test(run) && !/^(?:%7B|[{[])/i.test(value)
}

/** The trimmed halves of `name=value`. */
export function splitPair(pair: string): [name: string, value: string] {
  const equals = pair.indexOf('=')
  return equals < 0 ? [pair.trim(), ''] : [pair.slice(0, equals).trim(), pair.slice(equals + 1).trim()]
}

/** `Set-Cookie` lines by cookie name, without session ids and expiry times but with all that they do to a client. */
export function cookiesValue(lines: string[], now: number): Fields {
  const cookies = newFields()
  for (const line of lines) {
    const [first = '', ...rest] = line.split(';')
    // With no equals sign, a cookie is all value and no name.
    const [name, value] = splitPair(first.includes('=') ? first : `=${first}`)
    const pairs = rest.map(splitPair)
    const attributes = new Map(pairs.filter(([key]) => key).map(([key, text]) => [key.toLowerCase(), text]))
    // Max-Age wins over Expires (RFC 6265 §5.3).
    const maxAge = Number.parseInt(attributes.get('max-age') ?? '', 10)
    const left = Number.isNaN(maxAge) ? Date.parse(attributes.get('expires') ?? '') - now : maxAge
    const cookie = newFields()
    cookie.lifetime = Number.isNaN(left) ? 'session' : left > 0 ? 'persistent' : 'deleted'
    if (!(left <= 0)) cookie.value = isSessionCookie(name, value) ? '(session id)' : value
    for (const [key, text] of attributes) {
      if (key === 'expires' || (key === 'max-age' && left <= 0)) continue
      const meaning = key === 'samesite' || key === 'domain' ? text.toLowerCase().replace(/^\./, '') : text
      addOccurrence(cookie, key === 'value' ? '@value' : key, meaning)
    }
    addOccurrence(cookies, name, cookie)
  }
  return cookies
}
