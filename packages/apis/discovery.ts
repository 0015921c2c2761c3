import { isSafeMethod, parseApiName } from '../model/settings/api-name.js'

/** Per gateway. The store holds twice as many, since gateways can differ on which paths they met first. */
export const MAX_DISCOVERED = 2000
const MAX_SIBLINGS = 200
const MAX_DEPTH = 12
const PARAMETER = ':id'

/** Legacy's answers to an unknown path or client. They discover no API, so that scanners cannot fill the list. */
const REJECTION_STATUSES = new Set([400, 401, 403, 404, 405, 501, 502])

/** A word that a programmer chose: `orders`, `v2`, `report-2024.csv`, `계좌`. */
const WORD = /^[\p{L}\p{M}\p{N}._$~-]{1,64}$/u
const GENERATED = [
  /^[\d._-]+(\.[a-z]\w{1,4})?$/i, // 19063, 2027-01-02, 42.json
  /\d{3}(?!.*\.[a-z]\w{1,4}$)|\d{5}/i, // ACC-001; in a file name it takes more than a year
  /(\d+\D+){3}|\d\D+\d\D+\d/, // hashes, UUIDs, tokens
  /^[\da-f]{12,}$/i,
  /(?=[a-z\d]{16})[a-z]*\d+[a-z]/i, // a long run with a digit inside
  /^[A-Z]{16,}$/,
  /^[A-Z][A-Z.]{0,5}$/, // AAPL, KRW
]

interface Node {
  children: Map<string, Node>
  name?: string
}

export interface Discovery {
  /** The name of the API that a path folds into, if it has been discovered. */
  known(method: string, segments: string[]): string | undefined
  /** Discovers the API of a path, unless legacy rejected the request or a limit is reached. */
  discover(method: string, segments: string[], status: number): string | undefined
  /** Keeps an API that was discovered elsewhere, whatever the limits. */
  remember(name: string): void
}

/** Folds paths into templates: `/orders/19063` into `/orders/:id`. */
export function createDiscovery(): Discovery {
  const root: Node = { children: new Map() }
  let size = 0

  function fold(method: string, segments: string[]): { node: Node | undefined; folded: string[] } | undefined {
    if (segments.length > MAX_DEPTH) return undefined
    let node = root.children.get(method)
    const folded: string[] = []
    for (const segment of segments) {
      let key = segment
      if (!node?.children.has(segment)) {
        if (isValue(segment)) key = PARAMETER
        else if (node && node.children.size >= MAX_SIBLINGS) {
          // A word such as `cancel` must not inherit the mode of `POST /orders/:id`.
          if (!isSafeMethod(method)) return undefined
          key = PARAMETER
        }
      }
      folded.push(key)
      node = node?.children.get(key)
    }
    return { node, folded }
  }

  function add(method: string, folded: string[]): string {
    let node = root
    for (const key of [method, ...folded]) {
      const child = node.children.get(key) ?? { children: new Map() }
      node.children.set(key, child)
      node = child
    }
    if (!node.name) size++
    node.name = `${method} /${folded.join('/')}`
    return node.name
  }

  return {
    known: (method, segments) => fold(method, segments)?.node?.name,
    discover(method, segments, status) {
      const path = fold(method, segments)
      if (!path || path.node?.name) return path?.node?.name
      return REJECTION_STATUSES.has(status) || size >= MAX_DISCOVERED ? undefined : add(method, path.folded)
    },
    remember(name) {
      const { method, segments, label } = parseApiName(name)
      const folded = segments.map((segment) => (segment === ':' ? PARAMETER : segment))
      if (label === undefined && !segments.includes('*')) add(method, folded)
    },
  }
}

/** Anything that could be an id or personal data is a value, so it never becomes part of a name. */
function isValue(segment: string): boolean {
  if (!WORD.test(segment) || GENERATED.some((pattern) => pattern.test(segment))) return true
  // Random letters change case far more often than camelCase does.
  const pieces = segment.match(/[A-Z]?[a-z]+|[A-Z]|\d+/g) ?? []
  return pieces.length >= 6 && /[a-z][A-Z]/.test(segment) && segment.length / pieces.length < 2.8
}
