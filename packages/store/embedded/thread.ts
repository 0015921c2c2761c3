import { once } from 'node:events'
import { join } from 'node:path'
import { PGlite } from '@electric-sql/pglite'
import pLimit from 'p-limit'
import { failThread, runThread } from '../../runtime/thread.js'
import { sessionServer } from './sessions.js'
import type { EmbeddedStart } from './start.js'
import { vacuumWhenDue } from './vacuum.js'

const VACUUM_CHECK_MS = 2000
/** The write-ahead log takes only the room that it uses, and a checkpoint gives that back. */
const SETTINGS = ['wal_init_zero=off', 'wal_recycle=off', 'log_line_prefix=']
/**
 * The log lines of a server that has crashed or cannot use its files. PGlite goes on after a crash, and then answers
 * every statement, even a commit, as if it had worked.
 */
const FAILURE =
  /^(?:(?:PANIC|FATAL): +|ERROR: +(?=could not (?:access|create|extend|open|read|write) )|(?=Aborted\())(.*)/

await runThread(async ({ folder, socketFolder, vacuum, supervised }: EmbeddedStart) => {
  const db = await PGlite.create(folder, {
    initDbStartParams: ['--wal-segsize=1'],
    startParams: [...PGlite.defaultStartParams, ...SETTINGS.flatMap((setting) => ['-c', setting])],
    onStderr(line) {
      const cause = supervised && FAILURE.exec(line)?.[1]
      return cause ? failThread(cause) : false
    },
  })
  const withSession = pLimit(1)
  const server = sessionServer(db, withSession)
  await once(server.listen(join(socketFolder, '.s.PGSQL.5432')), 'listening')
  const vacuumIfDue = vacuumWhenDue(db, folder)
  const timer = vacuum ? setInterval(() => withSession(vacuumIfDue).catch(() => {}), VACUUM_CHECK_MS) : undefined
  return {
    // What the URL leaves out, a driver takes from PGPORT and PGSSLMODE, which are meant for another server.
    url: `postgres://postgres@${encodeURIComponent(socketFolder)}:5432/postgres?sslmode=disable`,
    async close() {
      clearInterval(timer)
      server.close()
      await db.close()
    },
  }
})
