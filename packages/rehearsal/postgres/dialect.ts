import type { Dialect } from '../dialect.js'
import { classify, type Work } from './classify.js'
import { faultError, stopFor } from './errors.js'
import { openStage } from './transaction.js'

/** `loadParser` must have resolved before `postgres.parse` is called. */
export { loadModule as loadParser } from 'libpg-query'

export const postgres: Dialect<Work> = { parse: classify, open: openStage, error: faultError, stopFor }
