import pg from 'pg'
import { openPool } from '../database/postgres/connect.js'
import { UsageError } from '../runtime/usage-error.js'
import { migrate } from './migrate.js'
import type { Sql } from './sql.js'

const TIMEOUT_MS = 20_000

export interface Store {
  /** Do not nest calls: the embedded store runs one transaction at a time. */
  transaction<T>(work: (sql: Sql) => Promise<T>): Promise<T>
  close(): Promise<void>
}

export interface StoreOptions {
  url: string
  maxConnections?: number
}

/** Returns at once. The first transaction that reaches the server brings the schema up to date. */
export function openStore({ url, maxConnections = 5 }: StoreOptions): Store {
  const types = new pg.TypeOverrides()
  types.setTypeParser(pg.types.builtins.INT8, Number)
  types.setTypeParser(pg.types.builtins.NUMERIC, Number)
  const parseTime = pg.types.getTypeParser(pg.types.builtins.TIMESTAMPTZ)
  types.setTypeParser(pg.types.builtins.TIMESTAMPTZ, (text) => parseTime(text).toISOString())
  const pool = openPool(url, {
    application_name: 'understudy',
    max: maxConnections,
    connectionTimeoutMillis: TIMEOUT_MS,
    query_timeout: TIMEOUT_MS,
    types,
  })
  let migrated: Promise<void> | undefined

  async function run<T>(work: (sql: Sql) => Promise<T>): Promise<T> {
    const client = await pool.connect()
    try {
      await client.query('begin; set local search_path = understudy')
      const result = await work(async (text, values) => (await client.query(text, values)).rows)
      await client.query('commit')
      client.release()
      return result
    } catch (error) {
      const answered = error instanceof pg.DatabaseError || error instanceof UsageError
      const rolledBack = answered && (await client.query('rollback').catch(() => false))
      client.release(!rolledBack)
      throw error
    }
  }

  return {
    async transaction(work) {
      migrated ??= run(migrate).catch((error) => {
        migrated = undefined
        throw explain(error)
      })
      await migrated
      return run(work)
    },
    close: () => pool.end(),
  }
}

/** Turns errors that no retry can cure (a wrong password, no database, no rights) into a `UsageError`. */
function explain(error: unknown): unknown {
  const lasting = error instanceof pg.DatabaseError && /^(28|3D|42)/.test(error.code ?? '')
  if (!lasting) return error
  return new UsageError(`--store: ${error.message}. It needs PostgreSQL 14 or newer, and the right to create a schema.`)
}
