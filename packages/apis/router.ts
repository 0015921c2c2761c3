import { parseApiName } from '../model/settings/api-name.js'
import type { When } from '../model/settings/settings.js'
import type { ListedApi } from '../model/settings/snapshot.js'
import { type HeaderList, headerValue, headerValues } from '../model/traffic/headers.js'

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
  /** Those with a `when` come first. */
  apis: ListedApi[]
}

/** Finds the declared API of a request. A literal segment beats a parameter, which beats `*`. */
export function createRouter(declared: ListedApi[]): (request: RequestHead, segments: string[]) => Found {
  const root: Node = { children: new Map(), apis: [] }
  for (const api of declared) {
    const { method, segments } = parseApiName(api.name)
    let node = root
    for (const segment of [method, ...segments]) {
      const child = node.children.get(segment) ?? { children: new Map(), apis: [] }
      node.children.set(segment, child)
      node = child
    }
    if (api.when) node.apis.unshift(api)
    else node.apis.push(api)
  }
  return (request, segments) => descend(root.children.get(request.method), request, segments, 0)
}

function descend(node: Node | undefined, request: RequestHead, segments: string[], depth: number): Found {
  if (!node) return undefined
  const segment = segments[depth]
  const found =
    segment === undefined
      ? pick(node, request)
      : ((segment === ':' ? undefined : descend(node.children.get(segment), request, segments, depth + 1)) ??
        descend(node.children.get(':'), request, segments, depth + 1))
  return found ?? pick(node.children.get('*'), request)
}

function pick(node: Node | undefined, request: RequestHead): Found {
  if (!node) return undefined
  let fields: ((name: string) => unknown[]) | undefined
  for (const api of node.apis) {
    const { when } = api
    if (!when) return api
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
