import { readFile } from 'node:fs/promises'
import pg from 'pg'
import { openSharedDatabase } from '../../packages/journal/shared-database.js'
import { type Running, startThread } from '../../packages/runtime/thread.js'
import { startEmbeddedPostgres } from '../../packages/store/embedded/start.js'

export const DEMO_CONFIG = new URL('config.yaml', import.meta.url)

/** Starts the ledger's database, legacy and two instances of the candidate, each on its own thread, and gives their URLs. */
export async function startLedger(
  secret: string,
  manage: (running: Running) => Running,
): Promise<Record<'legacy' | 'candidate' | 'rehearsing' | 'database', string>> {
  const { url: database } = manage(await startEmbeddedPostgres(undefined, { vacuum: true }))
  const client = new pg.Client(database)
  await client.connect()
  await client.query(await readFile(new URL('ledger.sql', import.meta.url), 'utf8'))
  await client.end()
  const shared = openSharedDatabase(database)
  await shared.installJournal().finally(shared.close)
  const start = async (system: string): Promise<string> =>
    manage(await startThread(new URL('system-thread.js', import.meta.url), { system, database, secret })).url
  const [legacy, candidate, rehearsing] = await Promise.all([start('legacy'), start('candidate'), start('candidate')])
  return { legacy, candidate, rehearsing, database }
}
