import { mayRead, JOURNAL_SCHEMA as SCHEMA, TRIGGERS } from '../../database/postgres/access.js'
import { CLOCK, PRINT_SETTINGS } from '../../database/postgres/row-text.js'
import { MAX_CHANGED_ROWS } from '../../model/writes/row-change.js'
import { MAX_ARMED_MS, RETENTION_MS } from '../state.js'

export { SCHEMA }

const DEFINER = 'SECURITY DEFINER SET search_path = pg_catalog, pg_temp'
const SWITCH = `'${SCHEMA}.armed_until'`

export const ARMED = `pg_catalog.pg_sequence_last_value(${SWITCH}) > ${CLOCK}`

/**
 * The one row of the log that is no entry: it says since when no entry has been lost. A crash, a failover or a restore
 * without data empties an unlogged table, and takes this row with it.
 */
export const MARKER = "xid = '0'"
const MARK = `INSERT INTO ${SCHEMA}.log (xid, relation) SELECT '0', 0
    WHERE NOT EXISTS (SELECT FROM ${SCHEMA}.log WHERE ${MARKER})`

/**
 * The body of the trigger function. Whatever can fail is tried in a block that catches errors and writes no row, since
 * a block that wrote would use up a transaction id for each row. The INSERT of no rows checks the rights and the
 * columns, and takes the lock.
 */
export const RECORD = `
DECLARE
  olds text[] := '{NULL}';
  new_text text;
BEGIN
  BEGIN
    IF (${ARMED}) IS NOT TRUE THEN RETURN NULL; END IF;
    INSERT INTO ${SCHEMA}.log (relation, old_row, new_row) SELECT TG_RELID, new_text, new_text WHERE false;
    IF row_security_active('${SCHEMA}.log') THEN RAISE insufficient_privilege; END IF;
    IF TG_OP IN ('INSERT', 'UPDATE') THEN new_text := format('%s', NEW); END IF;
    IF TG_OP IN ('UPDATE', 'DELETE') THEN olds := ARRAY[format('%s', OLD)]; END IF;
    IF TG_OP = 'TRUNCATE' AND ${mayRead('TG_RELID')} THEN
      EXECUTE format('SELECT ARRAY(SELECT format(''%%s'', t.*) FROM ONLY %s t LIMIT ${MAX_CHANGED_ROWS + 1})',
        TG_RELID::regclass) INTO olds;
    END IF;
    IF octet_length(olds[1])::bigint + coalesce(octet_length(new_text), 0) > 1e9 THEN RAISE program_limit_exceeded; END IF;
  EXCEPTION WHEN OTHERS THEN
    BEGIN
      PERFORM setval('${SCHEMA}.failed_at', ceil(${CLOCK})::bigint);
    EXCEPTION WHEN OTHERS THEN
    END;
    RETURN NULL;
  END;
  INSERT INTO ${SCHEMA}.log (relation, old_row, new_row) SELECT TG_RELID, unnest(olds), new_text;
  RETURN NULL;
END `

