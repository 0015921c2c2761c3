import { expect, it, onTestFinished } from 'vitest'
import { startServe } from '../harness/serve.js'
import { startSystem } from '../harness/system.js'

it("the embedded store is reached in a shell that is set up for the application's own PostgreSQL", async () => {
  const system = await startSystem()
  const env = { PGPORT: '5433', PGSSLMODE: 'require', PGUSER: 'app', PGDATABASE: 'ledger' }
  const serve = await startServe({ legacy: system.url, candidate: system.url, env })
  onTestFinished(async () => void (await Promise.all([serve.stop(), system.close()])))
  expect((await serve.api.call('GET', '/apis')).status).toBe(200)
})
