// A system that runs the SQL in the request's body: `{ sql }`, or `{ legacy, candidate }` where they are to differ.
// It answers with the last statement's rows. Usage: scripted-system.mjs legacy|candidate|unguarded DATABASE [REDIS PREFIX]
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import pg from 'pg'

const [side, connectionString, url, prefix] = process.argv.slice(2)
const library = side === 'candidate' ? await import('../../dist/packages/write-verifier/index.js') : undefined
const verifier = library?.writeVerifier({ pg, redis: url && { url, prefix } })
const pool = new pg.Pool({ connectionString })

async function handle(request, response) {
  try {
    const script = await json(request)
    const own = (side === 'legacy' ? script.legacy : script.candidate) ?? script.sql
    const { sql, later, call, waitMs, stop } = typeof own === 'string' ? { sql: own } : own
    if (waitMs) await sleep(waitMs)
    if (call && !(await fetch(call, { method: 'POST', body: 'to=holder%40example.com&password=hunter2' })).ok) {
      throw new Error('The call failed')
    }
    if (stop) (await import('../../dist/packages/write-verifier/role.js')).openRehearsal().rehearsal.stop(stop)
    const result = [await pool.query(sql)].flat().findLast(({ command }) => command !== 'COMMIT')
    if (later) setTimeout(() => pool.query(later.sql), later.ms)
    response.setHeader('content-type', 'application/json').end(JSON.stringify(result.rows))
  } catch {
    response.writeHead(500).end()
  }
}

const server = createServer(verifier ? verifier.wrap(handle) : handle)
server.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${server.address().port}`))
