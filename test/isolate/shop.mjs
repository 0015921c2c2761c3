// A shop that charges each order with Node's own fetch. It serves as legacy and as the candidate.
import { createServer } from 'node:http'
import pg from 'pg'

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL }).on('error', () => {})
const server = createServer(async ({ method, url }, response) => {
  if (method === 'GET') return response.end(process.env.NAME)
  try {
    const charge = await fetch(`${process.env.PAYMENTS}/charges`, { method: 'POST', body: url })
    await pool.query('INSERT INTO orders (name, state) VALUES ($1, $2)', [url, await charge.text()])
    response.end('ordered')
  } catch (error) {
    response.writeHead(500).end(error.message)
  }
})
server.listen(Number(process.env.PORT), '127.0.0.1', () => console.log(`Listening on ${server.address().port}`))
