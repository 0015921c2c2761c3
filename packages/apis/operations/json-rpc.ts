import { isName, listing, type Operation } from './labels.js'
import type { Parameters, Readings } from './readings.js'

/** A call is labelled by its method, and a batch by all of its methods. */
export function jsonRpcOperation({ query, sets }: Readings): Operation | undefined {
  // Some servers take the method from the query string too.
  if (query.some(([name]) => name === 'method')) return undefined
  const members = sets.filter((parameters) => parameters !== query).map(methodOf)
  if (members.length === 0 || !members.every(isName)) return undefined
  const label = members.length === 1 ? members[0] : listing('batch ', members)
  return label === undefined ? undefined : { label, members }
}

function methodOf(parameters: Parameters): unknown {
  const names = parameters.map(([name]) => name)
  // Version 1.0 does not name itself.
  const isCall = names.includes('jsonrpc') || names.toSorted().join() === 'id,method,params'
  const methods = parameters.filter(([name]) => name === 'method')
  return isCall && methods.length === 1 ? methods[0]?.[1] : undefined
}
