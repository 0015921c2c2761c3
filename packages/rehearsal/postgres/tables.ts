import type { Catalogue, Table } from '../../database/postgres/catalogue.js'
import type { Run } from '../../database/run.js'
import { OWN_NAME } from './classify.js'

const RESOLVE = 'SELECT pg_catalog.to_regclass($1)::pg_catalog.oid, current_user'

/**
 * Finds the tables that a rehearsal's statements name. Describing one takes several times as long as a small write, so
 * for a name that comes again it only asks whether the search path and the role still give it the same meaning.
 */
export function tablesByName(run: Run, catalogue: Catalogue): Catalogue['byName'] {
  const known = new Map<string, Table | undefined>()
  return async (name) => {
    const table = known.get(name)
    if (table) {
      const [[oid, role] = []] = await run(RESOLVE, [name], `${OWN_NAME}resolve`)
      if (oid === table.oid && role === table.role) return table
    }
    known.set(name, await catalogue.byName(name))
    return known.get(name)
  }
}
