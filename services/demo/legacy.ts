import { randomUUID } from 'node:crypto'
import { createServer, type Server } from 'node:http'
import { text } from 'node:stream/consumers'
import { gzipSync } from 'node:zlib'
import type pg from 'pg'
import { type Account, type Holding, inTransaction, type Order, type Payment, type Query } from './database.js'

interface Call {
  id: string
  search: URLSearchParams
  body: string
}
/** Gives the response's text, or undefined if there is no such thing. */
type Handler = (query: Query, call: Call) => Promise<string | undefined>

const fee = (amount: number): number => Math.round((amount * 15) / 100_000)
const stamped = (fields: object): string =>
  JSON.stringify({ requestId: randomUUID(), asOf: new Date().toISOString(), ...fields })
const holdingsOf = (query: Query, id: string): Promise<Holding[]> =>
  query(
    'select symbol, quantity, price from holdings join instruments using (symbol) where account_id = $1 order by symbol',
    [id],
  )

const READS: Record<string, Handler> = {
  async 'GET /accounts/:id'(query, { id }) {
    const [account] = await query<Account>('select * from accounts where id = $1', [id])
    return account && stamped({ ...account, cash: Number(account.cash) })
  },
  async 'GET /accounts/:id/holdings'(query, { id }) {
    return stamped({ holdings: await holdingsOf(query, id) })
  },
  async 'GET /accounts/:id/valuation'(query, { id }) {
    const [account] = await query<Account>('select currency from accounts where id = $1', [id])
    const amount = (await holdingsOf(query, id)).reduce((sum, { quantity, price }) => sum + quantity * price, 0)
    return account && stamped({ currency: account.currency, amount, fee: fee(amount) })
  },
  async 'GET /accounts/:id/statement'(query, { id }) {
    const orders = await query<Order>('select * from orders where account_id = $1 order by id', [id])
    const lines = orders.map((order) => `  <s:order id="${order.id}" side="${order.side}">${order.symbol}</s:order>\n`)
    return `<s:statement xmlns:s="urn:ledger">\n${lines.join('')}</s:statement>\n`
  },
  async 'GET /quotes/:id'(query, { id, search }) {
    const [instrument] = await query<Holding>('select symbol, price from instruments where symbol = $1', [id])
    const amount = (instrument?.price ?? 0) * Number(search.get('quantity') ?? 1)
    return instrument && stamped({ quoteId: randomUUID(), ...instrument, amount, fee: fee(amount) })
  },
  async 'GET /orders/:id'(query, { id }) {
    const [order] = await query<Order>('select * from orders where id = $1', [id])
    if (!order) return undefined
    const { symbol, side, quantity, price, placed_at } = order
    const fields = stamped({ id: order.id, symbol, side, quantity, price, fee: order.fee, placedAt: placed_at })
    return `${fields.slice(0, -1)},"exchangeRef":${order.exchange_ref}}`
  },
  async 'POST /instruments/search'(query, { body }) {
    const found = await query('select * from instruments where price <= $1 order by symbol', [
      JSON.parse(body).maxPrice,
    ])
    return JSON.stringify({ instruments: found })
  },
}

async function placeOrder(query: Query, side: string, body: string): Promise<Order> {
  const { account, symbol, quantity } = JSON.parse(body)
  const [{ price }] = (await query('select price from instruments where symbol = $1', [symbol])) as [Holding]
  const [order] = await query<Order>(
    'insert into orders (account_id, symbol, side, quantity, price, fee) values ($1, $2, $3, $4, $5, $6) returning *',
    [account, symbol, side, quantity, price, side === 'buy' ? fee(price * quantity) : 0],
  )
  return order as Order
}

async function pay(query: Query, kind: string, legs: [account: number, amount: number][]): Promise<string> {
  const [payment] = (await query('insert into payments (kind) values ($1) returning *', [kind])) as [Payment]
  for (const [account, amount] of legs) {
    await query('insert into entries (payment_id, account_id, amount) values ($1, $2, $3)', [
      payment.id,
      account,
      amount,
    ])
    await query('update accounts set cash = cash + $2 where id = $1', [account, amount])
  }
  return stamped({ id: Number(payment.id), reference: payment.reference, madeAt: payment.made_at })
}

const WRITES: Record<string, Handler> = {
  async 'POST /orders/buy'(query, { body }) {
    return stamped({ id: (await placeOrder(query, 'buy', body)).id })
  },
  async 'POST /orders/sell'(query, { body }) {
    const { id, account_id, symbol, quantity } = await placeOrder(query, 'sell', body)
    await query('update holdings set reserved = reserved + $3 where account_id = $1 and symbol = $2', [
      account_id,
      symbol,
      quantity,
    ])
    return stamped({ id })
  },
  async 'POST /deposits'(query, { body }) {
    const { account, amount } = JSON.parse(body)
    return pay(query, 'deposit', [[account, amount]])
  },
  async 'POST /transfers'(query, { body }) {
    const { from, to, amount } = JSON.parse(body)
    return pay(query, 'transfer', [
      [from, -amount],
      [to, amount],
    ])
  },
}

/** The system in service: plain node:http, hand-made responses, gzip for whoever takes it. */
export function legacyLedger(pool: pg.Pool): Server {
  return createServer(async (req, res) => {
    const { pathname, searchParams: search } = new URL(req.url ?? '/', 'http://legacy')
    const id = /\/([A-Z]+|\d{1,9})(\/|$)/.exec(pathname)?.[1] ?? ''
    const route = `${req.method} ${id ? pathname.replace(id, ':id') : pathname}`
    const handler = READS[route] ?? WRITES[route]
    let status = 200
    let body: string | undefined
    try {
      const call = { id, search, body: await text(req) }
      body = handler && (await inTransaction(pool, (query) => handler(query, call)))
      if (body === undefined) status = 404
    } catch {
      status = 400
    }
    body ??= JSON.stringify({ error: status === 404 ? 'not found' : 'bad request' })
    const gzip = req.headers['accept-encoding']?.includes('gzip')
    res.writeHead(status, {
      Server: 'ledger/1.9',
      'Content-Type': body.startsWith('<') ? 'application/xml' : 'application/json',
      ...(gzip && { 'Content-Encoding': 'gzip' }),
    })
    res.end(gzip ? gzipSync(body) : body)
  })
}
