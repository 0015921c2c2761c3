const TABLES = ['single', 'pair', 'keyless', 'split']
const SCHEMA = `
  CREATE TABLE single (a int PRIMARY KEY, b int NOT NULL, v text, n numeric);
  CREATE TABLE pair (a int, b int, v text, n numeric, PRIMARY KEY (a, b));
  CREATE TABLE keyless (a int, b int, v text, n numeric);
  CREATE TABLE split (a int PRIMARY KEY, b int, v text, n numeric) PARTITION BY RANGE (a);
  CREATE TABLE low PARTITION OF split FOR VALUES FROM (MINVALUE) TO (5);
  CREATE TABLE high (n numeric, v text, b int, a int NOT NULL);
  ALTER TABLE split ATTACH PARTITION high FOR VALUES FROM (5) TO (MAXVALUE);`
const RESET = TABLES.map(
  (t) => `DELETE FROM ${t}; INSERT INTO ${t} SELECT i, i % 3, 'v' || i, i FROM generate_series(1, 7) i;`,
).join('')

const keyOf = (t) => (t === 'pair' ? 'a, b' : 'a')

const FORMS = [
  ({ t, i, j, v, n }) => [`INSERT INTO ${t} VALUES ($1, $2, $3, $4), ($1 + 20, $2, 'é', 0)`, [i, j, v, n]],
  ({ t, u, i }) => [
    `INSERT INTO ${t} SELECT a + 30, b, v, n FROM ${u} WHERE a > $1 ORDER BY a, b, v, n ON CONFLICT DO NOTHING RETURNING a`,
    [i],
  ],
  ({ t, i, j, v }) => [
    `INSERT INTO ${t} AS x VALUES ($1, $2, $3, 1) ON CONFLICT (${keyOf(t)}) DO UPDATE SET v = excluded.v, n = x.n + 1 RETURNING *`,
    [i, j % 3, v],
  ],
  ({ t, i, j }) => [
    `INSERT INTO ${t} VALUES ($1, $2) ON CONFLICT (${keyOf(t)}) DO UPDATE SET a = ${t}.a + 40`,
    [i, j % 3],
  ],
  ({ t, i, v, n }) => [`UPDATE ${t} SET v = $1, n = $2 WHERE a <= $3 -- a comment`, [v, n, i]],
  ({ t, i }) => [`UPDATE ${t} SET v = v WHERE a <> $1;`, [i]],
  ({ t, i, j }) => [`UPDATE ${t} SET a = a + $1 WHERE a = $2 RETURNING a, v`, [j, i]],
  ({ t, i }) => [`UPDATE ${t} x SET (a, v) = (x.a + 50, upper(x.v)) WHERE abs(x.a) > $1`, [i]],
  ({ t, u, i }) => [`UPDATE ${t} x SET b = x.b + 5 FROM ${u} y WHERE y.a = x.a + 1 AND y.a < $1 RETURNING x.*`, [i]],
  ({ t, u, i }) => [
    `WITH s AS (SELECT a FROM ${u} WHERE b = $1) UPDATE ${t} SET a = -a WHERE a IN (SELECT a FROM s)`,
    [i % 3],
  ],
  ({ t, u, i }) => [`DELETE FROM ${t} WHERE a IN (SELECT a FROM ${u} WHERE a < $1) RETURNING v`, [i]],
  ({ t, u, j }) => [`DELETE FROM public.${t} x USING ${u} y WHERE x.a = y.a AND y.b = $1`, [j % 3]],
  ({ t, i, v }) => [
    `MERGE INTO ${t} x USING (VALUES ($1::int), ($1 + 1), ($1 + 60)) s(a) ON x.a = s.a WHEN MATCHED AND x.b = 0 THEN DELETE
    WHEN MATCHED THEN UPDATE SET v = $2, b = 9 WHEN NOT MATCHED THEN INSERT VALUES (s.a, 0, $2, 2)`,
    [i, v],
  ],
  ({ t, i }) => [
    `WITH moved AS (DELETE FROM ${t} WHERE a > $1 RETURNING *) INSERT INTO keyless SELECT * FROM moved`,
    [i],
  ],
  ({ t, i, n }) => [
    `WITH x AS (UPDATE ${t} SET n = $2 WHERE a < $1 RETURNING a), y AS (INSERT INTO keyless (a) SELECT a FROM x) SELECT count(*) FROM x`,
    [i, n],
  ],
  ({ t, i }) => [`SELECT a FROM ${t} WHERE a < $1 FOR KEY SHARE`, [i]],
  ({ t, u, i }) => [`DELETE FROM ${t} WHERE a = ${i}; INSERT INTO ${u} VALUES (${i}, 1, ';', 1)`],
  ({ t }) => [`TRUNCATE ${t}`],
  ({ i }) => [['BEGIN', 'BEGIN', 'COMMIT', 'ROLLBACK'][i % 4]],
  ({ i }) => [['BEGIN; SAVEPOINT s', 'SAVEPOINT s', 'ROLLBACK TO s', 'RELEASE s'][i % 4]],
]
const DUMP = TABLES.map((t) => `SELECT 'public.${t}', a::text, b::text, v, n::text FROM ${t}`).join(' UNION ALL ')

const show = ({ command, rowCount, rows, fields }) => ({
  command,
  rowCount,
  rows: rows.map((row) => JSON.stringify(row)).sort(),
  fields: fields.map(({ name, dataTypeID }) => [name, dataTypeID]),
})

export const postgresDml = { TABLES, SCHEMA, RESET, FORMS, DUMP, show: (result) => [result].flat().map(show) }
