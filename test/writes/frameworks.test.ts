import { PrismaPg } from '@prisma/adapter-pg'
import { eq } from 'drizzle-orm'
import { drizzle } from 'drizzle-orm/node-postgres'
import { integer, numeric, pgTable, serial } from 'drizzle-orm/pg-core'
import express from 'express'
import Fastify from 'fastify'
import knex from 'knex'
import { Kysely, PostgresDialect } from 'kysely'
import pg from 'pg'
import { DataTypes, Sequelize } from 'sequelize'
import { DataSource, EntitySchema } from 'typeorm'
import { expect, it, onTestFinished } from 'vitest'
import { REPLAY_HEADER, replayMarker } from '../../packages/secret/replay-mark.js'
import { describeWith } from '../servers/describe-with.js'
import { brief, commandFor, keys, listen, MODES, send, startCandidate } from './setup.js'

/** Each gives a transaction that charges account 1 and returns the new order's id, and a way to disconnect. */
const ORMS = {
  Knex(url) {
    const db = knex({ client: 'pg', connection: url, searchPath: ['public'] })
    const order = () =>
      db.transaction(
        async (trx) => {
          await trx('accounts').where({ id: 1 }).update({ balance: 90 })
          await trx.transaction((inner) => inner('accounts').insert({ id: 1 })).catch(() => {})
          return (await trx('orders').insert({ account_id: 1, fee: 10 }).returning('id'))[0].id
        },
        { isolationLevel: 'serializable' },
      )
    return [order, () => db.destroy()]
  },
  Kysely(url) {
    const db = new Kysely({ dialect: new PostgresDialect({ pool: new pg.Pool({ connectionString: url }) }) })
    const order = () =>
      db
        .transaction()
        .setIsolationLevel('repeatable read')
        .execute(async (trx) => {
          await trx.updateTable('accounts').set({ balance: 90 }).where('id', '=', 1).execute()
          return (await trx.insertInto('orders').values({ account_id: 1, fee: 10 }).returning('id').executeTakeFirst())
            .id
        })
    return [order, () => db.destroy()]
  },
  Drizzle(url) {
    const db = drizzle(url)
    const accounts = pgTable('accounts', { id: integer(), balance: numeric() })
    const orders = pgTable('orders', { id: serial(), account_id: integer(), fee: numeric() })
    const order = () =>
      db.transaction(async (trx) => {
        await trx.update(accounts).set({ balance: '90' }).where(eq(accounts.id, 1))
        return (await trx.insert(orders).values({ account_id: 1, fee: '10' }).returning())[0].id
      })
    return [order, () => db.$client.end()]
  },
  Sequelize(url) {
    const db = new Sequelize(url, { logging: false, define: { timestamps: false } })
    const accounts = db.define('accounts', { balance: DataTypes.DECIMAL })
    const orders = db.define('orders', { account_id: DataTypes.INTEGER, fee: DataTypes.DECIMAL })
    const order = () =>
      db.transaction({ isolationLevel: 'SERIALIZABLE' }, async (transaction) => {
        await accounts.upsert({ id: 1, balance: 90 }, { transaction })
        return (await orders.create({ account_id: 1, fee: 10 }, { transaction })).id
      })
    return [order, () => db.close()]
  },
  async TypeORM(url) {
    const id = { type: 'int', primary: true, generated: true }
    const entities = [
      new EntitySchema({ name: 'accounts', columns: { id, balance: { type: 'numeric' } } }),
      new EntitySchema({ name: 'orders', columns: { id, account_id: { type: 'int' }, fee: { type: 'numeric' } } }),
    ]
    const db = await new DataSource({ type: 'postgres', url, entities }).initialize()
    const order = () =>
      db.transaction('SERIALIZABLE', async (manager) => {
        await manager.save('accounts', { id: 1, balance: 90 })
        return (await manager.save('orders', { account_id: 1, fee: 10 })).id
      })
    return [order, () => db.destroy()]
  },
  async "Prisma's adapter"(url) {
    const db = await new PrismaPg({ connectionString: url }).connect()
    const sql = (text, ...args) => ({
      sql: text,
      args,
      argTypes: args.map(() => ({ scalarType: 'int', arity: 'scalar' })),
    })
    const order = async () => {
      const trx = await db.startTransaction('SERIALIZABLE')
      await trx.executeRaw(
        sql('UPDATE "public"."accounts" SET "balance" = $1 WHERE "public"."accounts"."id" = $2', 90, 1),
      )
      const { rows } = await trx.queryRaw(
        sql(
          'INSERT INTO "public"."orders" ("account_id","fee") VALUES ($1,$2) RETURNING "public"."orders"."id"',
          1,
          10,
        ),
      )
      await trx.executeRaw(sql('COMMIT'))
      await trx.commit()
      return rows[0][0]
    }
    return [order, () => db.dispose()]
  },
}

const charged = (id) => ['accounts 1,ann,100 > 1,ann,90', `orders - > ${id},1,10`]

describeWith(['postgres'], 'a candidate', () => {
  it.each(Object.keys(ORMS).flatMap((name) => MODES.map((mode) => [name, mode])))(
    'on %s is rehearsed, and leaves its connections able to commit (%s)',
    async (name, mode) => {
      const candidate = await startCandidate({ mode })
      const [order, disconnect] = await ORMS[name](candidate.url)
      onTestFinished(() => disconnect().then(candidate.close))
      const reply = await candidate.rehearse(order)
      expect([reply.stop, reply.error, reply.value]).toEqual([undefined, undefined, 1])
      expect(brief(reply.prediction.changes)).toEqual(charged(1))
      expect(brief((await candidate.legacy(reply, order)).changes)).toEqual(charged(2))
    },
  )

  it.each(['Express', 'Fastify'])(
    'under %s is rehearsed and replayed through its own body parser and routes',
    async (name) => {
      const candidate = await startCandidate()
      onTestFinished(candidate.close)
      const add = async ({ params, body }) =>
        (await candidate.pool.query('INSERT INTO notes VALUES ($1, $2) RETURNING n', [body.text, params.n])).rows[0]
      let origin: string
      if (name === 'Express') {
        const app = express().use(express.json())
        app.post('/notes/:n', async (request, response) => response.json(await add(request)))
        const server = await listen(candidate.verifier.wrap(app))
        onTestFinished(server.close)
        origin = server.origin
      } else {
        const app = Fastify({ forceCloseConnections: true }).register(candidate.verifier.plugin).post('/notes/:n', add)
        onTestFinished(() => app.close())
        origin = await app.listen({ host: '127.0.0.1', port: 0 })
      }
      const headers = { 'content-type': 'application/json' }
      const body = Buffer.from(JSON.stringify({ text: 'hi', padding: 'x'.repeat(90_000) }))
      const { response, prediction } = await send(
        origin,
        commandFor({ url: '/notes/7', headers: Object.entries(headers).flat(), body }),
      )
      expect([response.status, String(response.body), brief(prediction.changes)]).toEqual([
        200,
        '{"n":7}',
        ['notes - > hi,7'],
      ])
      expect((await fetch(`${origin}/notes/8`, { method: 'POST', headers, body })).status).toBe(503)
      const replayed = { ...headers, [REPLAY_HEADER]: replayMarker(keys)() }
      expect((await fetch(`${origin}/notes/9`, { method: 'POST', headers: replayed, body })).status).toBe(500)
      expect(await candidate.rows("SELECT n FROM notes WHERE body = 'hi'")).toEqual([])
    },
  )
})
