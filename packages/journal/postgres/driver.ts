import pg from 'pg'
import type { Driver } from '../driver.js'
import { installJournal, journalStatus, pruneJournal, removeJournal } from './install.js'
import * as legacy from './legacy.js'
import { survey } from './survey.js'

export function postgresDriver(url: string): Driver<pg.ClientBase> {
  const pool = new pg.Pool({
    connectionString: url,
    application_name: 'understudy',
    max: 4,
    connectionTimeoutMillis: 10_000,
    query_timeout: 30_000,
  })
  // A lost connection fails the next query, and is reported there.
  pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}))

  return {
    operations: { survey, installJournal, journalStatus, removeJournal, pruneJournal, ...legacy },
    async connect() {
      const client = await pool.connect()
      return { client, release: client.release }
    },
    close: () => pool.end(),
  }
}
