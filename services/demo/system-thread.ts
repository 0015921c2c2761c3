import { fileURLToPath } from 'node:url'
import Fastify from 'fastify'
import pg from 'pg'
import { listen } from '../../packages/http/listen.js'
import { runThread } from '../../packages/runtime/thread.js'
import { writeVerifier } from '../../packages/write-verifier/index.js'
import { candidateLedger } from './candidate.js'
import { legacyLedger } from './legacy.js'

// The demo's other threads take no work from the candidate.
const allowPaths = [fileURLToPath(import.meta.url)]

await runThread(
  async ({ system, database, secret }: { system: 'legacy' | 'candidate'; database: string; secret: string }) => {
    const pool = new pg.Pool({ connectionString: database, max: 4 })
    const candidate =
      system === 'candidate'
        ? candidateLedger(pool, Fastify().register(writeVerifier({ pg, secret, allowPaths }).plugin))
        : undefined
    await candidate?.ready()
    const server = candidate?.server ?? legacyLedger(pool)
    return {
      url: await listen(server, { host: '127.0.0.1', port: 0 }, '--port'),
      async close() {
        await (candidate ?? server).close()
        return pool.end()
      },
    }
  },
)
