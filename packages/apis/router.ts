import { RE2JS } from 're2js'
import { parseApiName } from '../model/settings/api-name.js'
import { plainTemplate, segmentPattern } from '../model/settings/route-syntax.js'
import type { When } from '../model/settings/settings.js'
import { isOff, type ListedApi, operationLabelOf } from '../model/settings/snapshot.js'
import { type HeaderList, headerValue, headerValues } from '../model/traffic/headers.js'
import { entryOf } from '../runtime/maps.js'
import { operationOf } from './operations/operation.js'

/** A request whose body may not have arrived yet. */
export interface RequestHead {
  method: string
  url: string
  headers: HeaderList
  body?: Buffer
}

export const NEEDS_BODY: unique symbol = Symbol('needs body')
type Found = ListedApi | typeof NEEDS_BODY | undefined

interface Node {
  children: Map<string, Node>
  /** For the segments that are part text and part placeholder, the longest first. */
  patterns: { source: string; pattern: RE2JS; node: Node }[]
  /** By the label of their operation. */
  operations: Map<string, ListedApi>
  /** Those with a `when` come first. */
  apis: ListedApi[]
}

interface Search {
  request: RequestHead
  segments: string[]
  loose: boolean
}

/**
 * Finds the declared API of a request. A literal segment beats a pattern such as `*.do`, which beats a parameter, which
 * beats `*`. A loose router ignores letter case, and prefers an API that is off wherever a server might.
 */
export function createRouter(
  declared: ListedApi[],
  matching: 'exact' | 'loose' = 'exact',
): (request: RequestHead, segments: string[]) => Found {
  const loose = matching === 'loose'
  const cased = (segments: string[]): string[] => (loose ? segments.map((segment) => segment.toLowerCase()) : segments)
  const root = newNode()
  for (const api of declared) {
    // A stored name may be from a version that kept `<id>` or `**` as it was typed.
    const { method, segments } = parseApiName(api.name.replace(/ \S+/, plainTemplate))
    const { apis, operations } = cased(segments).reduce(childOf, entryOf(root.children, method, newNode))
    const operation = operationLabelOf(api)
    if (operation !== undefined) operations.set(operation, api)
    else if (api.when) apis.unshift(api)
    else apis.push(api)
    if (loose) apis.sort((a, b) => Number(!a.when) - Number(!b.when) || Number(isOff(b)) - Number(isOff(a)))
  }
  return (request, path) => descend(root.children.get(request.method), { request, segments: cased(path), loose }, 0)
}

function newNode(): Node {
  return { children: new Map(), patterns: [], operations: new Map(), apis: [] }
}

function childOf(parent: Node, segment: string): Node {
  const source = segment === '*' ? undefined : segmentPattern(segment)
  if (source === undefined) return entryOf(parent.children, segment, newNode)
  let entry = parent.patterns.find((each) => each.source === source)
  if (!entry) {
    entry = { source, pattern: RE2JS.compile(source, RE2JS.DOTALL), node: newNode() }
    parent.patterns.push(entry)
    parent.patterns.sort((a, b) => b.source.length - a.source.length)
  }
  return entry.node
}

function descend(node: Node | undefined, search: Search, depth: number): Found {
  if (!node) return undefined
  const segment = search.segments[depth]
  const found =
    segment === undefined
      ? pick(node, search)
      : ((segment === ':' ? undefined : descend(node.children.get(segment), search, depth + 1)) ??
        descendPatterns(node, search, depth) ??
        descend(node.children.get(':'), search, depth + 1))
  return found ?? pick(node.children.get('*'), search)
}

function descendPatterns({ patterns }: Node, search: Search, depth: number): Found {
  const { segments, loose } = search
  for (const { pattern, node } of patterns) {
    const found = pattern.matches(segments[depth] as string) ? descend(node, search, depth + 1) : undefined
    if (found) return found
    // In a servlet mapping or an Express route, `*` also stands for slashes.
    const spanning = loose && pattern.matches(segments.slice(depth).join('/')) ? pick(node, search) : undefined
    if (typeof spanning === 'object' && isOff(spanning)) return spanning
  }
  return undefined
}

