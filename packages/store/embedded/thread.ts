import { once } from 'node:events'
import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { PGlite } from '@electric-sql/pglite'
import { runThread } from '../../runtime/thread.js'
import { sessionServer } from './sessions.js'

await runThread(async (folder: string | undefined) => {
  const db = await PGlite.create(folder)
  const socketFolder = await mkdtemp(join(tmpdir(), 'understudy-'))
  const server = sessionServer(db)
  await once(server.listen(join(socketFolder, '.s.PGSQL.5432')), 'listening')
  return {
    // What the URL leaves out, a driver takes from PGPORT and PGSSLMODE, which are meant for another server.
    url: `postgres://postgres@${encodeURIComponent(socketFolder)}:5432/postgres?sslmode=disable`,
    async close() {
      server.close()
      await db.close()
      await rm(socketFolder, { recursive: true, force: true })
    },
  }
})
