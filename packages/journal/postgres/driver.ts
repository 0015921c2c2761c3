import type pg from 'pg'
import { openPool } from '../../database/postgres/connect.js'
import { detectPooler } from '../../database/postgres/connection.js'
import type { Driver } from '../driver.js'
import { installJournal, journalStatus, removeJournal } from './install.js'
import * as legacy from './legacy.js'
import { clearJournal, pruneJournal } from './prune.js'
import { survey } from './survey.js'

export function postgresDriver(url: string): Driver<pg.ClientBase> {
  const pool = openPool(url, {
    application_name: 'understudy',
    max: 4,
    connectionTimeoutMillis: 10_000,
    query_timeout: 30_000,
  })

  return {
    operations: { survey, installJournal, journalStatus, removeJournal, pruneJournal, clearJournal, ...legacy },
    async connect() {
      const client = await pool.connect()
      await detectPooler(client).catch((error) => {
        client.release(true)
        throw error
      })
      return { client, release: client.release }
    },
    close: () => pool.end(),
  }
}
