import { decodeField, formFields } from '../body/formats/form.js'
import { maskName, maskString, repeatedBelow, type Scope } from './scope.js'
import { isOneTimeCode, maskText } from './sensitive.js'

/** Masks a piece as it reads once decoded. One with nothing to hide keeps its spelling. */
function maskEncoded(piece: string, scope: Scope, mask: (text: string) => string): string {
  const text = decodeField(piece, 'utf-8')
  if (typeof text !== 'string') return scope.all === 'exempt' ? piece : scope.token('binary', text)
  // A plus is a space, except where it is part of an address or starts a phone number.
  const meant = /@|%40|^\+\d/.test(piece) ? text.replace(/^ (?=\d)| (?=[\w.-]{1,64}@)/g, '+') : text
  const masked = mask(meant)
  return masked === meant ? piece : encode(masked)
}

function encode(text: string): string {
  return encodeURIComponent(Buffer.from(text).toString()).replace(/%5B([a-z-]+)%3A([a-z]+)%5D/g, '[$1:$2]')
}

/** Masks a form or a query, given with one character per byte. Text in another charset comes out as UTF-8. */
export function maskForm(form: string, scope: Scope, charset?: string): string {
  const scopeOf = repeatedBelow(scope)
  const recoded = (piece: string): string => {
    const text = /[\x80-\xff]|%[89a-f]/i.test(piece) ? decodeField(piece, charset) : undefined
    return typeof text === 'string' ? encode(text) : piece
  }
  return formFields(form)
    .map(([encodedName, value]) => {
      const name = decodeField(encodedName, charset).toString()
      const field = scopeOf(name, isOneTimeCode(name, value) ? 'secret' : undefined)
      const safeName = maskEncoded(recoded(encodedName), scope, (text) => maskName(text, scope))
      return `${safeName}=${maskEncoded(recoded(value), field, (text) => maskString(text, field))}`
    })
    .join('&')
}

/** Masks a URL, absolute or not, given with one character per byte. `query` is the scope of `$.query`. */
export function maskUrl(url: string, query: Scope): string {
  const [, origin = '', path = '', search, fragment] =
    /^((?:[a-z][\w+.-]*:)?\/\/[^/?#]*)?([^?#]*)(?:\?([^#]*))?(?:#(.*))?$/is.exec(url) ?? []
  const plain = { ...query, all: undefined }
  const piece = (text: string): string => maskEncoded(text, plain, (decoded) => maskText(decoded, query.token))
  const pairs = (text: string): string => (text.includes('=') ? maskForm(text, query) : piece(text))
  return [
    origin.replace(/(?<=\/\/).*(?=@)/s, (userinfo) => query.token('secret', userinfo)),
    path.replace(/(;[^;/=]*=)([^;/]*)|[^;/]+/g, (segment, name?: string, value = '') =>
      name ? `;${maskForm(name.slice(1) + value, plain)}` : piece(segment),
    ),
    search === undefined ? '' : `?${pairs(search)}`,
    fragment === undefined ? '' : `#${pairs(fragment)}`,
  ].join('')
}
