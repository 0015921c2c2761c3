import { hash } from 'node:crypto'
import type { Parameters } from './readings.js'

/** A block string, a string, a comment, a name or one other character. A string that is never closed is one token. */
const TOKEN = /"""[\s\S]*?(?:(?<!\\)"""|$)|"[^"\\\n\r]*(?:\\.[^"\\\n\r]*)*"?|#.*|\w+|[^\s,]/g
/** The names under which clients send the id of a persisted document. */
const ID_FIELD = /^(?:(?:doc|document|query|operation|persisted_?query)_?(?:id|hash)|hash|sha256hash)$/
const ENVELOPE_FIELD = /^(?:variables|operationname|extensions)(?:\[|$)/

/** Whether a text is a GraphQL document that defines a mutation, whichever of its operations is asked for. */
export function definesMutation(text: string): boolean {
  if (!/mutation/i.test(text)) return false
  // Parsers differ on whether these two characters end a comment.
  if (/[\u2028\u2029]/.test(text))
    return [' ', '\n'].some((space) => definesMutation(text.replace(/[\u2028\u2029]/g, space)))
  let depth = 0
  let first: string | undefined
  for (const [token] of text.matchAll(TOKEN)) {
    if (token[0] === '#' || token[0] === '"') continue
    first ??= token.toLowerCase()
    if (token === '{' && first === 'mutation') return true
    if (token === '{' || token === '(') depth++
    else if (token === '}' || token === ')') depth = Math.max(0, depth - 1)
    if (token === '}' && depth === 0) first = undefined
  }
  return false
}

export function isGraphqlPath(segments: string[]): boolean {
  return segments.some((segment) => /graphql|^gql$/i.test(segment))
}

/** The GraphQL documents that a request spells out. */
export function documentsIn(parameters: Parameters): string[] {
  return parameters.flatMap(([name, value]) =>
    name === 'query' && typeof value === 'string' && value.includes('{') ? value : [],
  )
}

/**
 * The ids by which a request names a document that only the server has, so that it may be a mutation. `atEndpoint` says
 * that the path is a GraphQL server's. Elsewhere, a field such as `id` counts only beside GraphQL's other fields.
 */
export function persistedIds(parameters: Parameters, atEndpoint: boolean): string[] {
  const documents = documentsIn(parameters)
  const isGraphql = atEndpoint || hasEnvelope(parameters)
  // Beside a document, `id` only numbers the request.
  const takesId =
    documents.length === 0 &&
    (atEndpoint || parameters.every(([name]) => name === 'id' || name === 'query' || ENVELOPE_FIELD.test(name)))
  const ids = parameters.flatMap(([name, value]): unknown[] => {
    if (name === 'extensions') return hashesIn(value)
    if (name.startsWith('extensions[')) return /hash\]$|id\]$/.test(name) ? [value] : []
    if (ID_FIELD.test(name))
      return isGraphql || (typeof value === 'string' && value.startsWith('sha256:')) ? [value] : []
    return name === 'id' && isGraphql && takesId ? [value] : []
  })
  const spelledOut = new Set(ids.length > 0 ? documents.map((document) => hash('sha256', document)) : [])
  return ids
    .flatMap((id) => (id === null || id === '' ? [] : typeof id === 'string' ? id : JSON.stringify(id)))
    .filter((id) => !spelledOut.has(id.replace(/^sha256:/, '').toLowerCase()))
}

/** Whether a request has GraphQL's `variables`, `operationName` or `extensions`. */
export function hasEnvelope(parameters: Parameters): boolean {
  return parameters.some(([name]) => ENVELOPE_FIELD.test(name))
}

function hashesIn(extensions: unknown): unknown[] {
  return Object.entries(extensions ?? {}).flatMap(([name, extension]) => {
    if (!/^persisted/i.test(name) || !extension) return []
    const ids = typeof extension === 'object' ? Object.entries(extension).filter(([key]) => key !== 'version') : []
    return ids.length > 0 ? ids.map(([, id]) => id) : [JSON.stringify(extension)]
  })
}
