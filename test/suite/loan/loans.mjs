// Loans that accrue interest each night, by the actual days of the year.
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import pg from 'pg'
import { followClock, now } from 'understudy-verifier/clock'

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL })
const isLeap = (year) => year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0)
// The planted bug is a table of leap years that someone forgot to extend.
const daysIn = (year) => ((process.env.LEAP_YEAR_BUG ? [2024, 2028].includes(year) : isLeap(year)) ? 366 : 365)

const ROUTES = {
  'POST /loans': (today, { principal }) => [
    'insert into loans (principal, opened) values ($1, $2) returning id',
    [principal, today],
  ],
  'PUT /rate': (today, { basisPoints }) => ['insert into rates values ($1, $2)', [today, basisPoints]],
  'POST /batches/nightly': (today) => [
    `with accrued as (
       insert into accruals
       select id, $1, principal * (select basis_points from rates order by since desc limit 1) / (10000 * $2::int) from loans
       returning *)
     update loans set interest = interest + amount from accrued where id = loan_id`,
    [today, daysIn(Number(today.slice(0, 4)))],
  ],
}

createServer(async (request, response) => {
  followClock(request)
  const today = (await now()).toISOString().slice(0, 10)
  const body = await json(request).catch(() => ({}))
  const { rows } = await pool.query(...ROUTES[`${request.method} ${request.url}`](today, body))
  response.setHeader('content-type', 'application/json').end(JSON.stringify(rows[0] ?? {}))
}).listen(process.env.PORT, '127.0.0.1')
