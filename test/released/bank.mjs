// The system behind every fixture. It listens on $PORT, and writes to $DATABASE_URL.
// $WRONG names the fields that it gets wrong, and $LIBRARY is the path of a write-verifier library to load.
import { randomUUID } from 'node:crypto'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import pg from 'pg'

const { WRONG = '', BUILD = 'one', LIBRARY, DATABASE_URL, PORT = 0 } = process.env
const verifier = LIBRARY && (await import(LIBRARY)).writeVerifier({ pg })
const pool = new pg.Pool({ connectionString: DATABASE_URL })

function customer(id) {
  const fields = {
    full_name: 'Erika Mustermann',
    address: '17 Example Street, Springfield',
    account_number: '110234567890',
    iban: 'DE89370400440532013000',
    birth_date: '1984-08-12',
    client_ip: '203.0.113.70',
    mobile: '5550142',
    password_digest: '5f4dcc3b5aa765d61d8327deb882cf99',
    email: 'erika@example.com',
    currency: id % 2 ? 'KRW' : 'USD',
  }
  for (const name of WRONG.split(',')) {
    if (name in fields) fields[name] = fields[name].replace(/\w(?=\W*$)/, '1')
  }
  return fields
}

async function answer(request) {
  const [, resource, id = 1] = request.url.split('?')[0].split('/')
  if (resource === 'quotes') return { ...customer(id), fee: WRONG.includes('fee') && id % 2 === 0 ? 14 : 15 }
  if (resource === 'status') return { requestId: randomUUID(), build: BUILD }
  if (request.method === 'GET' || resource === 'search') return customer(id)
  const row = customer((await json(request)).id)
  if (resource === 'purges') await pool.query('vacuum')
  const insert = `insert into customers (${Object.keys(row)}) values (${Object.keys(row).map((_, i) => `$${i + 1}`)})`
  return (await pool.query(`${insert} returning id`, Object.values(row))).rows[0]
}

async function handle(request, response) {
  response.setHeader('content-type', 'application/json').setHeader('x-build', BUILD)
  const body = await answer(request).catch(() => void response.writeHead(500))
  response.end(JSON.stringify(body))
}

const server = createServer(verifier ? verifier.wrap(handle) : handle)
server.listen(PORT, '127.0.0.1', () => console.log(`http://127.0.0.1:${server.address().port}`))
