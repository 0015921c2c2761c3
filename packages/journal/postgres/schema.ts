import { mayRead, TRIGGERS } from '../../database/postgres/access.js'
import { CLOCK, PRINT_SETTINGS } from '../../database/postgres/row-text.js'
import { MAX_CHANGED_ROWS } from '../../model/writes/row-change.js'
import { MAX_ARMED_MS, RETENTION_MS } from '../state.js'

export const SCHEMA = 'understudy_journal'

const DEFINER = 'SECURITY DEFINER SET search_path = pg_catalog, pg_temp'

// The switch is a sequence because setting one survives the rehearsal's rollback. It is never advanced with
// nextval, which would change an application's lastval(). Entries need no order, so the log has no sequence either.
export const CREATE_JOURNAL = `
CREATE SCHEMA ${SCHEMA};
CREATE SEQUENCE ${SCHEMA}.armed_until;

CREATE UNLOGGED TABLE ${SCHEMA}.log (
  xid xid8 NOT NULL DEFAULT pg_current_xact_id(),
  at float8 NOT NULL DEFAULT ${CLOCK},
  role name NOT NULL DEFAULT session_user,
  application text NOT NULL DEFAULT current_setting('application_name'),
  pid int NOT NULL DEFAULT pg_backend_pid(),
  relation oid NOT NULL,
  old_row text,
  new_row text
);
CREATE INDEX ON ${SCHEMA}.log (xid);

CREATE FUNCTION ${SCHEMA}.record() RETURNS trigger LANGUAGE plpgsql ${DEFINER}
${PRINT_SETTINGS.map((setting) => `SET ${setting}`).join(' ')} AS $$
BEGIN
  IF TG_OP <> 'TRUNCATE' THEN
    INSERT INTO ${SCHEMA}.log (relation, old_row, new_row) VALUES (TG_RELID,
      CASE WHEN TG_OP <> 'INSERT' THEN format('%s', OLD) END, CASE WHEN TG_OP <> 'DELETE' THEN format('%s', NEW) END);
  ELSIF ${mayRead('TG_RELID')} THEN
    EXECUTE format('INSERT INTO ${SCHEMA}.log (relation, old_row)
      SELECT $1, format(''%%s'', t.*) FROM ONLY %s t LIMIT ${MAX_CHANGED_ROWS + 1}', TG_RELID::regclass) USING TG_RELID;
  ELSE
    INSERT INTO ${SCHEMA}.log (relation) VALUES (TG_RELID);
  END IF;
  RETURN NULL;
END $$;

CREATE FUNCTION ${SCHEMA}.arm(ms int) RETURNS bigint LANGUAGE plpgsql ${DEFINER} AS $$
BEGIN
  RETURN setval('${SCHEMA}.armed_until',
    greatest(pg_sequence_last_value('${SCHEMA}.armed_until'), ${CLOCK}::bigint + least(ms, ${MAX_ARMED_MS})));
END $$;

CREATE FUNCTION ${SCHEMA}.prune() RETURNS void LANGUAGE sql ${DEFINER} AS $$
  DELETE FROM ${SCHEMA}.log WHERE at < (SELECT ${CLOCK} - ${RETENTION_MS})
$$;

-- Everyone sees that a table was written, but its values only if they may read the table itself.
CREATE VIEW ${SCHEMA}.entries AS
SELECT xid, at, role, application, pid, relation,
  CASE WHEN entitled THEN old_row END AS old_row, CASE WHEN entitled THEN new_row END AS new_row
FROM ${SCHEMA}.log, LATERAL (SELECT coalesce(pg_partition_root(relation)::oid, relation) AS root OFFSET 0) r,
  LATERAL (SELECT ${mayRead('root')} AS entitled OFFSET 0) e;

-- Default privileges may have handed the new objects to other roles.
DO $$
DECLARE grantee text;
BEGIN
  FOR grantee IN SELECT DISTINCT a.grantee::regrole::text FROM pg_default_acl, aclexplode(defaclacl) a
    WHERE a.grantee NOT IN (0, (SELECT oid FROM pg_roles WHERE rolname = current_user)) UNION SELECT 'PUBLIC'
  LOOP
    EXECUTE format('REVOKE ALL ON SCHEMA ${SCHEMA} FROM %1$s; REVOKE ALL ON ALL TABLES IN SCHEMA ${SCHEMA} FROM %1$s;
      REVOKE ALL ON ALL SEQUENCES IN SCHEMA ${SCHEMA} FROM %1$s;
      REVOKE ALL ON ALL FUNCTIONS IN SCHEMA ${SCHEMA} FROM %1$s', grantee);
  END LOOP;
END $$;
GRANT USAGE ON SCHEMA ${SCHEMA} TO PUBLIC;
GRANT SELECT ON ${SCHEMA}.armed_until, ${SCHEMA}.entries TO PUBLIC;
GRANT EXECUTE ON FUNCTION ${SCHEMA}.arm, ${SCHEMA}.prune TO PUBLIC`

export const ARMED = `pg_catalog.pg_sequence_last_value('${SCHEMA}.armed_until') > ${CLOCK}`
export const INSTALLED = `EXISTS (SELECT FROM pg_catalog.pg_namespace WHERE nspname = '${SCHEMA}')`

/** SQL that puts the journal's triggers on a table. */
export function createTriggers(table: string): string {
  const action = `WHEN (${ARMED}) EXECUTE FUNCTION ${SCHEMA}.record()`
  return `CREATE OR REPLACE TRIGGER ${TRIGGERS[0]} AFTER INSERT OR UPDATE OR DELETE ON ${table} FOR EACH ROW ${action};
    CREATE OR REPLACE TRIGGER ${TRIGGERS[1]} BEFORE TRUNCATE ON ${table} ${action};
    ALTER TABLE ${table} ${TRIGGERS.map((name) => `ENABLE ALWAYS TRIGGER ${name}`).join(', ')}`
}

/** The tables that hold the applications' rows, as `c`. Partitions count one by one. */
export const APPLICATION_TABLES = `pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
  WHERE c.relkind = 'r' AND n.nspname !~ '^pg_' AND n.nspname NOT IN ('information_schema', '${SCHEMA}')
  AND c.oid NOT IN (SELECT objid FROM pg_catalog.pg_depend
    WHERE refclassid = 'pg_extension'::regclass AND classid = 'pg_class'::regclass AND deptype = 'e')`
export const TABLE_NAME = "pg_catalog.format('%I.%I', n.nspname, c.relname)"
