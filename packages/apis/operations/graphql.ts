import { isExecutableDefinitionNode, Kind, type OperationDefinitionNode, parse } from 'graphql/language/index.js'
import { LRUCache } from 'lru-cache'
import { mediaOf } from '../../body/media.js'
import { isQueryLabel, OTHER_QUERIES, QUERY_BATCH, UNKNOWN_OPERATION } from '../../model/settings/operation-label.js'
import { type HeaderList, headerValue } from '../../model/traffic/headers.js'
import { unlessThrown } from '../../runtime/unless-thrown.js'
import { documentsIn, persistedIds } from './graphql-request.js'
import { isName, listing, type Operation } from './labels.js'
import type { Parameters, Readings } from './readings.js'

/** For all documents in one request. They bound the time that a gateway spends on it. */
const MAX_LENGTH = 100_000
const MAX_BATCH = 1000

interface Definition {
  name?: string
  label: string
  fields: string[]
}

const UNKNOWN: Definition = { label: UNKNOWN_OPERATION, fields: [] }

/** Clients send the same few documents again and again. */
const definitions = new LRUCache<string, Definition[]>({
  max: 2000,
  maxSize: 4 * 2 ** 20,
  sizeCalculation: (_, document) => document.length + 1,
  memoMethod: definitionsIn,
})

/** An operation is labelled by its type and name, or by its root fields if it has no name. */
export function graphqlOperation({ query, sets, texts }: Readings, headers: HeaderList): Operation | undefined {
  const isBare = mediaOf(headerValue(headers, 'content-type')).type === 'application/graphql' && texts.length > 0
  const requests = isBare ? [query, ...texts.map((text): Parameters => [['query', text]])] : sets
  const namedInUrl = namesIn(query)
  const isTooLarge = requests.length > MAX_BATCH || requests.flatMap(documentsIn).join('').length > MAX_LENGTH
  const asked = isTooLarge ? [UNKNOWN] : requests.flatMap((parameters) => askedBy(parameters, namedInUrl))
  const [first] = asked
  if (!first) return undefined
  const members = asked.map(({ label }) => label)
  return { label: asked.length === 1 ? first.label : batchLabel(members), members, fields: first.fields }
}

function batchLabel(members: string[]): string {
  return members.every(isQueryLabel) ? QUERY_BATCH : (listing('batch ', members) ?? UNKNOWN_OPERATION)
}

function askedBy(parameters: Parameters, namedInUrl: unknown[]): Definition[] {
  const ids = persistedIds(parameters, true)
  if (ids.length > 0) return ids.map((id) => (isName(id) ? { label: `persisted ${id}`, fields: [] } : UNKNOWN))
  const names = [...namesIn(parameters), ...namedInUrl]
  return documentsIn(parameters).map((document) => {
    const fitting = definitions.memo(document).filter(({ name }) => names.every((asked) => asked === name))
    return (fitting.length === 1 && fitting[0]) || UNKNOWN
  })
}

function namesIn(parameters: Parameters): unknown[] {
  return [...new Set(parameters.flatMap(([key, name]) => (key === 'operationname' && name ? [name] : [])))]
}

/** The operations of a document. One that does not parse, or that defines types, has none. */
function definitionsIn(document: string): Definition[] {
  const all = unlessThrown(() => parse(document, { noLocation: true }).definitions) ?? []
  if (!all.every(isExecutableDefinitionNode)) return []
  return all.flatMap((node) => (node.kind === Kind.OPERATION_DEFINITION ? definitionOf(node) : []))
}

function definitionOf({ operation, name, selectionSet: { selections } }: OperationDefinitionNode): Definition {
  const roots = selections.map((node) => (node.kind === Kind.INLINE_FRAGMENT ? '...' : node.name.value))
  const label = name ? listing(`${operation} `, [name.value]) : listing(`${operation} {`, roots, '}')
  return {
    name: name?.value,
    label: label ?? (operation === 'query' ? OTHER_QUERIES : UNKNOWN_OPERATION),
    fields: selections.flatMap((node) => (node.kind === Kind.FIELD ? (node.alias ?? node.name).value : [])),
  }
}
