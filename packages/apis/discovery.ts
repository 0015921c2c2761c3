import { parseApiName } from '../model/settings/api-name.js'
import { entryOf } from '../runtime/maps.js'
import { isCollection, isGenerated, isNameOrSlug, mayBeSlug } from './segments.js'

/** Per gateway. The store holds twice as many, since gateways can differ on which paths they met first. */
export const MAX_DISCOVERED = 2000
/** How many unknown words may stand at one position before all of them are taken for slugs. */
const MAX_WORDS = { inCollection: 20, elsewhere: 200 }
const MAX_DEPTH = 12
const PARAMETER = ':id'
/** Stands where there were too many words. By it, the store and other gateways learn to fold them too. */
export const SLUG_PARAMETER = ':slugOrId'

/** Legacy's answers to an unknown path or client. They discover no API, so that scanners cannot fill the list. */
const REJECTION_STATUSES = new Set([400, 401, 403, 404, 405, 501, 502])

export function isRejection(status: number): boolean {
  return REJECTION_STATUSES.has(status)
}

interface Node {
  /** By word, and by `:` for any parameter. */
  children: Map<string, Node>
  /** The children that may turn out to be slugs. */
  words: Set<string>
  takesSlugs?: true
  isApi?: true
}

export interface Discovery {
  /** The name of the API that a path folds into, if it has been discovered. */
  known(method: string, segments: string[]): string | undefined
  /** Discovers the API of a path, unless legacy rejected the request or a limit is reached. */
  discover(method: string, segments: string[], status: number): string | undefined
  /** Keeps an API that was discovered elsewhere, whatever the limits. One with settings is never folded. */
  remember(name: string, hasSettings: boolean): void
}

/** Folds paths into templates: `/orders/19063` into `/orders/:id`. */
export function createDiscovery(): Discovery {
  const root = newNode()
  let size = 0

  function fold(method: string, segments: string[]): { node: Node | undefined; template: string[] } | undefined {
    if (segments.length > MAX_DEPTH) return undefined
    let node = root.children.get(method)
    const template: string[] = []
    for (const [i, segment] of segments.entries()) {
      let part = segment
      if (segment === ':' || !node?.children.has(segment)) {
        const previous = segments[i - 1] ?? ''
        const parameter = node?.takesSlugs ? SLUG_PARAMETER : PARAMETER
        if (isGenerated(segment)) part = parameter
        else {
          if (isNameOrSlug(segment, previous)) part = parameter
          else if (node && isFull(node, previous) && mayBeSlug(segment)) part = SLUG_PARAMETER
          if (part !== segment && mayBeAction(method, segments, i)) return undefined
        }
      }
      template.push(part)
      node = node?.children.get(keyOf(part))
    }
    return { node, template }
  }

  function add(method: string, template: string[], hasSettings: boolean): void {
    let node = entryOf(root.children, method, newNode)
    for (const part of template) {
      if (part === SLUG_PARAMETER) {
        node.takesSlugs = true
        for (const word of node.words) node.children.delete(word)
        node.words.clear()
      } else if (hasSettings) node.words.delete(part)
      else if (keyOf(part) !== ':' && !node.children.has(part) && mayBeSlug(part)) {
        if (node.takesSlugs) return
        node.words.add(part)
      }
      node = entryOf(node.children, keyOf(part), newNode)
    }
    if (!node.isApi) size++
    node.isApi = true
  }

  return {
    known(method, segments) {
      const path = fold(method, segments)
      return path?.node?.isApi && nameOf(method, path.template)
    },
    discover(method, segments, status) {
      const path = fold(method, segments)
      if (!path) return undefined
      if (!path.node?.isApi && (isRejection(status) || size >= MAX_DISCOVERED)) return undefined
      add(method, path.template, false)
      return nameOf(method, path.template)
    },
    remember(name, hasSettings) {
      const { method, template } = templateOf(name)
      if (template) add(method, template, hasSettings)
    },
  }
}

/** Gives each discovered name whose word has since turned out to be a slug the name under which it now counts. */
export function foldedSlugs(names: string[]): Map<string, string> {
  const templates = names.map(templateOf)
  const positionOf = (method: string, before: string[]): string => nameOf(method, before.map(keyOf))
  const positions = new Set(
    templates.flatMap(({ method, template = [] }) =>
      template.flatMap((part, i) => (part === SLUG_PARAMETER ? positionOf(method, template.slice(0, i)) : [])),
    ),
  )
  const folded = new Map<string, string>()
  for (const [n, { method, template = [] }] of positions.size > 0 ? templates.entries() : []) {
    for (const [i, part] of template.entries()) {
      if (keyOf(part) === ':' || !positions.has(positionOf(method, template.slice(0, i)))) continue
      if (!mayBeSlug(part) || mayBeAction(method, template, i)) continue
      template[i] = SLUG_PARAMETER
      folded.set(names[n] as string, nameOf(method, template))
    }
  }
  return folded
}

function isFull(node: Node, previous: string): boolean {
  return node.takesSlugs ?? node.words.size >= MAX_WORDS[isCollection(previous) ? 'inCollection' : 'elsewhere']
}

/** An unknown word such as `expedite` must not inherit the mode of `POST /orders/:id`, which may be a read. */
function mayBeAction(method: string, segments: string[], index: number): boolean {
  return method === 'POST' && index === segments.length - 1
}

/** It has no template if discovery could not have made it. */
function templateOf(name: string): { method: string; template?: string[] } {
  const { method, segments, label } = parseApiName(name)
  if (label !== undefined || segments.includes('*')) return { method }
  const written = name.split('/').slice(1).filter(Boolean)
  const parameterAt = (i: number): string => (written[i] === SLUG_PARAMETER ? SLUG_PARAMETER : PARAMETER)
  return { method, template: segments.map((segment, i) => (segment === ':' ? parameterAt(i) : segment)) }
}

function nameOf(method: string, template: string[]): string {
  return `${method} /${template.join('/')}`
}

function keyOf(part: string): string {
  return part.startsWith(':') ? ':' : part
}

function newNode(): Node {
  return { children: new Map(), words: new Set() }
}
