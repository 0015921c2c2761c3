import { onTestFinished } from 'vitest'
import { describeWith } from '../servers/describe-with.js'
import { IS_MYSQL, mariadb, mariadbThroughKnex } from './mysql-engine.js'
import { postgres } from './postgres-engine.js'
import { startCandidate } from './setup.js'

/** Each has the same members. Its pools and clients are used as those of pg are. */
const ENGINES = [postgres, mariadb, ...(IS_MYSQL ? [] : [mariadbThroughKnex])]

/** A contract that holds on every database. */
export function describeEngines(name, suite, engines = ENGINES) {
  for (const engine of engines) describeWith([engine.server], `${name}, on ${engine.name}`, () => suite(engine))
}

/** A candidate that is closed when the test ends. */
export async function testCandidate(options) {
  const candidate = await startCandidate(options)
  onTestFinished(candidate.close)
  return candidate
}

/** The SQLSTATE that a query fails with, or `ok`. */
export function code(query) {
  return query.then(
    () => 'ok',
    (error) => error.sqlState ?? error.code,
  )
}
