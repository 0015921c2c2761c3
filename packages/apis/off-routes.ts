import { unescape as percentDecode } from 'node:querystring'
import { apiId, parseApiName, pathSegments } from '../model/settings/api-name.js'
import { isOff, type ListedApi } from '../model/settings/snapshot.js'
import type { Discovery } from './discovery.js'
import { createRouter, type RequestHead, routed } from './router.js'

type Api = Pick<ListedApi, 'name' | 'declared'>

const SCRIPT = /\.(?:php|aspx?|ashx|jsp|cgi|cfm)$/i
const FRONT_CONTROLLER = /^(?:index|app)\.php$/i
/** A format that Rails and Spring take off, or the dots and spaces that Windows does. */
const SUFFIX = /(?<=[^.])(?:\.\w{1,8}|[. ]{1,8})$/

/**
 * Gives a test of whether a request that counts under `api` may reach the handler of another API, which must not be
 * replayed. Servers differ in which spellings of a path they take for the same, so every such spelling counts.
 */
export function offRoutes(apis: ListedApi[], discovery: Discovery): (api: Api, request: RequestHead) => boolean {
  const off = apis.filter(isOff)
  const methods = new Set(off.map(({ name }) => parseApiName(name).method))
  const discovered = new Set(off.flatMap(({ name, declared }) => (declared ? [] : apiId(name.toLowerCase()))))
  const route = createRouter(methods.size > 0 ? routed(apis) : [], 'loose')

  function reaches(api: Api, request: RequestHead, segments: string[]): boolean {
    const found = route(request, segments)
    if (found) return typeof found === 'object' && isOff(found)
    if (discovered.size === 0 || api.declared) return false
    return [segments, segments.map((segment) => segment.toLowerCase())].some((path) => {
      const name = discovery.known(request.method, path) ?? `${request.method} /${path.join('/')}`
      return discovered.has(apiId(name.toLowerCase()))
    })
  }

  return (api, request) => {
    // Servers answer HEAD by running the GET handler.
    const asked = request.method === 'HEAD' && !api.declared ? ['HEAD', 'GET'] : [request.method]
    return asked.some(
      (method) =>
        methods.has(method) &&
        spellingsOf(request.url, api).some((segments) => reaches(api, { ...request, method }, segments)),
    )
  }
}

/** The paths that a server may take a URL for. */
function spellingsOf(url: string, api: Api): string[][] {
  const path = resolvedSegments(url).filter((segment) => !FRONT_CONTROLLER.test(segment))
  const spellings = [pathSegments(url), path]
  const script = path.findIndex((segment) => SCRIPT.test(segment))
  const last = path.at(-1) ?? ''
  // An API that is declared as `/report.csv` is not `/report`.
  const isOwn = (text: string): boolean => api.declared && api.name.includes(text)
  if (script >= 0 && !isOwn(`${path[script]}/`)) spellings.push(path.slice(0, script + 1))
  const suffix = SUFFIX.exec(last)
  if (suffix && !isOwn(suffix[0])) spellings.push([...path.slice(0, -1), last.slice(0, suffix.index)])
  return spellings
}

/** The segments of a path once encoded slashes, backslashes, `.` and `..` have had their effect. */
export function resolvedSegments(url: string): string[] {
  const [path = ''] = url.split(/[?#]/, 1)
  const segments: string[] = []
  for (const part of (path.includes('%') ? percentDecode(percentDecode(path)) : path).split(/[/\\]/)) {
    const segment = part.replace(/[;\0].*/s, '').trim()
    if (segment === '..') segments.pop()
    else if (segment && segment !== '.') segments.push(segment)
  }
  return segments
}
