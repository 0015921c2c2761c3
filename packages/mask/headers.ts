import { nameCounter } from '../body/format.js'
import { splitPair } from '../compare/cookie.js'
import { isPolicyHeader, replaceNonces } from '../compare/pages/tokens.js'
import { isSessionName, sessionShape } from '../compare/session.js'
import type { HeaderList } from '../model/traffic/headers.js'
import type { Scope } from './scope.js'
import { maskUrl } from './url.js'

const URL_HEADER = /^(?:(?:content-)?location|referer|x-(?:original|forwarded|rewrite)-ur[il])$/

/** `scope` is that of `$.headers`, and `query` that of `$.query`. */
export function maskHeaders(headers: HeaderList, scope: Scope, query: Scope): string[] {
  const countOf = nameCounter()
  return headers.map((text, i) => {
    if (i % 2 === 0) return scope.name(text)
    const name = (headers[i - 1] as string).toLowerCase()
    return maskHeader(name, text, scope.member(name, countOf(name)), query)
  })
}

export function maskHeader(name: string, value: string, scope: Scope, query: Scope): string {
  if (scope.all === 'exempt' || (name === 'access-control-allow-credentials' && value === 'true')) return value
  if (name === 'cookie') return value.replace(/[^; ][^;]*/g, (pair) => maskCookie(pair, scope))
  if (name === 'set-cookie') {
    return value.replace(/^([^;]*)(.*)$/s, (_, pair, attributes) => maskCookie(pair, scope) + scope.name(attributes))
  }
  if (scope.all) return scope.text(value)
  // A nonce gets the token that it has in the page.
  if (isPolicyHeader(name) && !scope.shared.isFirstEdition)
    return scope.text(replaceNonces(value, (nonce) => scope.token('csrf', nonce)))
  if (URL_HEADER.test(name)) return maskUrl(value, query)
  return scope.text(name === 'link' ? value.replace(/(?<=<)[^<>]*/g, (url) => maskUrl(url, query)) : value)
}

/** A session id gets a kind of its own, by which the comparator knows it again. */
function maskCookie(pair: string, scope: Scope): string {
  const [name, value] = splitPair(pair)
  if (!pair.includes('=')) return scope.token('cookie', name)
  if (value === '' || scope.settings.child(name).here.includes('exempt')) return pair
  return `${scope.name(name)}=${scope.token(isSessionName(name) && sessionShape(value) ? 'session' : 'cookie', value)}`
}
