// A candidate that writes, tells its parent, and never answers.
import { createServer } from 'node:http'
import pg from 'pg'
import { writeVerifier } from '../../packages/write-verifier/index.js'

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL })
const server = createServer(
  writeVerifier({ pg }).wrap(async () => {
    await pool.query('UPDATE accounts SET balance = 0 WHERE id = 1')
    process.send('written')
  }),
)
server.listen(0, '127.0.0.1', () => process.send(server.address().port))
