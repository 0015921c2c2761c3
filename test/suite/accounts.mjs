// Opens accounts, whose numbers come from a sequence. QUIRKS lists the ways in which this run departs from the usual.
import { randomBytes } from 'node:crypto'
import { createServer } from 'node:http'
import pg from 'pg'

const has = (quirk) => (process.env.QUIRKS ?? '').split(' ').includes(quirk)
const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL })
const link = `/${has('other-link') ? 'verify' : 'activate'}/${randomBytes(12).toString('hex')}a`

async function answer({ method, url }) {
  if (method === 'POST') {
    if (has('gap')) await pool.query("select nextval('accounts_account_no_seq')")
    const holder = has('upper-case') ? 'QUILLON ZARBECK' : 'Quillon Zarbeck'
    const [row] = (await pool.query('insert into accounts (holder_name) values ($1) returning *', [holder])).rows
    return { accountNo: row.account_no, link }
  }
  const [path, number] = url.split('?accountNo=')
  const [row] = (await pool.query('select * from accounts where account_no = $1', [number])).rows
  return { activated: path === link, accountNo: row.account_no, holderName: row.holder_name }
}

createServer(async (request, response) => {
  response.setHeader('content-type', 'application/json').end(JSON.stringify(await answer(request)))
}).listen(process.env.PORT, '127.0.0.1')
