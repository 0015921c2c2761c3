import { request } from 'undici'
import { afterAll, beforeAll, expect, it, vi } from 'vitest'
import { type Serve, startServe } from '../harness/serve.js'
import { type System, startSystem } from '../harness/system.js'

let legacy: System
let candidate: System
let serve: Serve
const call = async (path: string, options = {}) => (await request(serve.proxy + path, options)).body.text()
const replayed = (prefix: string) => candidate.seen.filter(({ url }) => url.startsWith(prefix))
const view = (name: string) => serve.api.api(name)

beforeAll(async () => {
  legacy = await startSystem()
  candidate = await startSystem()
  const apis = [{ name: 'POST /graphql', mode: 'read', persistedQueries: ['holdings'] }]
  serve = await startServe({ legacy: legacy.url, candidate: candidate.url, config: { apis } })
})
afterAll(() => {
  legacy.close()
  candidate.close()
})

it('replays only the queries of a GraphQL API', async () => {
  const reads = ['id=holdings', 'query=%7B+a+%7D']
  const headers = { 'content-type': 'application/x-www-form-urlencoded' }
  for (const body of [...reads, 'query=mutation+%7B+pay+%7D', 'id=pay'])
    await call('/graphql', { method: 'POST', headers, body })
  expect(await serve.api.settled('POST /graphql', 4)).toEqual({ match: 2, skipped: 2, 'unsafe-method': 2 })
  expect(
    replayed('/graphql')
      .map(({ body }) => String(body))
      .sort(),
  ).toEqual(reads)
})

it('starts a discovered action off, and says why', async () => {
  await call('/send-code')
  expect(await serve.api.settled('GET /send-code', 1)).toEqual({ skipped: 1, off: 1 })
  expect(await view('GET /send-code')).toMatchObject({
    settings: { mode: 'off' },
    offBecause: expect.stringContaining('"send-code"'),
  })
  expect(replayed('/send-code')).toEqual([])
})

it('switches an API off when its replays move a counter, until an operator switches it on', async () => {
  let visits = 0
  legacy.handler = candidate.handler = () => ({ visits: ++visits })
  for (let n = 1; n <= 3; n++) {
    await call('/home')
    await serve.api.settled('GET /home', n)
  }
  await vi.waitFor(
    async () => expect((await view('GET /home')).offBecause).toContain('moved on with each replay'),
    10_000,
  )
  expect([await call('/home'), await call('/home')]).toEqual(['{"visits":7}', '{"visits":8}'])
  expect(await serve.api.settled('GET /home', 5)).toEqual({ mismatch: 3, skipped: 2, off: 2 })

  await serve.api.change('GET /home', { mode: 'read' })
  const { settings, offBecause } = await view('GET /home')
  expect([settings.verify, offBecause]).toEqual([true, undefined])
})
