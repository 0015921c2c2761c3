import { IS_MYSQL } from './mysql-engine.js'

export const WRITE = 'UPDATE accounts SET balance = balance + 1 WHERE id = 1'

export const ROUTINES = {
  postgres: `CREATE PROCEDURE pay() LANGUAGE plpgsql AS $$ BEGIN ${WRITE}; COMMIT; END $$;
    CREATE FUNCTION drop_guard() RETURNS void LANGUAGE plpgsql AS $$ BEGIN EXECUTE 'CLOSE ALL'; END $$;`,
  mariadb: `CREATE PROCEDURE pay() BEGIN ${WRITE}; COMMIT; END;
    CREATE PROCEDURE pay_again() BEGIN START TRANSACTION READ WRITE; ${WRITE}; COMMIT; END;
    CREATE PROCEDURE pay_quietly() BEGIN DECLARE CONTINUE HANDLER FOR SQLEXCEPTION BEGIN END; ${WRITE}; COMMIT; ROLLBACK; ${WRITE}; END;
    CREATE PROCEDURE run(text text) BEGIN SET @text = text; PREPARE s FROM @text; EXECUTE s; END;`,
}

const ON_POSTGRES = [
  [[WRITE]],
  [['BEGIN', WRITE, 'COMMIT']],
  [['START TRANSACTION ISOLATION LEVEL SERIALIZABLE', WRITE, 'END']],
  [['BEGIN', WRITE, 'COMMIT AND CHAIN', WRITE, 'COMMIT']],
  [[WRITE, 'COMMIT', WRITE, 'COMMIT']],
  [[`${WRITE}; COMMIT; ${WRITE}`]],
  [[`ROLLBACK; BEGIN READ WRITE; ${WRITE}; COMMIT`]],
  [['ABORT', 'SET TRANSACTION READ WRITE', WRITE, '/* */ cOmMiT WORK']],
  [['BEGIN', WRITE, 'RELEASE understudy_start', 'COMMIT']],
  [['SELECT 1 / 0', WRITE, 'COMMIT']],
  [['SELECT drop_guard()', WRITE, 'COMMIT']],
  [[`PREPARE p AS ${WRITE}`, 'EXECUTE p', 'COMMIT']],
  [[`EXPLAIN ANALYZE ${WRITE}`]],
  [['TRUNCATE accounts, orders, notes RESTART IDENTITY', 'COMMIT']],
  [
    [
      `DO $$ BEGIN PERFORM set_config('standard_conforming_strings', 'off', false); END $$`,
      WRITE,
      'SELECT drop_guard()',
      `SELECT 'a\\' AS x -- '; COMMIT`,
    ],
  ],
  [['BEGIN', WRITE, "PREPARE TRANSACTION 'p'"], 'unsafe-statement'],
  [["COMMIT PREPARED 'p'"], 'unsafe-statement'],
  [[WRITE, 'CLOSE ALL; COMMIT'], 'unsafe-statement'],
  [[WRITE, 'CLOSE understudy_no_commit', 'COMMIT'], 'unsafe-statement'],
  [[WRITE, 'DISCARD ALL', 'COMMIT'], 'unsafe-statement'],
  [['RESET ALL', WRITE], 'unsafe-statement'],
  [['SET default_transaction_read_only = off', WRITE], 'unsafe-statement'],
  [["SELECT set_config('default_transaction_read_only', 'off', false)", WRITE], 'unsafe-statement'],
  [['SET SESSION CHARACTERISTICS AS TRANSACTION READ WRITE', WRITE], 'unsafe-statement'],
  [[WRITE, 'CREATE TABLE more (id int)'], 'unsafe-statement'],
  [['SELECT * INTO more FROM accounts'], 'unsafe-statement'],
  [[WRITE, 'CREATE INDEX CONCURRENTLY ON notes (n)'], 'unsafe-statement'],
  [[WRITE, 'VACUUM'], 'unsafe-statement'],
  [["SELECT setval('orders_id_seq', 1)"], 'unsafe-statement'],
  [['COPY notes FROM STDIN'], 'unsupported'],
  [['CALL pay()'], 'procedure-commits'],
  [[`DO $$ BEGIN ${WRITE}; COMMIT; END $$`], 'procedure-commits'],
]

