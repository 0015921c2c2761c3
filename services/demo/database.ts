import type pg from 'pg'

export type Query = <Row extends object>(text: string, values?: unknown[]) => Promise<Row[]>

export interface Account {
  id: number
  email: string
  phone: string
  currency: string
  cash: string
}

export interface Holding {
  symbol: string
  quantity: number
  price: number
}

export interface Order extends Holding {
  id: number
  account_id: number
  side: string
  fee: number
  exchange_ref: string | null
  placed_at: Date
}

export interface Payment {
  id: string
  reference: string
  made_at: Date
}

export async function inTransaction<T>(pool: pg.Pool, work: (query: Query) => Promise<T>): Promise<T> {
  const client = await pool.connect()
  try {
    await client.query('begin')
    const result = await work(async (text, values) => (await client.query(text, values)).rows)
    await client.query('commit')
    return result
  } catch (error) {
    await client.query('rollback')
    throw error
  } finally {
    client.release()
  }
}