// The switch is a sequence because setting one survives the rehearsal's rollback. It is never advanced with
// nextval, which would change an application's lastval(). Entries need no order, so the log has no sequence either.
// The switch and the trigger function are kept if they exist, because dropping them would lock every table at once.
export const CREATE_JOURNAL = `
CREATE SCHEMA IF NOT EXISTS ${SCHEMA};
ALTER SCHEMA ${SCHEMA} OWNER TO CURRENT_USER;
GRANT ALL ON SCHEMA ${SCHEMA} TO CURRENT_USER;
DROP VIEW IF EXISTS ${SCHEMA}.entries CASCADE;
DROP TABLE IF EXISTS ${SCHEMA}.log CASCADE;
DROP SEQUENCE IF EXISTS ${SCHEMA}.failed_at;
DROP FUNCTION IF EXISTS ${SCHEMA}.arm, ${SCHEMA}.prune, ${SCHEMA}.clear;

CREATE SEQUENCE IF NOT EXISTS ${SCHEMA}.armed_until;
ALTER SEQUENCE ${SCHEMA}.armed_until OWNER TO CURRENT_USER;
CREATE SEQUENCE ${SCHEMA}.failed_at;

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

CREATE OR REPLACE FUNCTION ${SCHEMA}.record() RETURNS trigger LANGUAGE plpgsql ${DEFINER}
${PRINT_SETTINGS.map((setting) => `SET ${setting}`).join(' ')} AS $$${RECORD}$$;
ALTER FUNCTION ${SCHEMA}.record OWNER TO CURRENT_USER;

CREATE FUNCTION ${SCHEMA}.arm(ms int) RETURNS bigint LANGUAGE plpgsql ${DEFINER} AS $$
BEGIN
  RETURN setval(${SWITCH}, greatest(pg_sequence_last_value(${SWITCH}), ${CLOCK}::bigint + least(ms, ${MAX_ARMED_MS})));
END $$;

CREATE FUNCTION ${SCHEMA}.prune() RETURNS void LANGUAGE sql ${DEFINER} AS $$
  DELETE FROM ${SCHEMA}.log WHERE at < (SELECT ${CLOCK} - ${RETENTION_MS}) AND NOT ${MARKER};
  ${MARK}
$$;

-- Deletes the entries up to a time. Given none, it stops the logging and deletes them all.
CREATE FUNCTION ${SCHEMA}.clear(up_to float8) RETURNS void LANGUAGE sql ${DEFINER} AS $$
  SELECT setval(${SWITCH}, 1) WHERE up_to IS NULL;
  DELETE FROM ${SCHEMA}.log WHERE at <= coalesce(up_to, at) AND NOT ${MARKER};
  UPDATE ${SCHEMA}.log SET at = greatest(at, least(up_to, ${CLOCK})) WHERE ${MARKER}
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
GRANT ALL ON ${SCHEMA}.armed_until, ${SCHEMA}.failed_at, ${SCHEMA}.log TO CURRENT_USER;
GRANT EXECUTE ON FUNCTION ${SCHEMA}.record TO CURRENT_USER;
GRANT USAGE ON SCHEMA ${SCHEMA} TO PUBLIC;
GRANT SELECT ON ${SCHEMA}.armed_until, ${SCHEMA}.failed_at, ${SCHEMA}.entries TO PUBLIC;
GRANT EXECUTE ON FUNCTION ${SCHEMA}.arm, ${SCHEMA}.prune, ${SCHEMA}.clear TO PUBLIC`

/**
 * SQL that puts the journal's triggers on a table. Their condition runs with the writer's rights, so for a writer who
 * may not read the switch it leaves the question to the function.
 */
export function createTriggers(table: string): string {
  const when = `CASE WHEN pg_catalog.has_sequence_privilege(${SWITCH}::regclass, 'SELECT') THEN ${ARMED} ELSE true END`
  const action = `WHEN (${when}) EXECUTE FUNCTION ${SCHEMA}.record()`
  return `CREATE OR REPLACE TRIGGER ${TRIGGERS[0]} AFTER INSERT OR UPDATE OR DELETE ON ${table} FOR EACH ROW ${action};
    CREATE OR REPLACE TRIGGER ${TRIGGERS[1]} BEFORE TRUNCATE ON ${table} ${action};
    ALTER TABLE ${table} ${TRIGGERS.map((name) => `ENABLE ALWAYS TRIGGER ${name}`).join(', ')}`
}

/** Whether the trigger `g` has that condition. Those of release 0.1 do not. */
export const IS_GUARDED = "pg_catalog.pg_get_triggerdef(g.oid) LIKE '%has_sequence_privilege%'"

/** The tables that hold the applications' rows, as `c`. Partitions count one by one. */
export const APPLICATION_TABLES = `pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
  WHERE c.relkind = 'r' AND n.nspname !~ '^pg_' AND n.nspname NOT IN ('information_schema', '${SCHEMA}')
  AND c.oid NOT IN (SELECT objid FROM pg_catalog.pg_depend
    WHERE refclassid = 'pg_extension'::regclass AND classid = 'pg_class'::regclass AND deptype = 'e')`
export const TABLE_NAME = "pg_catalog.format('%I.%I', n.nspname, c.relname)"
