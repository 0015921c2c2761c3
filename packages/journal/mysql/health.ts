import type { Schema } from '../../database/mysql/catalogue.js'
import type { Run } from '../../database/run.js'
import { isCovered, isCurrent, isInstalled, journalTriggersOn, MANIFEST, PROBE, PROBE_PASSED } from './schema.js'

const LOCK_CONFLICT = [1205, 1213]
const MISSING = 'a part of it is missing, as after restoring only some tables'

/** Whether release 0.1 made some of the triggers. */
export function isOutdated({ tables }: Schema): boolean {
  return [...tables.values()].some((table) => !isCurrent(table) && isCovered(table))
}

/** Why the journal cannot log, if it cannot. Its triggers catch their errors, so nothing else would show that. */
export async function faultOf(run: Run, schema: Schema): Promise<string | undefined> {
  if (!isInstalled(schema)) return MISSING
  const tables = [...schema.tables.values()]
  if (isOutdated(schema) && (await errorOf(run("SELECT MD5('')")))) {
    return 'an earlier release installed it, and its triggers call MD5(), which this server does not have'
  }
  // That release's triggers have no probe, and do not catch their errors.
  if (!tables.some(isCurrent)) return undefined
  const triggers = [...tables.flatMap(journalTriggersOn), ...(schema.journal.get(MANIFEST) ?? [])]
  const definers = [...new Set(triggers.map(({ definer }) => definer).filter(Boolean))]
  if (definers.length > 1) return `its triggers run as different users: ${definers.join(', ')}`
  const error = await errorOf(run(`DELETE FROM ${MANIFEST} WHERE name = '${PROBE}'`))
  if (!error) return MISSING
  return error.message === PROBE_PASSED ? undefined : `a test entry could not be logged (${error.message})`
}

/** The error that the server answered with. Those that say nothing about the statement are thrown. */
function errorOf(query: Promise<unknown>): Promise<Error | undefined> {
  return query.then(
    () => undefined,
    (error) => (error.sqlState && !error.fatal && !LOCK_CONFLICT.includes(error.errno) ? error : Promise.reject(error)),
  )
}
