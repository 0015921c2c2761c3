import type pg from 'pg'
import { boundTo, currentScope } from '../scope.js'

type Callback = (error: Error | null, result?: unknown) => void

export interface QueryConfig extends Partial<pg.QueryConfig> {
  rowMode?: 'array'
  binary?: boolean
  callback?: Callback
}

/** A cursor, a stream or anything else that talks to the connection by itself. */
export interface Submittable extends pg.Submittable {
  text?: string
  cursor?: { text?: string }
  callback?: Callback
  handleError(error: Error, connection: pg.Connection): void
}

/** One call of `client.query`, whichever of its forms was used. */
export interface Query {
  config: QueryConfig
  submittable?: Submittable
}

/** Reads the arguments of `client.query`. */
export function queryIn([first, second, third]: unknown[]): Query {
  const callback = [third, second].find((arg) => typeof arg === 'function') as Callback | undefined
  if (typeof (first as Submittable).submit === 'function') {
    const submittable = first as Submittable
    submittable.callback ??= callback
    return { config: { text: submittable.text ?? submittable.cursor?.text }, submittable }
  }
  const config = (typeof first === 'string' ? { text: first } : first) as QueryConfig
  // Tagged templates keep these behind getters, which a spread would miss.
  const { text, values, name, types, rowMode, binary, callback: own } = config
  const given = second && typeof second !== 'function' ? (second as unknown[]) : values
  return { config: { ...config, text, values: given, name, types, rowMode, binary, callback: callback ?? own } }
}

/** Gives the caller `outcome` in the way that it asked for, and gives what `client.query` must return. */
export function deliver(client: pg.Client, query: Query, outcome: Promise<unknown>): unknown {
  const { submittable, config } = query
  const scope = currentScope()
  // On a tick of its own, what a callback throws is an uncaught exception, as it is with pg.
  const later = (call: () => void): void => process.nextTick(boundTo(scope, call))
  if (submittable) {
    outcome.catch((error) => later(() => submittable.handleError(error, client.connection)))
    return submittable
  }
  const { callback } = config
  if (!callback) return outcome
  outcome.then(
    (result) => later(() => callback(null, result)),
    (error) => later(() => callback(error)),
  )
  return undefined
}
