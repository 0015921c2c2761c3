import { LRUCache } from 'lru-cache'
import type { ValueContext } from './context.js'

/** As it stands in a URL, in JSON that escapes slashes, and inside another URL's query. */
const SCHEME = String.raw`(?:https?(?::|%3A))?(?://|\\/\\/|%2F%2F)`
const COLON = '(?::|%3A)'
/** Without a scheme, only a port or a dot tells a host from a word. */
const HOST_LIKE = /[:.]|%3A|\/\//i

/** For a list of hosts, a pattern that splits a text into what leads up to each origin, its scheme and its host. */
const splitters = new LRUCache<string, RegExp>({
  max: 100,
  memoMethod(list) {
    const hosts = list.split('\n').map((host) => host.replace(/[^\w:]/g, '\\$&').replace(/:(?=\d+$)/, COLON))
    const host = `(?:${hosts.join('|')})(?:${COLON}(?:80|443))?`
    return new RegExp(String.raw`(${SCHEME}|(?<![\w.@-]))(${host})(?![\w@-]|\.\w|${COLON}\d)`, 'i')
  },
})

/** A host as it is compared: a default port says nothing. */
export function bareHost(host: string): string {
  return host
    .toLowerCase()
    .replace('%3a', ':')
    .replace(/:(?:80|443)$/, '')
}

/** The candidate's text, with legacy's origin wherever both sides name their own. */
export function withLegacyOrigins(legacy: string, candidate: string, context: ValueContext): string {
  const { legacyHosts = [], candidateHosts = [] } = context
  if (legacyHosts.length === 0 || candidateHosts.length === 0 || !HOST_LIKE.test(legacy)) return candidate
  const [ourHosts, theirHosts] = [legacyHosts.map(bareHost), candidateHosts.map(bareHost)]
  const splitter = splitters.memo([...ourHosts, ...theirHosts].join('\n'))
  const [ours, theirs] = [legacy.split(splitter), candidate.split(splitter)]
  if (ours.length === 1 || ours.length !== theirs.length) return candidate
  for (let i = 1; i < ours.length; i += 3) {
    const [scheme = '', host = ''] = ours.slice(i, i + 2)
    const [theirScheme = '', theirHost = ''] = theirs.slice(i, i + 2)
    const areOwn = ourHosts.includes(bareHost(host)) && theirHosts.includes(bareHost(theirHost))
    const spelledAlike = scheme.replace(/^https/i, 'http') === theirScheme.replace(/^https/i, 'http')
    // On one and the same host, a change of scheme is behaviour.
    if (areOwn && spelledAlike && HOST_LIKE.test(scheme + host) && bareHost(host) !== bareHost(theirHost))
      theirs.splice(i, 2, scheme, host)
  }
  return theirs.join('')
}
