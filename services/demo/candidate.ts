import { randomUUID } from 'node:crypto'
import Fastify, { type FastifyInstance } from 'fastify'
import type pg from 'pg'
import { type Account, type Holding, inTransaction, type Order, type Payment } from './database.js'

type ById = { Params: { id: string } }
type Ticket = { account: number; symbol: string; quantity: number }

// Planted bug: legacy rounds to the nearest unit.
const feeOn = (amount: number): number => Math.floor((amount * 15) / 100_000)

/** The rewrite, with its planted bugs. It also orders keys and holdings differently, and does not compress. */
export function candidateLedger(pool: pg.Pool, app: FastifyInstance = Fastify()): FastifyInstance {
  const rows = <Row extends object>(sql: string, value: unknown): Promise<Row[]> =>
    pool.query(sql, [value]).then((result) => result.rows)
  async function one<Row extends object>(sql: string, value: unknown): Promise<Row> {
    const [row] = await rows<Row>(sql, value)
    if (!row) throw new RangeError('not found')
    return row
  }
  const envelope = (): object => ({ asOf: new Date(), requestId: randomUUID() })
  const HOLDINGS = 'select price, quantity, symbol from instruments natural join holdings where account_id = $1'

  app.addHook('onRequest', async (_, reply) => void reply.header('x-build', '4f2a9c1'))
  app.setNotFoundHandler((_, reply) => reply.code(404).send({ error: 'not found' }))
  app.setErrorHandler((error, _, reply) =>
    error instanceof RangeError ? reply.callNotFound() : reply.code(400).send({ error: 'bad request' }),
  )

  app.get<ById>('/accounts/:id', async ({ params }) => {
    const account = await one<Account>('select * from accounts where id = $1', params.id)
    // Planted bug: an overdrawn account shows no debt.
    return { ...account, cash: Math.max(0, Number(account.cash)), ...envelope() }
  })

  app.get<ById>('/accounts/:id/holdings', async ({ params }) => ({
    holdings: await rows(`${HOLDINGS} order by quantity desc`, params.id),
    ...envelope(),
  }))

  app.get<ById>('/accounts/:id/valuation', async ({ params }) => {
    const { currency } = await one<Account>('select currency from accounts where id = $1', params.id)
    let amount = 0
    for (const { price, quantity } of await rows<Holding>(HOLDINGS, params.id)) amount += price * quantity
    return { amount, currency, fee: feeOn(amount), ...envelope() }
  })

  app.get<ById>('/accounts/:id/statement', async ({ params }, reply) => {
    const orders = await rows<Order>('select id, side, symbol from orders where account_id = $1 order by 1', params.id)
    const items = orders.map(({ id, side, symbol }) => `<order side="${side}" id="${id}">${symbol}</order>`)
    return reply.type('application/xml').send(`<statement xmlns="urn:ledger">${items.join('')}</statement>`)
  })

  app.get<ById & { Querystring: { quantity?: string } }>('/quotes/:id', async ({ params, query }) => {
    const { price, symbol } = await one<Holding>('select * from instruments where symbol = $1', params.id)
    const amount = price * Number(query.quantity ?? 1)
    return { amount, fee: feeOn(amount), price, quoteId: randomUUID(), symbol, ...envelope() }
  })

  app.get<ById>('/orders/:id', async ({ params }) => {
    const {
      account_id: _,
      exchange_ref,
      placed_at,
      ...order
    } = await one<Order>('select * from orders where id = $1', params.id)
    // Planted bug: a double cannot hold the exchange's 64-bit id.
    return { ...order, exchangeRef: exchange_ref && Number(exchange_ref), placedAt: placed_at, ...envelope() }
  })

  app.post<{ Body: { maxPrice: number } }>('/instruments/search', async ({ body }) => ({
    instruments: await rows(
      'select name, price, symbol from instruments where price <= $1 order by symbol',
      body.maxPrice,
    ),
  }))

  function order(side: string, { account, symbol, quantity }: Ticket): Promise<object> {
    return inTransaction(pool, async (query) => {
      const [{ price }] = (await query('select price from instruments where symbol = $1', [symbol])) as [Holding]
      const [placed] = await query(
        'insert into orders (side, symbol, account_id, quantity, price, fee) values ($1, $2, $3, $4, $5, $6) returning id',
        [side, symbol, account, quantity, price, side === 'buy' ? feeOn(price * quantity) : 0],
      )
      return { ...placed, ...envelope() }
    })
  }

  function book(kind: string, accounts: number[], amounts: number[]): Promise<object> {
    return inTransaction(pool, async (query) => {
      const [{ id, reference, made_at }] = (await query('insert into payments (kind) values ($1) returning *', [
        kind,
      ])) as [Payment]
      const LEGS = 'unnest($1::int[], $2::bigint[]) as leg (account, amount)'
      await query(`insert into entries (account_id, amount, payment_id) select *, $3::bigint from ${LEGS}`, [
        accounts,
        amounts,
        id,
      ])
      await query(`update accounts set cash = cash + amount from ${LEGS} where id = account and amount <> 0`, [
        accounts,
        amounts,
      ])
      return { id: Number(id), madeAt: made_at, reference, ...envelope() }
    })
  }

  app.post<{ Body: Ticket }>('/orders/buy', ({ body }) => order('buy', body))
  // Planted bug: the shares on sale are not reserved.
  app.post<{ Body: Ticket }>('/orders/sell', ({ body }) => order('sell', body))
  app.post<{ Body: { account: number; amount: number } }>('/deposits', ({ body }) =>
    book('deposit', [body.account], [body.amount]),
  )
  // Planted bug: a transfer is free, yet it gets an entry for its charge.
  app.post<{ Body: { from: number; to: number; amount: number } }>('/transfers', ({ body: { from, to, amount } }) =>
    book('transfer', [from, to, from], [-amount, amount, 0]),
  )

  return app
}
