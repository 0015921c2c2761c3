import { randomUUID } from 'node:crypto'
import Fastify, { type FastifyInstance } from 'fastify'
import type pg from 'pg'
import { type Account, type Holding, inTransaction, type Order } from './database.js'

type ById = { Params: { id: string } }

// Planted bug: legacy rounds to the nearest unit.
const feeOn = (amount: number): number => Math.floor((amount * 15) / 100_000)

/** The rewrite, with its planted bugs. It also orders keys and holdings differently, and does not compress. */
export function candidateLedger(pool: pg.Pool): FastifyInstance {
  const app = Fastify()
  const rows = <Row extends object>(sql: string, value: unknown): Promise<Row[]> =>
    inTransaction(pool, (query) => query<Row>(sql, [value]))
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

  return app
}
