// An API that is one operation of a GraphQL, JSON-RPC or SOAP endpoint has the operation as its label. The label is all
// that a verifier or the store knows of a discovered API, so it also says whether the operation reads.

const GRAPHQL = /^(?:(?:query|mutation|subscription|persisted) \S+|batch \S.*|unknown operation)$/

export const QUERY_BATCH = 'query (batch)'
export const OTHER_QUERIES = 'query (other)'
export const UNKNOWN_OPERATION = 'unknown operation'

/** Whether a request can have this label. That of a JSON-RPC or SOAP operation is one word. */
export function isOperationLabel(method: string, label: string): boolean {
  return method === 'POST' ? GRAPHQL.test(label) || !label.includes(' ') : method === 'GET' && GRAPHQL.test(label)
}

export function isQueryLabel(label: string): boolean {
  return label.startsWith('query ')
}

/** The id of the persisted GraphQL document that a label names. */
export function persistedIdIn(label: string | undefined): string | undefined {
  return /^persisted (\S+)$/.exec(label ?? '')?.[1]
}
