const TABLES = ['single', 'pair', 'keyless', 'twice', 'child']
const REST = 'v varchar(20), n decimal(40, 20)'
const SCHEMA = `
  CREATE TABLE single (a int PRIMARY KEY, b int NOT NULL, ${REST});
  CREATE TABLE pair (a int, b int, ${REST}, PRIMARY KEY (a, b));
  CREATE TABLE keyless (a int, b int, ${REST});
  CREATE TABLE twice (a int PRIMARY KEY, b int DEFAULT 2 UNIQUE, ${REST});
  CREATE TABLE child (a int PRIMARY KEY, b int, ${REST},
    FOREIGN KEY (b) REFERENCES twice (a) ON DELETE CASCADE ON UPDATE CASCADE,
    FOREIGN KEY (a) REFERENCES single (a) ON DELETE CASCADE ON UPDATE CASCADE);`

const rowsOf = (t) =>
  [1, 2, 3, 4, 5, 6, 7].map((i) => `(${i}, ${{ twice: i, child: 1 + (i % 3) }[t] ?? i % 3}, 'v${i}', ${i})`)
const RESET = TABLES.map((t) => `DELETE FROM ${t}; INSERT INTO ${t} VALUES ${rowsOf(t)};`).join('')

const FORMS = [
  ({ t, i, j, v, n }) => [`INSERT INTO ${t} VALUES (?, ?, ?, ?), (? + 20, 9, 'é', 0)`, [i, j, v, n, i]],
  ({ t, i, v }) => [`INSERT ${t} SET v = ?, b = 3, ${t}.a = ? / 2`, [v, i * 3]],
  ({ t, u, i }) => [
    `INSERT IGNORE INTO ${t} (a, b, n) SELECT a + 3, b + 5, n FROM ${u} WHERE a > ? ORDER BY a, b, n`,
    [i],
  ],
  ({ t, i, j, v }) => [
    `INSERT INTO ${t} VALUES (?, ?, ?, 1) ON DUPLICATE KEY UPDATE v = VALUES(v), n = n + 1`,
    [i, j % 3, v],
  ],
  ({ t, i, j }) => [`INSERT INTO ${t} (a, b) VALUES (?, ?), (?, 1) ON DUPLICATE KEY UPDATE a = a + 40`, [i, j % 3, j]],
  ({ t, i, j, v }) => [`REPLACE INTO ${t} (a, b, v) VALUES (?, ?, ?)`, [i, j, v]],
  ({ t, i }) => [`REPLACE ${t} (a, b) VALUE (?, DEFAULT)`, [i]],
  ({ t, u, i }) => [`REPLACE INTO ${t} SELECT a + 1, b, 'r', n FROM ${u} WHERE a < ? ORDER BY a, b, n`, [i]],
  ({ t, i, v, n }) => [`UPDATE ${t} SET v = ?, n = ? WHERE a <= ? -- a comment`, [v, n, i]],
  ({ t, i }) => [`UPDATE ${t} SET v = v WHERE a <> ?;`, [i]],
  ({ t, i, j }) => [`UPDATE ${t} SET a = a + ? WHERE a = ?`, [j, i]],
  ({ t, i }) => [
    `UPDATE IGNORE \`${t}\` x SET x.n = 9, x.a = x.a + x.n, v = "q\\"" WHERE abs(x.a) > ? ORDER BY a, b`,
    [i],
  ],
  ({ t, i }) => [`UPDATE ${t} SET n = n + 1 WHERE n > 1 ORDER BY a DESC, b, n, v LIMIT ${i % 4}`, []],
  ({ t, i }) => [`UPDATE ${t} SET v = 'z' WHERE (@k := a) < ?`, [i]],
  ({ t, u, i }) => [`UPDATE ${t} x JOIN ${u} y ON y.a = x.a + 1 AND y.a < ? SET x.v = 'joined'`, [i]],
  ({ i }) => [
    'UPDATE single s, pair p FORCE INDEX (PRIMARY) SET s.n = 5, p.v = ? WHERE s.a = p.a AND s.a > ?',
    ['p', i],
  ],
  ({ t, u, j }) => [`UPDATE (${t} x JOIN (SELECT a FROM ${u} WHERE b = ? GROUP BY a) y USING (a)) SET n = 7`, [j % 3]],
  ({ t, i }) => [`DELETE FROM ${t} WHERE a IN (SELECT a FROM (SELECT DISTINCT a FROM pair) p WHERE a < ?)`, [i]],
  ({ t, i }) => [`DELETE LOW_PRIORITY FROM ${t} WHERE b > 0 ORDER BY b, a, n, v LIMIT ${i % 3}`, []],
  ({ t, u, j }) => [`DELETE FROM x USING ${t} x, ${u} y WHERE x.a = y.a AND y.b = ?`, [j % 3]],
  ({ i }) => ['DELETE pair, k.* FROM pair LEFT JOIN keyless AS k ON k.a = pair.a + 2 WHERE pair.a > ?', [i]],
  ({ t, i }) => [`SELECT a FROM ${t} WHERE a < ? FOR UPDATE`, [i]],
  ({ t, u, i }) => [`DELETE FROM ${t} WHERE a = ${i}; INSERT INTO ${u} VALUES (${i}, 1, ';', 1)`],
  ({ i }) => [['BEGIN', 'START TRANSACTION READ ONLY', 'COMMIT', 'ROLLBACK', 'ROLLBACK AND CHAIN', 'BEGIN'][i % 6]],
  ({ i }) => [['BEGIN; SAVEPOINT s', 'SAVEPOINT t', 'ROLLBACK TO s', 'RELEASE SAVEPOINT s'][i % 4]],
]

const DUMP = TABLES.map((t) => `SELECT '${t}', CONCAT(a), CONCAT(b), v, CONCAT(n) FROM ${t}`).join(' UNION ALL ')

const showOne = (each) =>
  each.affectedRows === undefined
    ? JSON.stringify(each)
    : [each.affectedRows, each.changedRows, each.serverStatus & 3].join()

export const mysqlDml = { TABLES, SCHEMA, RESET, FORMS, DUMP, show: ([result]) => [result].flat().map(showOne).sort() }
