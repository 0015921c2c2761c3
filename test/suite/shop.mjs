// A small shop for suites. QUIRKS lists the ways in which this run departs from the usual.
import { randomBytes, randomUUID } from 'node:crypto'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import pg from 'pg'

const has = (quirk) => (process.env.QUIRKS ?? '').split(' ').includes(quirk)
const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL })
const rows = async (sql, ...values) => (await pool.query(sql, values)).rows
const token = has('short-token') ? 'null' : randomBytes(16).toString('hex')
const session = randomUUID()

const ROUTES = {
  'POST /login'(_, __, response) {
    response.setHeader('set-cookie', `sid=${session}; HttpOnly`)
    return { token, password: `$2b$${has('cheap-hash') ? '04' : '10'}$${randomBytes(27).toString('hex').slice(1)}` }
  },
  async 'POST /orders'({ note }, { headers }, response) {
    if (headers.authorization !== `Bearer ${token}` || headers.cookie !== `sid=${session}`)
      return void response.writeHead(401)
    const email = has('wrong-email') ? 'bob@example.com' : has('echo') ? process.env.ECHO : 'ada@example.com'
    const [order] = await rows(
      'insert into orders (id, note, email) values ($1, $2, $3) returning *',
      randomUUID(),
      note,
      email,
    )
    const lines = {}
    for (const item of has('other-order') ? ['ink', 'pen'] : ['pen', 'ink']) {
      lines[item] = (
        await rows('insert into lines (order_id, item) values ($1, $2) returning id', order.id, item)
      )[0].id
    }
    if (!has('no-mail')) {
      const mail = { to: email, text: `Order ${order.id} ${has('wrong-mail') ? 'failed' : 'placed'}` }
      const sent = { 'content-type': 'application/json', authorization: `Bearer ${process.env.MAIL_KEY}` }
      await fetch(`${process.env.STUB_MAIL_URL}/send`, { method: 'POST', headers: sent, body: JSON.stringify(mail) })
    }
    if (has('hidden-table')) await rows('create table hidden as select 1 as n')
    response.setHeader('location', `http://${headers.host}/order?id=${order.id}`)
    return { id: order.id, lineId: has('first-line') ? 1 : lines.pen }
  },
  async 'POST /ship'({ line, order }) {
    await rows('update lines set shipped = true where id = $1', has('ships-other') ? 3 - line : line)
    await rows("update orders set state = 'shipped' where id = $1", order)
    if (has('late-write')) setTimeout(() => rows('update stock set count = 0'), 1)
    else await rows('update stock set count = count - 1, changed_at = now()')
    return {}
  },
  async 'GET /order'(_, { url }) {
    const [order] = await rows('select * from orders where id = $1', url.split('=')[1])
    return has('fresh-time') ? { ...order, made_at: new Date() } : order
  },
  async 'POST /lines'({ id }) {
    await (has('own-id')
      ? rows("insert into lines (item) values ('cap')")
      : rows("insert into lines (id, item) values ($1, 'cap')", id))
    return {}
  },
}

createServer(async (request, response) => {
  const body = await json(request).catch(() => ({}))
  response.setHeader('content-type', 'application/json')
  response.end(JSON.stringify(await ROUTES[`${request.method} ${request.url.split('?')[0]}`](body, request, response)))
}).listen(process.env.PORT, '127.0.0.1')
