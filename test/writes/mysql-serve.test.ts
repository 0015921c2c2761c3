import { json } from 'node:stream/consumers'
import mysql2 from 'mysql2'
import { expect, it, onTestFinished } from 'vitest'
import { writeVerifier } from '../../packages/write-verifier/index.js'
import { run, SECRET } from '../harness/command.js'
import { write } from '../harness/ledger.js'
import { startServe } from '../harness/serve.js'
import { describeWith } from '../servers/describe-with.js'
import { mariadb } from './mysql-engine.js'
import { listen } from './setup.js'

const SCHEMA = `${mariadb.LEDGER} ALTER TABLE accounts ADD touched datetime(3) ON UPDATE current_timestamp(3);
  CREATE TABLE parts (id bigint AUTO_INCREMENT PRIMARY KEY, order_id int, card text, secret blob, at timestamp DEFAULT current_timestamp,
    FOREIGN KEY (order_id) REFERENCES orders (id))`

/** With `wrong` in the request, the candidate charges too much. */
function ledger(pool, isCandidate) {
  return async (request, response) => {
    const fee = (await json(request)).wrong && isCandidate ? 8 : 7
    const connection = await pool.getConnection()
    await connection.beginTransaction()
    await connection.execute('UPDATE accounts SET balance = balance - ? WHERE id = 1', [fee])
    const [{ insertId }] = await connection.execute('INSERT INTO orders (account_id, fee) VALUES (1, ?)', [fee])
    await connection.query('INSERT INTO parts (order_id, card, secret) VALUES (?)', [
      [insertId, '4111111111111111', `hunter${fee}`],
    ])
    const [[order]] = await connection.query('SELECT id, ref, at FROM orders WHERE id = ?', [insertId])
    await connection.commit()
    connection.release()
    response.setHeader('content-type', 'application/json').end(JSON.stringify(order))
  }
}

describeWith(['mariadb'], 'serve with a shared MariaDB', () => {
  it('matches a correct API whatever ids and times it generates, finds a wrong one, and commits each once', async () => {
    // Without the journal, a write anywhere on the server may be a rival's.
    const server = await mariadb.startServer()
    onTestFinished(() => server.close())
    const uri = await mariadb.freshDatabase(server.url)
    const verifier = writeVerifier({ mysql2, secret: SECRET })
    const pool = mysql2.createPool({ uri, multipleStatements: true }).promise()
    await pool.query(SCHEMA)
    const [legacy, candidate] = [await listen(ledger(pool, false)), await listen(verifier.wrap(ledger(pool, true)))]
    onTestFinished(() => Promise.all([legacy.close(), candidate.close(), verifier.close(), pool.end()]))
    const flags = ['--database', uri, '--rehearsal-timeout', '5s', '--turn-timeout', '10s']
    const serve = await startServe({ legacy: legacy.origin, candidate: candidate.origin, flags })

    async function verified(name, times, body = {}) {
      await serve.api.declare({ name: `POST /${name}`, mode: 'write' })
      for (let n = 0; n < times; n++) expect(await write(`${serve.proxy}/${name}`, body)).toBe(200)
      return serve.api.settled(`POST /${name}`, times)
    }
    expect(await verified('early', 3)).toEqual({ partial: 3, 'no-journal': 3 })
    expect((await run(['journal', 'install', '--database', uri])).stdout).toContain('covers all 4 tables')
    expect(await verified('correct', 10)).toEqual({ match: 10 })
    expect(await verified('wrong', 1, { wrong: true })).toEqual({ mismatch: 1 })

    const findings = await serve.api.findings('POST /wrong')
    expect(findings.map(({ place }) => place).sort()).toEqual([
      '$.rows.accounts[*].balance',
      '$.rows.orders[*].fee',
      '$.rows.parts[*].secret',
    ])
    const kept = await Promise.all(findings.map(({ id }) => serve.api.get(`/findings/${id}`)))
    expect(JSON.stringify(kept)).not.toMatch(/4111111111111111|hunter|68756E746572/i)
    expect(await mariadb.rows(pool, 'SELECT COUNT(*), SUM(fee) FROM orders')).toEqual([[14, '98']])
  })
})
