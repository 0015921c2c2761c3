import mysql from 'mysql2/promise'
import { emptySchemaCache } from '../../database/mysql/catalogue.js'
import { errnoOf, runWith } from '../../database/mysql/connection.js'
import { CLOCK } from '../../database/mysql/row-text.js'
import { UsageError } from '../../runtime/usage-error.js'
import type { Driver } from '../driver.js'
import type { DatabaseSurvey } from '../state.js'
import { type Client, catalogueOf, installJournal, journalStatus, removeJournal } from './install.js'
import { readLaterWrites, readLegacyWrites } from './legacy.js'
import { clearJournal, pruneJournal } from './prune.js'

const SELECT_DENIED = [1142, 1143]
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
    operations: {
      survey,
      installJournal,
      journalStatus,
      removeJournal,
      pruneJournal,
      clearJournal,
      readLegacyWrites,
      readLaterWrites,
    },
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

/** Finds out whether writes can be verified on this database, as this user sees it. */
async function survey(client: Client): Promise<DatabaseSurvey> {
  const { tables, unsafeFeature } = await (await catalogueOf(client)).schema()
  const unreadable: string[] = []
  for (const { source, facts } of tables.values()) {
    await client.run(`SELECT * FROM ${source} LIMIT 0`).catch((error) => {
      if (!SELECT_DENIED.includes(errnoOf(error) ?? 0)) throw error
      unreadable.push(facts.name)
    })
  }
  const [[version = '', now] = []] = (await client.run(`SELECT VERSION(), ${CLOCK} / 1000`)) as string[][]
  return {
    product: version.includes('MariaDB') ? 'MariaDB' : 'MySQL',
    version: version.replace(/-.*/, ''),
    now: Number(now),
    unreadable,
    unsafeFeature,
  }
}