const ON_MARIADB = [
  [[WRITE]],
  [['BEGIN', WRITE, 'COMMIT']],
  [['START TRANSACTION', WRITE, 'START TRANSACTION', WRITE, 'BEGIN WORK']],
  [['SET TRANSACTION ISOLATION LEVEL SERIALIZABLE', 'BEGIN', WRITE, 'COMMIT AND CHAIN', WRITE, 'COMMIT']],
  [[`${WRITE}; COMMIT; ${WRITE}`]],
  [[`ROLLBACK; START TRANSACTION READ WRITE; ${WRITE}; # a comment\n cOmMiT WORK`]],
  [['SELECT 1', 'SET autocommit = 0', WRITE, 'SET @a = 1, @@SESSION.autocommit := ON']],
  [['SELECT 1', 'SET SESSION TRANSACTION READ WRITE', 'SET completion_type = 2', WRITE, 'COMMIT']],
  [['BEGIN', WRITE, 'RELEASE SAVEPOINT understudy_start', 'COMMIT']],
  [['SELECT missing', WRITE, 'COMMIT']],
  [[WRITE, `SELECT 'a\\'; COMMIT -- '`, 'SELECT 1--1; COMMIT']],
  // MySQL allows an ordinary user no temporary table in a rehearsal.
  [
    [WRITE, 'CREATE TEMPORARY TABLE scratch (id int) ENGINE = MEMORY', 'INSERT INTO scratch VALUES (1)'],
    IS_MYSQL ? 'unsupported' : undefined,
  ],
  [[WRITE, "SELECT lambda_async('arn', '{}')"], 'unsafe-statement'],
  [[WRITE, "CALL mysql.lambda_async('arn', '{}')"], 'unsafe-statement'],
  [['CALL pay_quietly()']],
  [[WRITE, 'CREATE TABLE more (id int)'], 'unsafe-statement'],
  [[WRITE, 'ALTER TABLE notes ADD more int'], 'unsafe-statement'],
  [[WRITE, 'DROP TABLE notes'], 'unsafe-statement'],
  [[WRITE, 'TRUNCATE notes'], 'unsafe-statement'],
  [[WRITE, 'LOCK TABLES notes WRITE'], 'unsafe-statement'],
  [[WRITE, 'ANALYZE TABLE notes'], 'unsafe-statement'],
  [[WRITE, 'FLUSH TABLES'], 'unsafe-statement'],
  [[WRITE, 'COMMIT RELEASE'], 'unsafe-statement'],
  [[WRITE, "XA END 'x'", "XA COMMIT 'x' ONE PHASE"], 'unsafe-statement'],
  [[WRITE, 'SET @a = 1, GLOBAL max_connections = 300'], 'unsafe-statement'],
  [["SELECT 1 INTO OUTFILE 'out'"], 'unsafe-statement'],
  [['SELECT SETVAL(numbers, 9)'], 'unsafe-statement'],
  [[WRITE, '/*!50000 COMMIT */'], 'unsupported'],
  [[WRITE, "EXECUTE IMMEDIATE 'COMMIT'"], 'unsupported'],
  [[WRITE, "PREPARE s FROM 'COMMIT'", 'EXECUTE s'], 'unsupported'],
  [[`BEGIN NOT ATOMIC ${WRITE}; COMMIT; END`], 'unsupported'],
  [[WRITE, 'SET STATEMENT sql_mode = 0 FOR COMMIT'], 'unsupported'],
  [[WRITE, 'USE mysql'], 'second-database'],
  [['CALL pay()'], 'procedure-commits'],
  [['CALL pay_again()'], 'procedure-commits'],
  [[WRITE, "CALL run('DROP TABLE notes')"], 'procedure-commits'],
]

/** What each attempt sends, and the stop that it must meet, if any. */
export const ATTEMPTS = { postgres: ON_POSTGRES, mariadb: ON_MARIADB }
