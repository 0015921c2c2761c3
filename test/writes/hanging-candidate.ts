// A candidate that writes, tells its parent, and never answers.
import { createServer } from 'node:http'
import { writeVerifier } from '../../packages/write-verifier/index.js'
import { mariadb, mariadbThroughKnex } from './mysql-engine.js'
import { postgres } from './postgres-engine.js'

const engine = [postgres, mariadb, mariadbThroughKnex].find(({ name }) => name === process.env.ENGINE)
const pool = engine.pool(process.env.DATABASE_URL)
const server = createServer(
  writeVerifier(engine.driver).wrap(async () => {
    await pool.query('UPDATE accounts SET balance = 0 WHERE id = 1')
    console.log('written')
  }),
)
server.listen(0, '127.0.0.1', () => process.send(server.address().port))
