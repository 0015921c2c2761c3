import type { Dialect } from '../dialect.js'
import { type Analysis, classify } from './classify.js'
import { faultError, stopFor } from './errors.js'
import { beginTransaction } from './transaction.js'

/** `loadParser` must have resolved before `postgres.parse` is called. */
export { loadModule as loadParser } from 'libpg-query'

export const postgres: Dialect<Analysis> = { parse: classify, open: beginTransaction, error: faultError, stopFor }
