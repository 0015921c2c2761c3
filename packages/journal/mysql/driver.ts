import mysql from 'mysql2/promise'
import { emptySchemaCache } from '../../database/mysql/catalogue.js'
import { runWith } from '../../database/mysql/connection.js'
import { UsageError } from '../../runtime/usage-error.js'
import type { Driver } from '../driver.js'
import { type Client, installJournal, journalStatus, pruneJournal, removeJournal } from './install.js'
import { readLegacyWrites, wroteLate } from './legacy.js'
import { survey } from './survey.js'

const QUERY_TIMEOUT_MS = 30_000
const PREPARE_SESSION = [
  'SET autocommit = 1, lock_wait_timeout = 1, group_concat_max_len = 1048576',
  'SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ',
]

export function mysqlDriver(url: string): Driver<Client> {
  const database = decodeURIComponent(new URL(url).pathname.slice(1))
  if (!database) throw new UsageError('The URL must name a database, as in mysql://user:password@127.0.0.1/ledger')
  const pool = mysql.createPool({ uri: url, connectionLimit: 4, connectTimeout: 10_000 })
  const cache = emptySchemaCache()
  const prepared = new WeakSet<object>()
  return {
    operations: { survey, installJournal, journalStatus, removeJournal, pruneJournal, readLegacyWrites, wroteLate },
    async connect() {
      const pooled = await pool.getConnection()
      const run = runWith(async (options) => (await pooled.query({ ...options, timeout: QUERY_TIMEOUT_MS }))[0])
      const release = (failed: boolean): void => (failed ? pooled.destroy() : pooled.release())
      try {
        if (!prepared.has(pooled.connection)) for (const sql of PREPARE_SESSION) await run(sql)
      } catch (error) {
        release(true)
        throw error
      }
      prepared.add(pooled.connection)
      return { client: { run, database, cache }, release }
    },
    close: () => pool.end(),
  }
}