/** A `when` beats an operation, which beats the plain template. A loose search prefers an operation that is off. */
function pick(node: Node | undefined, search: Search): Found {
  if (!node) return undefined
  const { request, loose } = search
  const found = pickByWhen(node, search)
  if (node.operations.size === 0 || found === NEEDS_BODY || (found?.when && (!loose || isOff(found)))) return found
  if (request.method === 'POST' && !request.body) return NEEDS_BODY
  const { label = '', members = [] } = operationOf(request) ?? {}
  const off = loose ? members.map((member) => node.operations.get(member)).find((api) => api && isOff(api)) : undefined
  return off ?? (found?.when ? found : (node.operations.get(label) ?? found))
}

function pickByWhen(node: Node, { request, loose }: Search): Found {
  let fields: ((name: string) => unknown[]) | undefined
  for (const api of node.apis) {
    const { when } = api
    if (!when) return api
    if (loose && isOff(api) && mayMeet(when, request)) return api
    if ('body' in when) {
      if (!request.body) return NEEDS_BODY
      fields ??= bodyFields(request.body, request)
      if (isOnly(fields(when.body), when)) return api
    } else if (isOnly(headValues(when, request), when)) return api
  }
  return undefined
}

/** A name given twice identifies nothing: legacy may have acted on the other value. */
function isOnly(values: unknown[], when: When): boolean {
  const [value] = values
  return values.length === 1 && typeof value !== 'object' && String(value) === String(when.equals)
}

/** Whether any value fits, in any letter case. Many servers merge the query and the form, so both are searched. */
function mayMeet(when: When, request: RequestHead): boolean {
  const { url, body } = request
  const name = 'header' in when ? undefined : 'query' in when ? when.query : when.body
  const values =
    name === undefined
      ? headValues(when as Exclude<When, { body: string }>, request)
      : [
          ...headValues({ query: name.toLowerCase(), equals: '' }, { ...request, url: url.toLowerCase() }),
          ...(body?.length ? bodyFields(body, request)(name) : []),
        ]
  const wanted = String(when.equals).toLowerCase()
  return values.flat().some((value) => typeof value !== 'object' && String(value).trim().toLowerCase() === wanted)
}

function headValues(when: Exclude<When, { body: string }>, { url, headers }: RequestHead): string[] {
  if ('query' in when)
    return url.includes('?') ? new URLSearchParams(url.slice(url.indexOf('?'))).getAll(when.query) : []
  // SOAP 1.1 §6.1.1 quotes the action, and many clients do not.
  return headerValues(headers, when.header).map((value) => value.replace(/^"(.*)"$/, '$1'))
}

/** Reads a form field, or a JSON member by its dotted name (`method`, `$.header.code`). */
function bodyFields(body: Buffer, { headers }: RequestHead): (name: string) => unknown[] {
  const text = new TextDecoder().decode(body)
  const isForm = /x-www-form-urlencoded/i.test(headerValue(headers, 'content-type') ?? '')
  if (isForm && !text.startsWith('{')) {
    const form = new URLSearchParams(text)
    return (name) => form.getAll(name)
  }
  let document: unknown
  try {
    document = JSON.parse(text)
  } catch {
    return () => []
  }
  return (name) => {
    const value = name.replace(/^\$\./, '').split('.').reduce(member, document)
    return value === undefined ? [] : [value]
  }
}

function member(parent: unknown, key: string): unknown {
  return parent && typeof parent === 'object' && Object.hasOwn(parent, key) ? Reflect.get(parent, key) : undefined
}

/** The APIs that a router finds: the declared ones, and the operations that have settings of their own. */
export function routed(apis: ListedApi[]): ListedApi[] {
  return apis.filter((api) => api.declared || operationLabelOf(api) !== undefined)
}
