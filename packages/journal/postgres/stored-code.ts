import { firstColumn, type Run } from '../../database/run.js'
import { SCHEMA } from './schema.js'

const OWN = `NOT IN ('pg_catalog', 'information_schema', '${SCHEMA}')`

// A trigger stands for the name of its function, whose code the next round finds. Functions in C are taken to read
// no table, and those in another language than SQL and PL/pgSQL to read any.
const CODE = `WITH named AS (SELECT oid FROM pg_class WHERE lower(relname) = ANY ($1) AND relnamespace::regnamespace::text ${OWN}),
    used AS (SELECT oid FROM named UNION SELECT relid FROM named, pg_partition_tree(oid))
  SELECT CASE WHEN lanname IN ('sql', 'plpgsql') THEN coalesce(pg_get_function_sqlbody(p.oid), prosrc) END
    FROM pg_proc p JOIN pg_language l ON l.oid = prolang
    WHERE lower(proname) = ANY ($1) AND pronamespace::regnamespace::text ${OWN} AND lanname NOT IN ('c', 'internal')
  UNION ALL SELECT quote_ident(proname) FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid
    WHERE tgrelid IN (TABLE used) AND pronamespace::regnamespace::text ${OWN}
  UNION ALL SELECT pg_get_ruledef(oid) FROM pg_rewrite WHERE ev_class IN (TABLE used)
  UNION ALL SELECT concat_ws(' ', 'policy', pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid))
    FROM pg_policy WHERE polrelid IN (TABLE used)
  UNION ALL SELECT quote_ident(proname) FROM pg_depend JOIN pg_proc p ON p.oid = refobjid
    WHERE refclassid = 'pg_proc'::regclass AND (classid, objid) IN (
      SELECT tableoid, oid FROM pg_attrdef WHERE adrelid IN (TABLE used)
      UNION ALL SELECT tableoid, oid FROM pg_constraint WHERE conrelid IN (TABLE used))`

/** The code of the routines with these names, and the rules, triggers, policies, defaults and checks of such tables. */
export async function codeOf(run: Run, names: string[]): Promise<(string | null)[]> {
  return firstColumn(await run(CODE, [names]))
}
