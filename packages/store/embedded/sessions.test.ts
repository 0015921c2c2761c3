import { once } from 'node:events'
import { PGlite } from '@electric-sql/pglite'
import pg from 'pg'
import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { sessionServer } from './sessions.js'

describe('connections to the embedded database', () => {
  let db: PGlite
  let server: ReturnType<typeof sessionServer>
  let pool: pg.Pool
  const poolOf = (more = {}) =>
    new pg.Pool({ host: '127.0.0.1', port: server.address().port, user: 'postgres', ...more })
  beforeAll(async () => {
    db = await PGlite.create()
    await db.exec('create table t (n int primary key)')
    server = sessionServer(db)
    await once(server.listen(0, '127.0.0.1'), 'listening')
    pool = poolOf({ max: 8 })
  })
  afterAll(async () => {
    await pool.end()
    server.close()
    await db.close()
  })

  it('each get their own answers, with named statements, large values and errors among them', async () => {
    const ask = async (n: number) => {
      const text = 'select 1000 / $1::int as n, length($2) as size'
      const values = [n % 10, 'x'.repeat(n % 50 === 1 ? 300_000 : n)]
      return pool.query({ text, values, name: n % 3 ? undefined : 'same' }).then(
        ({ rows }) => rows[0],
        ({ code }) => code,
      )
    }
    const numbers = Array.from({ length: 300 }, (_, n) => n)
    const expected = numbers.map((n) =>
      n % 10 ? { n: Math.floor(1000 / (n % 10)), size: n % 50 === 1 ? 300_000 : n } : '22012',
    )
    expect(await Promise.all(numbers.map(ask))).toEqual(expected)
  })

  it('survive their own errors, in a transaction or not', async () => {
    const client = await pool.connect()
    for (const inTransaction of [false, true]) {
      if (inTransaction) await client.query('begin')
      await expect(client.query('select 1 / $1::int', [0])).rejects.toThrow('division by zero')
      const results = await Promise.all([client.query('rollback'), client.query('select $1::int as n', [7])])
      expect(results[1].rows).toEqual([{ n: 7 }])
    }
    client.release()
  })

  it('keep their own start-up options', async () => {
    const readOnly = poolOf({ options: '-c default_transaction_read_only=on' })
    await expect(readOnly.query('insert into t values (1)')).rejects.toThrow('read-only')
    expect((await pool.query('insert into t values (1)')).rowCount).toBe(1)
    await readOnly.end()
  })

  it('roll back what they leave open', async () => {
    const client = await pool.connect()
    await client.query('begin; insert into t values (2)')
    client.release(true)
    expect((await pool.query('select * from t where n = 2')).rows).toEqual([])
  })
})
