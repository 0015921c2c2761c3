import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { PGlite } from '@electric-sql/pglite'
import { PGLiteSocketServer } from '@electric-sql/pglite-socket'
import { runThread } from '../thread/thread.js'

await runThread(async (folder: string | undefined) => {
  const db = await PGlite.create(folder)
  const socketFolder = await mkdtemp(join(tmpdir(), 'understudy-'))
  const server = new PGLiteSocketServer({ db, path: join(socketFolder, '.s.PGSQL.5432'), maxConnections: 100 })
  await server.start()
  return {
    url: `postgres://postgres@${encodeURIComponent(socketFolder)}/postgres`,
    async close() {
      await server.stop()
      await db.close()
      await rm(socketFolder, { recursive: true, force: true })
    },
  }
})
